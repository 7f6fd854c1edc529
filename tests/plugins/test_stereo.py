"""The built-in matcher, exported behind other families' signatures. Their published weights are not run."""

import json

import numpy as np
import onnx
import pytest
from onnx import compose, parser

torch = pytest.importorskip("torch")
F = torch.nn.functional

from roadsight import InputError, Pipeline
from roadsight.evaluation.depth import disparity_errors
from roadsight.runtime.model_file import BUILTIN
from roadsight.synthetic.demo import RIG
from roadsight.training import export
from roadsight.training.matcher_loss import half_size_disparity

SAME, NEGATED = "y = Identity(x)", "y = Neg(x)"
IMAGENET = """
    deviation = Constant<value = float[1,3,1,1] {58.395, 57.12, 57.375}>()
    mean = Constant<value = float[1,3,1,1] {123.675, 116.28, 103.53}>()
    spread = Mul(x, deviation) y = Add(spread, mean)"""
TIMES = "factor = Constant<value = float {{{}}}>() y = Mul(x, factor)".format
FAMILIES = {
    "FoundationStereo": {},
    "Fast-FoundationStereo": {"inputs": ("left_image", "right_image"), "before": IMAGENET, "outputs": ("disparity",)},
    "S2M2": {"inputs": ("input_left", "input_right"), "kind": "uint8", "before": "y = Cast<to = 1>(x)",
             "outputs": ("output_disp", "output_occ", "output_conf")},
    "RAFT-Stereo": {"inputs": ("image1", "image2"), "after": NEGATED, "outputs": ("flow_low", "flow_up")},
    "doubled, from 0 to 1": {"before": TIMES(255), "after": TIMES(2)},
    "right first, unnamed": {"inputs": ("b", "a"), "swapped": True},
}  # fmt: skip
OTHER_OUTPUTS = {
    "flow_low": "AveragePool<kernel_shape = [4, 4], strides = [4, 4]>",
    "output_occ": "Sign",
    "output_conf": "Sigmoid",
}


class WholeMatcher(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.matcher = export.load(BUILTIN).matcher

    def forward(self, left, right):
        grey = (torch.cat([left, right]) * torch.tensor([0.299, 0.587, 0.114]).view(1, 3, 1, 1)).sum(1, keepdim=True)
        detail = grey - F.avg_pool2d(grey, 9, 1, 4, count_include_pad=False)
        contrast = 128 + 48 * detail / (F.avg_pool2d(detail.abs(), 9, 1, 4, count_include_pad=False) + 3)
        levels, blend = self.matcher(torch.cat([contrast.clamp(0, 255), grey], 1))
        return F.interpolate(half_size_disparity(levels.permute(0, 2, 3, 1), blend)[:, None], scale_factor=2.0)


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    free = dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
    example = torch.rand(1, 3, 128, 448), torch.rand(1, 3, 128, 448)
    core = torch.onnx.export(
        WholeMatcher().eval(), example, dynamic_shapes=(free, free), opset_version=18, verbose=False
    )
    core = compose.add_prefix_graph(core.model_proto.graph, "core/")

    def step(text, source, target):
        nodes = parser.parse_graph(f"g (float x) => (float y) {{ {text} }}").node
        for names in (names for node in nodes for names in (node.input, node.output)):
            names[:] = [{"x": source, "y": target}.get(name, f"{target}/{name}") for name in names]
        return list(nodes)

    def write(
        inputs=("left", "right"), kind="float", before=SAME, after=SAME, outputs=("disp",), size="H,W", swapped=False
    ):
        graph = parser.parse_graph(
            f"g ({', '.join(f'{kind}[1,3,{size}] {name}' for name in inputs)}) "
            f"=> ({', '.join(f'float[1,1,?,?] {name}' for name in outputs)}) {{}}"
        )
        for name, own in zip(inputs[:: -1 if swapped else 1], core.input, strict=True):
            graph.node.extend(step(before, name, own.name))
        graph.node.extend([*core.node, *step(after, core.output[0].name, "answer")])
        for name in outputs:
            graph.node.extend(step(f"y = {OTHER_OUTPUTS.get(name, 'Identity')}(x)", "answer", name))
        graph.initializer.extend(core.initializer)
        path = tmp_path_factory.mktemp("family") / "theirs.onnx"
        onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=9), path)
        return path

    return write


@pytest.fixture(scope="module")
def reference(family, street):
    return Pipeline(RIG, stereo=family())(street.left, street.right)


def d1(scene, street):
    return disparity_errors(scene.disparity, np.where(street.depth < 200, RIG.disparity_at(street.depth), np.nan))[1]


def test_a_plug_in_gives_depth_boxes_and_free_space(reference, scene, street):
    assert d1(reference, street) < 1.3 * d1(scene, street)
    assert np.sort(reference.objects.center[:, 2]) == pytest.approx(np.sort(scene.objects.center[:, 2]), rel=0.04)
    assert reference.clear_ahead == pytest.approx(scene.clear_ahead, rel=0.05)


@pytest.mark.parametrize("name", list(FAMILIES)[1:])
def test_every_family_gives_the_same_disparity(name, family, reference, street):
    pipeline = Pipeline(RIG, stereo=family(**FAMILIES[name]), model=None, runtime="onnxruntime")
    assert pipeline.parts.matcher.contract.range_px == 176
    # Where two levels tie, the last bit of a sum picks between two surfaces.
    assert np.mean(np.abs(pipeline(street.left, street.right).disparity - reference.disparity) > 0.1) < 1e-4


@pytest.mark.parametrize(("size", "most_d1"), [("448,1280", 1.2), ("256,672", 2.5)])
def test_a_fixed_size_is_padded_or_squeezed(size, most_d1, family, reference, street):
    scene = Pipeline(RIG, stereo=family(size=size), model=None)(street.left, street.right)
    assert d1(scene, street) < most_d1 * d1(reference, street)
    assert np.median(scene.disparity / reference.disparity.clip(min=1)) == pytest.approx(1, abs=0.01)


def test_what_is_nearer_than_the_frozen_range_is_found(family, street):
    capped = family(after="cap = Constant<value = float {64}>() y = Min(x, cap)")
    pipeline = Pipeline(RIG, stereo=capped, model=None)
    assert pipeline.parts.matcher.contract.range_px == 56
    far = np.s_[:, :-40], np.s_[:, 40:]  # 40 px more everywhere
    scene = pipeline(street.left[far[0]], street.right[far[1]], RIG.made_for((1202, 375)))
    assert np.median(scene.disparity[-20:, 400:800] - RIG.disparity_at(street.depth)[-20:, 400:800]) == pytest.approx(
        40, abs=1
    )


@pytest.mark.parametrize(
    ("after", "found"),
    [
        ("zero = Sub(x, x) y = Div(zero, zero)", "gave nan and nan"),
        (TIMES(0), "gave 0 and 0"),
        (TIMES(1.3), "9 and 26 px gave"),
    ],
)
def test_a_model_that_fails_the_self_test_is_refused(after, found, family):
    with pytest.raises(InputError, match=f"theirs.onnx: it failed the self-test.*{found}"):
        Pipeline(RIG, stereo=family(after=after, size="128,256"), runtime="onnxruntime")


def test_weights_in_a_file_beside_the_model(family, tmp_path, cli, street_folder, street):
    onnx.save(onnx.load(family()), tmp_path / "split.onnx", save_as_external_data=True, location="split.data")
    status, out, _ = cli(
        "bench", street_folder, "--stereo", tmp_path / "split.onnx", "--size", "256x256", "--repeats", 1, "--json"
    )
    assert (status, "stereo" in json.loads(out)["networks"]) == (0, True)
    (tmp_path / "split.data").unlink()
    assert "same folder" in cli("bench", "--stereo", tmp_path / "split.onnx")[2]


def test_a_hub_name_is_fetched(family, monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *name: asked.append(name) or family(size="128,256"))
    assert Pipeline(RIG, stereo="hf:owner/name/onnx/a.onnx", model=None).parts.matcher.range_px(512) == 2 * 176
    assert asked == [("owner/name", "onnx/a.onnx")]
