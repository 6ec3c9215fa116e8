"""Whole models on the plug-in, against PyTorch's answers."""

import onnx
import pytest

from support.command import ROOT, SHAPES, assert_same, read_tensors, tensor_files
from support.pjrt import NOTHING
from support.programs import output_of

EXPORTED = ROOT / "models" / "exported"


def run_data_set(on_tpu, model, index):
    data_set = model / f"test_data_set_{index}"
    report = on_tpu.json("run", model, *tensor_files(data_set, "input"), "-o", "outputs")
    assert on_tpu.logged("run")
    return on_tpu.written(report), read_tensors(data_set, "output"), report["cpu_fallbacks"]


@pytest.mark.parametrize(
    "picture", [0, 2, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 3, 4))]
)
def test_the_bundled_detector_has_its_convolutions_there(on_tpu, picture):
    outputs, expected, fallbacks = run_data_set(on_tpu, SHAPES, picture)
    assert_same(outputs, expected, rtol=1e-5, atol=1e-4)
    operators = {node.name: node.op_type for node in onnx.load(SHAPES / "model.onnx").graph.node}
    assert fallbacks
    assert not {operators[name] for name in fallbacks} & {"Conv", "ConvTranspose", "Gemm"}
    if len(outputs[0]) > 0:
        written = "".join(on_tpu.logged("compile")).count("stablehlo.convolution")
        assert written == sum(op in ("Conv", "ConvTranspose") for op in operators.values())


PLAIN = ["resnet50", "mobilenet_v2", "bert_base", "convnext", "deeplabv3", "densenet"]
PLAIN += ["efficientnet", "mobilenet_v3", "resnext", "segformer", "shufflenet", "swin", "upscaler"]
PLAIN += ["vit"]


@pytest.mark.slow
@pytest.mark.parametrize("name", PLAIN)
def test_plain_networks_are_one_program_with_no_fallback(on_tpu, name):
    outputs, expected, fallbacks = run_data_set(on_tpu, EXPORTED / name, 0)
    assert_same(outputs, expected, rtol=1e-4, atol=1e-4)
    assert (fallbacks, len(on_tpu.logged("run"))) == ([], 1)


def test_a_program_in_c_names_a_chip(on_tpu, build, tmp_path):
    example = (ROOT / "examples" / "run_model.c").read_text()
    (tmp_path / "main.c").write_text(
        example.replace(".memory_limit", '.device = "tpu:2", .memory_limit')
    )
    library = f"-L{build / 'lib'}", f"-Wl,-rpath,{build / 'lib'}", "-ltare"
    output_of("cc", "main.c", f"-I{ROOT / 'include'}", *library, cwd=tmp_path)
    assert "boxes" in output_of("./a.out", SHAPES, cwd=tmp_path, env=on_tpu.environment)
    assert (set(on_tpu.logged("run")), on_tpu.logged("alive")) == ({2}, [NOTHING])
