"""What can be checked of the GPU path without a GPU."""

import numpy as np
import pytest

from roadsight.runtime import gpu_backend, onnxruntime_backend
from roadsight.runtime.model_file import ModelFile

# From onnxruntime.ai/docs/execution-providers, the pages of the two providers.
DOCUMENTED = {
    "TensorrtExecutionProvider": {"trt_fp16_enable", "trt_engine_cache_enable", "trt_engine_cache_path",
                                  "trt_timing_cache_enable", "trt_timing_cache_path"},
    "CUDAExecutionProvider": {"cudnn_conv_algo_search"},
}  # fmt: skip


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_missing_device_is_an_error(device, cli, street, street_folder, tmp_path):
    if gpu_backend.works(device):
        pytest.skip("this machine has one")
    status, _, said = cli("run", street_folder, "--device", device, "--out", tmp_path / "out")
    assert (status, device in said, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_is_no_quiet_fall_to_the_cpu(monkeypatch):
    if gpu_backend.works("cuda"):
        pytest.skip("this machine has one")
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: list(DOCUMENTED))
    monkeypatch.setattr("onnxruntime.preload_dlls", lambda: None)
    with pytest.raises(ValueError, match="the device cuda is missing"):
        gpu_backend.require("cuda")


def test_provider_options_are_the_documented_ones_and_caches_are_apart():
    chosen = gpu_backend.providers("tensorrt", True, "a")
    assert {name: set(options) for name, options in chosen} == DOCUMENTED
    assert [name for name, _ in chosen] == list(DOCUMENTED)
    assert chosen[0][1]["trt_fp16_enable"] is True
    folders = {
        gpu_backend.providers("tensorrt", half, key)[0][1]["trt_engine_cache_path"]
        for half in (True, False)
        for key in "ab"
    }
    assert len(folders) == 4


def test_the_float16_graph_runs_and_agrees(street):
    image = np.ascontiguousarray(street.left[None, 128:256, 384:768])
    part = ModelFile().stage("look", (image.shape,))
    full = onnxruntime_backend.compile_graph(part)([image])
    half = onnxruntime_backend.compile_graph(gpu_backend.halved(part))([image])
    assert all(map(gpu_backend.agree, half, full, strict=True))
    assert not np.array_equal(half[0], full[0])


@pytest.mark.parametrize(
    ("answers", "trusted"),
    [
        ([1.001] * 4, [True] * 3),
        ([np.nan], [False] * 3),
        ([1.2], [False] * 3),
        ([1.001, 1.001, np.inf], [True, False, False]),
    ],
)
def test_float16_is_used_only_while_it_is_right(answers, trusted, caplog):
    factors, x = iter(answers), np.full((1, 1, 8, 8), 30.0)
    guarded = gpu_backend.Guarded("stereo", lambda half: lambda inputs: [inputs[0] * (next(factors) if half else 1)])
    assert [guarded([x])[0].mean() for _ in range(3)] == pytest.approx([30.03 if half else 30 for half in trusted])
    assert ("float32 is used" in caplog.text) == (not all(trusted))


def test_lost_scores_are_noticed_beside_right_coordinates(rng):
    full = np.concatenate([rng.uniform(0, 640, (1, 4, 8400)), 0.9 * (rng.random((1, 80, 8400)) < 2e-5)], 1)
    full[0, 6, :10] = 0.9
    assert not gpu_backend.agree(full * (np.arange(84) < 4)[:, None], full)
    assert gpu_backend.agree(full.astype(np.float16), full)
