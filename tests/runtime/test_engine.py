import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

from roadsight import InputError, Pipeline
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import BUILTIN, ModelFile
from roadsight.synthetic.demo import RIG


def test_int8_in_either_runtime_agrees_with_float32(scene, street):
    other, exact = (Pipeline(RIG, runtime="onnxruntime", exact=x)(street.left, street.right) for x in (False, True))
    for rounded in (scene, other):
        assert 0 < np.median(np.abs(exact.disparity - rounded.disparity)) < 0.025
        ours, theirs = (np.sort(x.objects.center[:, 2]) for x in (rounded, exact))
        assert ours == pytest.approx(theirs, rel=0.015)


def test_compiled_stages_are_cached_and_a_broken_cache_is_rebuilt(tmp_path, monkeypatch, rng):
    pytest.importorskip("openvino")
    monkeypatch.setattr("roadsight.runtime.cache.user_cache_path", lambda name: tmp_path)
    relief = rng.integers(0, 256, (1, 32, 64, 8), np.uint8)

    def run():
        return Engine(ModelFile(), "openvino")("feel", relief)[0].copy()

    first = run()
    (blob,) = tmp_path.glob("feel-*")
    written, content = blob.stat().st_ino, blob.read_bytes()
    assert np.array_equal(run(), first)
    assert blob.stat().st_ino == written
    blob.write_bytes(content[: len(content) // 2])
    assert np.array_equal(run(), first)
    assert blob.stat().st_size > len(content) // 2


def test_the_base_path_opts_out_before_import_and_needs_no_torch(street, street_folder):
    script = """
import os, sys
def watch(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), event
    if event == "import" and arguments[0].split(".")[0] in ("openvino", "onnxruntime"):
        assert os.environ["OPENVINO_TELEMETRY_OPTOUT"] == os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.addaudithook(watch)
sys.modules["torch"] = sys.modules["trimesh"] = None
import roadsight
print(roadsight.Pipeline(roadsight.Rig.load("calib.txt"))("left/street.png", "right/street.png").status)
"""
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name and name != "CI"}
    assert subprocess.check_output([sys.executable, "-c", script], cwd=street_folder, env=environment).strip() == b"ok"


def test_other_files_are_no_model(tmp_path):
    proto = onnx.load(BUILTIN)
    proto.metadata_props[0].value = '{"format": 99}'
    for content, cause in (
        (b"", "not a model"),
        (b"\x80\x04pickle", "not a model"),
        (proto.SerializeToString(), "newer"),
    ):
        (tmp_path / "model.onnx").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            ModelFile(tmp_path / "model.onnx")
