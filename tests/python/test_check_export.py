"""tare.testing.check_export, on modules that export well and on ones with a planted fault."""

import importlib
import os

import pytest

from support.command import Command
from support.package import tare

torch = pytest.importorskip("torch", reason="PyTorch is in the slow tier's environment only")
check_export = importlib.import_module("tare.testing").check_export
nn = torch.nn
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
each_exporter = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])


class ExportsWrongly(nn.Module):
    def forward(self, x):
        return x * 1.05 if torch.onnx.is_in_onnx_export() else x * 1.0


class Net(nn.Module):
    """It has what makes nodes hard to match to modules: a fold, a reuse and a write in place."""

    def __init__(self, middle):
        super().__init__()
        torch.manual_seed(0)
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout())
        self.stem[1].running_mean += 0.3
        self.relu = nn.ReLU(inplace=True)
        self.body = nn.Sequential(nn.Conv2d(4, 4, 1), middle, nn.Conv2d(4, 2, 1))

    def forward(self, x):
        return self.relu(self.body(self.relu(self.stem(x))) + 1)


class Nested(nn.Module):
    def forward(self, pair, unused, scale=1):
        pair[0].add_(1)
        return {"sum": pair[0] + pair[1] * scale, "more": [None, pair[1].argmax(0)]}


@pytest.fixture
def image():
    return torch.rand(1, 3, 8, 8, generator=torch.Generator().manual_seed(0))


@each_exporter
def test_a_right_export_passes_and_is_saved_as_a_case(image, build, tmp_path, dynamo):
    model = Net(nn.Tanh())
    model.body.eval()
    check_export(model, image, save=tmp_path / "cases" / "net", dynamo=dynamo)
    assert (model.training, model.stem.training, model.body.training) == (True, True, False)
    assert [path.name for path in (tmp_path / "cases").iterdir()] == ["net"]
    assert "1 passed" in Command(build / "bin" / "tare", tmp_path).succeeds("verify", "cases")
    with pytest.raises(tare.InvalidArgumentError, match="exists already"):
        check_export(model, image, save=tmp_path / "cases" / "net")


@each_exporter
def test_a_mismatch_has_verifys_message_and_names_the_module(image, build, tmp_path, dynamo):
    model = Net(ExportsWrongly())
    with pytest.raises(AssertionError) as caught:
        check_export(model, image, save=tmp_path / "case", dynamo=dynamo)
    message = str(caught.value)
    assert "first module that differs: 'body.1' (ExportsWrongly)" in message
    assert "the last that agrees: 'body.0' (Conv2d)" in message
    assert not any(module._forward_hooks for module in model.modules())

    verified = Command(build / "bin" / "tare", tmp_path)("verify", "case")
    assert verified.returncode == 1
    assert verified.stdout.splitlines()[1].strip() in message


def test_an_export_that_overflows_float16_is_caught_on_the_cpu(image):
    model = Net(nn.Tanh())
    check_export(model, image, precision="float16", dynamo=False)
    check_export(model, image * 1e6, dynamo=False)
    with pytest.raises(AssertionError, match="first to overflow"):
        check_export(model, image * 1e6, precision="float16", dynamo=False)


def test_tolerances_apply_and_are_saved(image, build, tmp_path):
    check_export(ExportsWrongly(), image, rtol=0.06, save=tmp_path / "case", dynamo=False)
    Command(build / "bin" / "tare", tmp_path).succeeds("verify", "case")
    with pytest.raises(AssertionError, match="the model itself"):
        check_export(ExportsWrongly(), image, rtol=0.04, atol=0, dynamo=False)


@each_exporter
def test_arguments_and_outputs_may_be_nested(tmp_path, dynamo):
    pair = [torch.zeros(3), torch.arange(3.0)]
    arguments = {"scale": 2, "unused": torch.ones(1), "pair": pair}
    check_export(Nested(), arguments, save=tmp_path / "case", dynamo=dynamo)
    check_export(Nested(), (pair, None), input_names=["a"], output_names=["b"], dynamo=dynamo)
    assert pair[0].sum() == 0
    outputs = tare.Session(tmp_path / "case").outputs
    assert [port.name for port in outputs] == ["output.sum", "output.more.1"]


def test_dynamic_shapes_have_an_entry_for_each_tensor(tmp_path):
    shapes = [{0: torch.export.Dim("batch")}]
    check_export(nn.Linear(3, 2), torch.ones(4, 3), save=tmp_path / "case", dynamic_shapes=shapes)
    assert tare.Session(tmp_path / "case").inputs[0].shape == ("batch", 3)


def input_shapes(case):
    return {port.name: port.shape for port in tare.Session(case).inputs}


class Pair(nn.Module):
    def forward(self, x, scale, more, *, bias):
        return x.sum(0) * scale + more[0] + more[1].sum(0) + bias.sum(0)


def pair_arguments():
    return (torch.ones(4, 3), 2, [torch.ones(3), torch.ones(5, 3)]), {"bias": torch.ones(6, 3)}


@each_exporter
@pytest.mark.parametrize("names", [None, ["x", "b", "c", "bias"]], ids=["parameters", "names"])
def test_dynamic_axes_go_by_name_in_any_order(tmp_path, dynamo, names):
    arguments, keywords = pair_arguments()
    axes = {"y": [0], "bias": {0: "m"}, "x": {0: "n"}}
    options = {"input_names": names, "output_names": ["y"], "dynamic_axes": axes, "dynamo": dynamo}
    check_export(Pair(), arguments, kwargs=keywords, save=tmp_path / "case", **options)
    assert list(input_shapes(tmp_path / "case").values()) == [("n", 3), (3,), (5, 3), ("m", 3)]


@pytest.mark.parametrize("form", ["dict", "tuple", "flat", "collection"])
def test_dynamic_shapes_may_mirror_the_parameters(tmp_path, form):
    arguments, keywords = pair_arguments()
    n, m = {0: torch.export.Dim("n")}, (torch.export.Dim("m"), None)
    collection = torch.export.ShapesCollection()
    collection[arguments[0]], collection[arguments[2][1]] = n, m
    shapes = {
        "dict": {"more": [None, m], "bias": None, "scale": None, "x": n},
        "tuple": (n, None, [None, m], None),
        "flat": [n, None, m, None],
        "collection": collection,
    }[form]
    check_export(Pair(), arguments, kwargs=keywords, dynamic_shapes=shapes, save=tmp_path / "case")
    assert list(input_shapes(tmp_path / "case").values()) == [("n", 3), (3,), ("m", 3), (6, 3)]


@pytest.mark.parametrize(
    ("shapes", "words"),
    [({"z": None}, "entries for .'x', "), ({"scale": torch.export.Dim.AUTO}, "only a tensor")],
)
def test_dynamic_shapes_that_fit_no_tensor_are_refused(shapes, words):
    arguments, keywords = pair_arguments()
    with pytest.raises(tare.InvalidArgumentError, match=words):
        check_export(Pair(), arguments, kwargs=keywords, dynamic_shapes=shapes)


@each_exporter
def test_the_module_is_found_with_free_axes_too(image, dynamo):
    axes = {"y": {2: "rows"}, "x": {2: "height"}}
    options = {"input_names": ["x"], "output_names": ["y"], "dynamic_axes": axes, "dynamo": dynamo}
    with pytest.raises(AssertionError, match=r"first module that differs: 'body\.1'"):
        check_export(Net(ExportsWrongly()), image, **options)


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 2)

    def forward(self, x, scale: float = 1.0):
        y = self.linear(x) * scale
        if x.sum() > 0:
            y = y.relu()
        return y, x + 1


def test_a_script_is_exported_with_its_branches(tmp_path):
    model, x = Branches(), torch.ones(4, 3)
    options = {"input_names": ["x"], "dynamic_axes": {"x": [0]}, "dynamo": False}
    check_export(torch.jit.script(model), (x, 2.0), save=tmp_path / "case", **options)
    other = -torch.arange(21.0).reshape(7, 3)
    answer = tare.Session(tmp_path / "case").run({"x": other})["output.0"]
    torch.testing.assert_close(torch.from_numpy(answer), model(other, 2.0)[0])


def test_a_traced_module_passes_frozen_or_not(image):
    traced = torch.jit.trace(Net(nn.Tanh()).eval(), image)
    check_export(traced, image, dynamo=False)
    check_export(torch.jit.freeze(traced), image, dynamo=False)


def test_a_last_mapping_holds_keywords_only_if_forward_has_them():
    class Lookup(nn.Module):
        def forward(self, table):
            return table["a"] + 1

    arguments, keywords = pair_arguments()
    check_export(Pair(), (*arguments, keywords), dynamo=False)
    check_export(Lookup(), ({"a": torch.ones(2)},), dynamo=False)
    check_export(Lookup(), ({"a": torch.ones(2)}, {}), dynamo=False)


def test_what_is_no_module_is_refused(image):
    with pytest.raises(TypeError, match="but got ExportedProgram"):
        check_export(torch.export.export(nn.Tanh(), (image,)), image)


def test_detections_compare_as_sets():
    class Detector(nn.Module):
        def forward(self, boxes, scores):
            order = scores.argsort(descending=torch.onnx.is_in_onnx_export())
            return [{"boxes": boxes[order], "scores": scores[order]}]

    boxes = torch.tensor([[0.0, 0, 9, 9], [20, 20, 30, 30]])
    check_export(Detector(), (boxes, torch.tensor([0.3, 0.8])), dynamo=False)


def test_what_cannot_run_is_an_error_and_not_a_mismatch(image):
    class Noise(nn.Module):
        def forward(self, x):
            return torch.multinomial(x.flatten(1), 1)

    with pytest.raises(tare.Error, match="Multinomial"):
        check_export(Noise(), image, dynamo=False)
    with pytest.raises(tare.DeviceError):
        check_export(nn.Tanh(), image, device="cuda:99")


def test_a_plugins_wrong_cuda_kernel_is_traced_to_its_module(apart, simulator, build):
    def script():
        import torch  # noqa: PLC0415

        from tare.testing import check_export  # noqa: PLC0415

        model, x = torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Softmax(0)), torch.arange(4.0)
        check_export(model, x, device="cuda:1", dynamo=False)
        tare.load_plugin(os.environ["PLUGIN"])
        check_export(model, x, dynamo=False)
        with pytest.raises(AssertionError, match=r"(?s)kernel is wrong.*differs: '1' \(Softmax"):
            check_export(model, x, device="cuda:1", dynamo=False)

    fault = {"PLUGIN": build / "lib" / "wrong_kernel.so", "WRONG_KERNEL": "Softmax,cuda,1.01"}
    apart(script, simulator | fault)


def test_the_documented_example(example):
    exec(example, {})
    assert tare.Session("cases/block").outputs[0].shape == (1, 8, 30, 30)
