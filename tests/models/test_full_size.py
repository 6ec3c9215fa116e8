"""The models that models/export.py makes, against the answers stored with them."""

import json
import sys
import types

import numpy as np
import onnx
import pytest
from PIL import Image

from support.command import ROOT, assert_same, read_tensors, tensor_files
from support.faults import change_constant, find
from support.halves import PRECISIONS
from support.idioms import maker_of
from support.programs import output_of

pytestmark = pytest.mark.slow

EXPORTED = ROOT / "models" / "exported"


def run_data_set(tare, name, index):
    data_set = EXPORTED / name / f"test_data_set_{index}"
    outputs = tare.outputs(EXPORTED / name, *tensor_files(data_set, "input"))
    return outputs, read_tensors(data_set, "output")


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("exporter", ["", "_dynamo"])
@pytest.mark.parametrize("name", ["resnet50", "mobilenet_v2", "bert_base"])
def test_networks_match_pytorch(each_device, name, exporter, index):
    assert_same(*run_data_set(each_device, name + exporter, index), rtol=1e-4, atol=1e-4)


NEWER = ["deeplabv3", "detr", "distilgpt2", "efficientnet", "vit", "whisper_tiny"]
DETECTORS = ["faster_rcnn", "keypoint_rcnn", "retinanet", "ssd"]


@pytest.mark.parametrize("name", [*NEWER, *(name + "_dynamo" for name in NEWER), *DETECTORS])
def test_exports_pass_verify_with_no_node_left_on_the_cpu(each_device, name):
    assert each_device.json("verify", EXPORTED / name)["passed"]
    inputs = tensor_files(EXPORTED / name / "test_data_set_0", "input")
    assert each_device.json("run", EXPORTED / name, *inputs)["cpu_fallbacks"] == []


TIMED = ["convnext", "denoiser", "densenet", "gru", "long_encoder", "lstm", "mobilenet_v3"]
TIMED += ["resnext", "segformer", "shufflenet", "swin", "upscaler", "wav2vec2"]


@pytest.mark.parametrize("name", TIMED)
def test_the_models_that_are_timed_pass_verify(tare, name):
    assert tare.json("verify", EXPORTED / name)["passed"]


def skip_unless_pretrained(name):
    if "seeded" in (EXPORTED / name / "weights.txt").read_text():
        pytest.skip("the pretrained weights could not be downloaded")


def test_detr_finds_the_cat_in_the_photograph(tare):
    skip_unless_pretrained("detr")
    (logits, _), _ = run_data_set(tare, "detr", 0)
    cat, nothing = 17, 91
    assert set(logits[0].argmax(axis=1)) == {cat, nothing}


@pytest.mark.parametrize("name", ["distilgpt2", "distilgpt2_dynamo"])
def test_gpt2_continues_a_text_as_pytorch_does_from_its_own_cache(tare, tmp_path, name):
    skip_unless_pretrained(name)
    import torch  # noqa: PLC0415
    import transformers  # noqa: PLC0415

    prompt, _, *cache = read_tensors(EXPORTED / name / "test_data_set_0", "input")
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    expected = model.generate(torch.tensor(prompt), max_new_tokens=5, do_sample=False)[0].tolist()
    text, fresh = prompt[0].tolist(), prompt
    while len(text) < len(expected):
        np.savez(tmp_path / "step.npz", fresh, np.ones((1, len(text)), np.int64), *cache)
        logits, *cache = tare.outputs(EXPORTED / name, "step.npz")
        fresh = logits[:, -1:].argmax(axis=2)
        text.append(int(fresh[0, 0]))
    assert text == expected


def test_minilm_matches_onnx_runtime(each_device):
    assert_same(*run_data_set(each_device, "minilm", 0), rtol=0, atol=1e-4)


def test_mask_rcnn_matches_pytorch(each_device):
    outputs, expected = run_data_set(each_device, "mask_rcnn", 0)
    assert len(outputs[0]) == 100
    # Rows whose scores are nearly equal may change places.
    order = np.abs(expected[0][:, None] - outputs[0][None]).max(axis=2).argmin(axis=1)
    assert sorted(order) == list(range(100))
    boxes, labels, scores, masks = (output[order] for output in outputs)
    assert_same([boxes], expected[:1], rtol=0, atol=0.002)
    assert_same([labels, scores, masks], expected[1:], rtol=0, atol=3e-4)


def test_mask_rcnn_passes_verify_with_the_default_tolerances(each_device):
    assert "100 matched" in each_device.succeeds("verify", EXPORTED / "mask_rcnn")


@pytest.mark.parametrize("name", ["resnet50", "mobilenet_v2", "bert_base"])
def test_networks_run_within_their_plans(each_device, name):
    arguments = (EXPORTED / name, *tensor_files(EXPORTED / name / "test_data_set_0", "input"))
    plan = each_device.json("plan", *arguments)
    report = each_device.json(
        "bench", *arguments, "--runs=1", "--memory-limit", plan["total_bytes"]
    )
    assert (plan["exact"], report["lean_nodes"], report["system_allocations_per_run"]) == (
        True,
        [],
        0,
    )
    assert 0.98 * plan["least_bytes"] <= report["memory"]["peak_bytes"] <= plan["least_bytes"]
    assert plan["arena_bytes"] <= 1.05 * plan["lower_bound_bytes"]


@pytest.mark.parametrize(
    ("name", "submissions", "waits"),
    [("resnet50", 4, 1), ("mobilenet_v2", 4, 1), ("bert_base", 4, 1), ("mask_rcnn", 30, 3)],
)
def test_a_warm_run_takes_few_submissions_and_waits(on_cuda, name, submissions, waits):
    inputs = tensor_files(EXPORTED / name / "test_data_set_0", "input")
    report = on_cuda.json("bench", EXPORTED / name, *inputs, "--runs=1")
    assert report["submissions_per_run"] <= submissions
    assert report["waits_per_run"] <= waits


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", ["resnet50", "mobilenet_v2", "bert_base"])
def test_networks_pass_verify_in_16_bits(each_device, name, precision):
    each_device.succeeds("verify", EXPORTED / name / "test_data_set_0", "--precision", precision)


def test_berts_plan_on_a_gpu_shrinks_in_16_bits(on_cuda):
    inputs = tensor_files(EXPORTED / "bert_base" / "test_data_set_0", "input")
    whole, half = (
        on_cuda.json("plan", EXPORTED / "bert_base", *inputs, "--precision", precision)
        for precision in ("float32", "float16")
    )
    assert half["total_bytes"] <= 0.6 * whole["total_bytes"]


def test_drift_names_the_coarse_convolution_of_a_quantised_resnet(tare):
    from onnxruntime import quantization  # noqa: PLC0415

    source, path = EXPORTED / "resnet50" / "model.onnx", tare.folder / "quantised.onnx"
    data_set = EXPORTED / "resnet50" / "test_data_set_0"
    samples = iter([{"image": read_tensors(data_set, "input")[0]}])
    reader = types.SimpleNamespace(get_next=lambda: next(samples, None))
    quantization.quantize_static(source, path, reader, per_channel=True)
    model = onnx.load(path)
    culprit = find(model, "Conv", position=30)
    change_constant(model, maker_of(model, culprit.input[1]), 0, lambda w: w // 32 * 32)
    onnx.save(model, path)
    result = tare("diff", source, path, *tensor_files(data_set, "input"), "--json")
    assert json.loads(result.stdout)["drift"][0]["node"] == culprit.name


BUDGETS = {"resnet50": 24, "bert_base": 32, "mask_rcnn": 224, "upscaler": 20, "whisper_tiny": 32}


@pytest.mark.parametrize("name", BUDGETS)
def test_fit_keeps_the_answers_and_the_whole_process_within_its_budget(tare, name):
    data_set = EXPORTED / name / "test_data_set_0"
    flags = "--fit", f"--memory-limit={BUDGETS[name]}MiB", "--threads=2"
    tare.succeeds("verify", data_set, *flags)
    # A child counts the pages of the process that started it, so that one must be small.
    command = [tare.program, "run", EXPORTED / name, *tensor_files(data_set, "input"), *flags]
    watcher = (
        "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]); "
        "print(os.wait4(child, 0)[2].ru_maxrss)"
    )
    kibibytes = int(output_of(sys.executable, "-S", "-c", watcher, *command).split()[-1])
    assert BUDGETS[name] / 2 < kibibytes / 1024 <= BUDGETS[name] + 24


@pytest.mark.parametrize("name", ["mobilenet_v2", *NEWER])
def test_other_families_run_in_their_least_budgets(tare, name):
    data_set = EXPORTED / name / "test_data_set_0"
    plan = tare.json("plan", EXPORTED / name, *tensor_files(data_set, "input"))
    assert plan["least_fit_bytes"] < plan["total_bytes"] / 2
    tare.succeeds("verify", data_set, "--fit", "--memory-limit", plan["least_fit_bytes"])


def test_resnet_fits_in_48_mebibytes_of_a_gpu(on_cuda):
    data_set = EXPORTED / "resnet50" / "test_data_set_0"
    on_cuda.succeeds("verify", data_set, "--fit", "--memory-limit=48MiB")


def test_resnet_gives_its_answers_in_120_mebibytes(each_device):
    limit = ("--memory-limit", "120MiB")
    each_device.succeeds("verify", EXPORTED / "resnet50" / "test_data_set_0", *limit)


def test_diff_finds_no_fault_between_the_two_exporters(tare):
    image = tensor_files(EXPORTED / "resnet50" / "test_data_set_0", "input")
    assert tare.json("diff", EXPORTED / "resnet50", EXPORTED / "resnet50_dynamo", *image)["same"]


def test_resnet_gives_pytorchs_top_five_on_a_jpeg(tare):
    # Imported here, because the quick tier collects this file without them.
    import skimage.data  # noqa: PLC0415
    import torch  # noqa: PLC0415
    import transformers  # noqa: PLC0415
    from torchvision.transforms import functional  # noqa: PLC0415

    skip_unless_pretrained("resnet50")
    photograph = f"{skimage.data.data_dir}/rocket.jpg"  # By SpaceX, in the public domain.
    mean, deviation = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    image = Image.open(photograph).resize((224, 224), Image.Resampling.BILINEAR)
    image = functional.normalize(functional.to_tensor(image), mean, deviation)
    with torch.no_grad():
        model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
        expected = model(image[None]).logits[0].topk(5).indices.tolist()

    flags = ["--resize", "224x224"]
    flags += ["--mean", ",".join(map(str, mean)), "--std", ",".join(map(str, deviation))]
    (logits,) = tare.outputs(EXPORTED / "resnet50", photograph, *flags)
    assert np.argsort(-logits[0])[:5].tolist() == expected
