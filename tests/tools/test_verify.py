"""`tare verify`, `record` and `diff`: cases, settings and reports."""

import base64
import io
import json
import re
import resource
import shutil
import subprocess
import tomllib
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from PIL import Image

from support.cases import write_case, write_tensors
from support.command import SHAPES, assert_same, read_tensors
from support.graphs import f32, floats, model_of, parse, peer_outputs, single_node

FORMAT_1 = Path(__file__).parent / "settings_version_1.toml"
NAMES = ("boxes", "labels", "scores", "masks")


def negation(case, error=0.0, name="y0"):
    inputs = {"x": f32(1, 2, 3, 4)}
    model = model_of([onnx.helper.make_node("Neg", ["x"], [name], name)], inputs, [name])
    return write_case(case, model, inputs, {name: f32(-1, -2, -3 + error, -4)})


def detector(case, change):
    """The bundled model, with `change` applied to each of PyTorch's answers."""
    shutil.copytree(SHAPES / "test_data_set_0", case / "test_data_set_0")
    shutil.copy(SHAPES / "model.onnx", case)
    answers = map(change, read_tensors(SHAPES / "test_data_set_0", "output"))
    write_tensors(case / "test_data_set_0", "output", dict(zip(NAMES, answers, strict=True)))
    return case


def status_of(tare, *arguments):
    return tare("verify", *arguments).returncode


def test_a_failure_says_how_many_elements_and_where(tare, tmp_path):
    result = tare("verify", negation(tmp_path / "case", 0.5), "--json")
    (case,) = json.loads(result.stdout)["cases"]
    assert (result.returncode, case["passed"]) == (1, False)
    assert "1 of 4 elements fail; worst error 0.5 at [2]: -3 for -2.5" in case["message"]
    output = case["outputs"][0]
    assert (output["failed"], output["worst_error"], output["worst_index"]) == (1, 0.5, [2])


@pytest.mark.parametrize("percent", [5, 50, 95])
def test_a_mask_hides_no_wrong_logit_from_verify_or_diff(tare, tmp_path, percent):
    inputs = {"x": floats(400), "shown": np.arange(400) % 100 >= percent}
    answers = {"y": np.where(inputs["shown"], inputs["x"], np.float32(-1e9))}
    for name, factor in {"right": 1.0, "wrong": 1.01}.items():
        model = parse(f"""g (float[400] x, bool[400] shown) => (float[400] y)
            <float factor = {{{factor}}}, float mask = {{-1e9}}> {{
            scaled = Mul(x, factor)
            y = Where(shown, scaled, mask) }}""")
        write_case(tmp_path / name, model, inputs, answers)
    np.savez(tmp_path / "inputs.npz", **inputs)
    assert [status_of(tare, name) for name in ("right", "wrong")] == [0, 1]
    report = json.loads(tare("diff", "right", "wrong", "inputs.npz", "--json").stdout)
    assert (report["same"], report["first_divergence"]["node"]) == (False, "scaled")


def test_folders_are_searched_and_each_data_set_is_listed_once(tare, tmp_path):
    negation(tmp_path / "suite" / "b")
    first = negation(tmp_path / "suite" / "a" / "deep") / "test_data_set_0"
    for number in (2, 10):
        shutil.copytree(first, first.with_name(f"test_data_set_{number}"))
    (tmp_path / "suite" / "circle").symlink_to(tmp_path / "suite")
    report = tare.json("verify", "suite/", "suite/b/model.onnx", "suite/a/deep/test_data_set_2")
    assert [case["name"] for case in report["cases"]] == [
        *(f"suite/a/deep/test_data_set_{number}" for number in (0, 2, 10)),
        "suite/b/test_data_set_0",
    ]


def test_finding_nothing_to_check_is_an_error(tare, tmp_path):
    (tmp_path / "empty").mkdir()
    case = negation(tmp_path / "case")
    assert "no case at empty" in tare.fails("verify", "case", "empty")
    assert "does not exist" in tare.fails("verify", "nowhere")
    assert "never fail" in tare.fails("verify", "case", "--against", "cpu", "--no-optimize")
    assert status_of(tare, "case", "--atol", "misspelt=1") == 2
    (case / "test_data_set_0" / "output_0.pb").unlink()
    assert status_of(tare, "case") == 2
    assert status_of(tare, "case", "--against", "cpu") == 0


def test_a_broken_case_does_not_stop_the_others(tare, tmp_path):
    negation(tmp_path / "suite" / "a")
    (negation(tmp_path / "suite" / "b") / "model.onnx").write_bytes(b"")
    negation(tmp_path / "suite" / "c", 1)
    result = tare("verify", "suite", "--junit", "report.xml")
    assert result.returncode == 2
    assert "1 passed, 1 failed, 1 could not be checked" in result.stdout
    assert "the file is empty" in result.stderr
    suite = ElementTree.parse(tmp_path / "report.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [case[0].tag for case in suite] == ["system-out", "error", "failure"]


def test_reordered_rows_pass_unless_the_order_is_to_be_exact(tare, tmp_path):
    detector(tmp_path / "case", lambda rows: rows[::-1])
    said = tare.succeeds("verify", "case")
    assert "as a set (boxes 'boxes', scores 'scores', labels 'labels', masks 'masks')" in said
    assert status_of(tare, "case", "--exact-order") == 1


def test_an_extra_detection_is_forgiven_only_at_the_threshold_that_is_given(tare, tmp_path):
    detector(tmp_path / "case", lambda rows: rows[:-1])
    score = read_tensors(SHAPES / "test_data_set_0", "output")[2][-1]
    (case,) = json.loads(tare("verify", "case", "--json").stdout)["cases"]
    assert (case["passed"], case["detections"]["extra"]) == (False, [2])
    assert status_of(tare, "case", "--score-threshold", score - 0.01) == 1
    assert "1 forgiven" in tare.succeeds("verify", "case", "--score-threshold", score)
    assert status_of(tare, "case", "--score-threshold", score - 0.01, "--score-margin", 0.02) == 0


def test_flags_go_before_settings_and_an_outputs_own_before_the_general(tare, tmp_path):
    settings = negation(tmp_path / "case", 0.05) / "tare.toml"
    assert [status_of(tare, "case", *flags) for flags in ((), ("--atol", 0.1))] == [1, 0]
    assert status_of(tare, "case", "--rtol", 0, "--rtol", "y0=0.1") == 0
    settings.write_bytes(b"\xef\xbb\xbfversion = 1\r\natol = 0\r\n[outputs.y0]\r\natol = 0.1\r\n")
    assert [status_of(tare, "case", *flags) for flags in ((), ("--atol", 0.01))] == [0, 1]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("atol = 1", "version = 1"),
        ("version = 2", "upgrade tare"),
        ("version = 1\natoll = 1", "line 2: there is no setting 'atoll'"),
        ("version = 1\natol = '1'", "line 2: expected 'atol' to be a finite number"),
        ("version = 1\natol = inf", "finite"),
        ("version = 1\natol = -1", "from 0 up"),
        ("version = 1\n[outputs.other]\natol = 1", "an output 'other'"),
        ("version = 1\n[detections]\nboxes = 'y0'", "boxes are floats of shape"),
        ("version = 1\nmemory = 3", "[[memory]]"),
        ("version = 1\n[outputs", "tare.toml: line 2"),
    ],
)
def test_bad_settings_are_refused(tare, tmp_path, text, complaint):
    (negation(tmp_path / "case") / "tare.toml").write_text(text)
    result = tare("verify", "case")
    assert (result.returncode, complaint in result.stderr) == (2, True), result.stderr


def test_settings_of_version_1_still_open_whole(tare, tmp_path):
    case = detector(tmp_path / "case", lambda rows: rows[:0:-1])
    assert status_of(tare, "case") == 1
    shutil.copy(FORMAT_1, case / "tare.toml")
    said = tare.succeeds("verify", "case", "--check-memory")
    assert "1 forgiven" in said
    assert "for a recorded 64 MiB" in said


def test_record_writes_a_case_that_others_can_read(each_device, tmp_path):
    model, inputs = single_node("MatMul", floats(3, 600), floats(600, 5))
    (tmp_path / "source").mkdir()
    np.save(tmp_path / "x.npy", inputs["x0"])
    expected = peer_outputs(model, inputs)
    onnx.save(model, tmp_path / "source/net.onnx", save_as_external_data=True, location="weights")
    each_device.succeeds("record", "source/net.onnx", "x.npy", "x.npy", "--each", "-o", "new/case")
    shutil.rmtree(tmp_path / "source")

    case = tmp_path / "new" / "case"
    assert_same(peer_outputs(onnx.load(case / "model.onnx"), inputs), expected)
    assert_same(read_tensors(case / "test_data_set_1", "input"), [inputs["x0"]])
    assert_same(read_tensors(case / "test_data_set_1", "output"), expected, atol=1e-4)
    assert (
        len(each_device.json("verify", case, "--check-memory", "--atol=0", "--rtol=0")["cases"])
        == 2
    )


def test_record_replaces_only_a_case_and_only_by_force(tare, tmp_path):
    case = negation(tmp_path / "case", 1)
    (case / "tare.toml").write_text("version = 1\n[outputs.y0]\natol = 0.25\n")
    again = ("record", case, case / "test_data_set_0" / "input_0.pb", "-o")
    assert "--force" in tare.fails(*again, case)
    assert "not a case" in tare.fails(*again, tmp_path, "--force")
    assert status_of(tare, case) == 1
    tare.succeeds(*again, case, "--force")
    assert status_of(tare, case) == 0
    assert "atol = 0.25" in (case / "tare.toml").read_text()
    assert [path.name for path in tmp_path.iterdir()] == ["case"]


@pytest.mark.parametrize(
    "memory",
    [
        "[[memory]]\ndata_set = 'old'\nthreads = 1\npeak_bytes = 1\n",
        "memory = [\n  {data_set = 'old', threads = 1, peak_bytes = 1},\n]\n",
    ],
    ids=["tables", "inline"],
)
def test_record_changes_only_the_figures_of_memory_in_the_settings(tare, tmp_path, memory):
    settings = negation(tmp_path / "case") / "tare.toml"
    head, tail = "# Why.\nversion = 1\n", "# Noisy.\n[outputs.y0]\natol = 1e-1  # Measured.\n"
    settings.write_text(head + memory + tail)
    for _ in range(2):
        tare.succeeds("record", "case", "--shape", "x=4", "-o", "case", "--force")
        assert settings.read_text().startswith(head + tail + "\n[[memory]]")
        assert len(tomllib.loads(settings.read_text())["memory"]) == 1
    tare.succeeds("verify", "case", "--check-memory")


def test_a_record_that_cannot_finish_leaves_the_old_case(tare, tmp_path):
    case = negation(tmp_path / "case")
    before = {path: path.read_bytes() for path in case.rglob("*.*")}
    result = subprocess.run(
        [tare.program, "record", SHAPES, SHAPES / "picture.png", "-o", case, "--force"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        check=False,
    )
    assert result.returncode == 2
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_memory_regression_fails_when_asked(tare, tmp_path):
    lean = "g (float[4096] x) => (float[4096] y) { y = Add(x, x) }"
    wasteful = """g (float[4096] x) => (float[4096] y) <int64[2] s = {2, 4096}, int64[1] a = {0}> {
        twice = Expand(x, s)
        y = ReduceSum <keepdims = 0> (twice, a) }"""
    onnx.save(parse(lean), tmp_path / "lean.onnx")
    tare.succeeds("record", "lean.onnx", "--shape", "x=4096", "-o", "case")
    onnx.save(parse(wasteful), tmp_path / "case" / "model.onnx")
    assert status_of(tare, "case") == 0
    result = tare("verify", "case", "--check-memory")
    assert (result.returncode, "% more; 5% are allowed" in result.stdout) == (1, True)
    assert status_of(tare, "case", "--check-memory", "--memory-slack", 300) == 0
    assert status_of(tare, negation(tmp_path / "unrecorded"), "--check-memory") == 2


def test_diff_looks_past_a_difference_that_is_made_good_again(tare, tmp_path):
    text = """g (float[9] x) => (float[9] y)
        <float a = {{{}}}, float b = {{{}}}, float c = {{{}}}> {{
        up = Mul(x, a)
        down = Mul(up, b)
        shifted = Add(down, c)
        y = Exp(shifted) }}"""
    for name, values in {
        "old": (2, 0.5, 1),
        "new": (4, 0.25, 1.5),
        "tiny": (2, 0.5, 1.00105),
    }.items():
        onnx.save(parse(text.format(*values)), tmp_path / name)
    report = json.loads(tare("diff", "old", "new", "--json").stdout)
    assert report["first_divergence"]["node"] == "shifted"
    assert report["changes"][2]["text"] == "input 1, 'c', was 1, and is 1.5"
    report = json.loads(tare("diff", "old", "tiny", "--json", "--atol=0", "--rtol=0.00104").stdout)
    assert report["first_divergence"]["node"] == "shifted"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_in_every_report(tare, tmp_path):
    name = "</pre></title><script>alert(1)</script>\"'&]]>\x1b[2J\nok"
    case = negation(tmp_path / "<b>case", 1, name)
    result = tare("verify", case, "--junit", "report.xml", "--html", "page.html")
    assert "\x1b" not in result.stdout
    assert "\nok" not in result.stdout
    shown = name.replace("\x1b", "\\x1b")
    assert shown in ElementTree.parse(tmp_path / "report.xml").find(".//failure").text
    assert name in json.loads(tare("verify", case, "--json").stdout)["cases"][0]["message"]
    tare("verify", case, "--against", "cpu", "--html", "plot.html")
    for path in ("page.html", "plot.html"):
        page = Page((tmp_path / path).read_text())
        assert "script" not in dict(page.tags)
        assert shown in page.text
        assert "<b>case" in page.text


def test_the_page_draws_both_sides_and_needs_no_other_file(on_cuda, tmp_path):
    detector(tmp_path / "case", lambda rows: rows[1:])
    assert status_of(on_cuda, "case", "--html", "page.html") == 1
    text = (tmp_path / "page.html").read_text()
    assert not re.search("https?:|src=", text)
    sources = [attributes["href"] for tag, attributes in Page(text).tags if tag == "image"]
    expected, actual = (Image.open(io.BytesIO(base64.b64decode(s.split(",")[1]))) for s in sources)
    (image,) = read_tensors(SHAPES / "test_data_set_0", "input")
    assert expected.size == actual.size == image.shape[:0:-1]
    assert expected.tobytes() != actual.tobytes()
    assert "1 of them extra" in text

    on_cuda.succeeds("verify", "case", "--against", "cpu", "--html", "page.html")
    assert (tmp_path / "page.html").read_text().count("<circle") > 500
