"""`tare allocators --check` names the rule that an allocator breaks."""

import json

import pytest

RULES = ["alignment", "overlap", "threads", "zero sizes", "failure"]


def check(tare, build, fault, *flags):
    tare.environment = {"TARE_TEST_FAULT": fault}
    return tare("allocators", "--check", "--plugin", build / "lib" / "faulty_allocator.so", *flags)


@pytest.mark.parametrize(
    ("fault", "rule", "words"),
    [
        ("misaligns", "alignment", "not aligned to 32"),
        ("repeats_a_block", "overlap", "overlaps"),
        ("races", "threads", ""),
        ("aborts_on_zero", "zero sizes", "crashed"),
        ("exits_when_full", "failure", "ended the process"),
        ("truncates_sizes", "failure", "no machine has"),
    ],
)
@pytest.mark.usefixtures("unsanitized")
def test_each_planted_fault_breaks_its_rule_alone(tare, build, fault, rule, words):
    result = check(tare, build, fault, "--json")
    report = json.loads(result.stdout)
    (broken,) = (row for row in report["checks"] if not row["passed"])
    assert (result.returncode, report["passed"]) == (1, False)
    assert (broken["allocator"], broken["rule"]) == ("suspect", rule)
    assert words in broken["message"]


@pytest.mark.usefixtures("unsanitized")
def test_the_winner_is_checked_unless_another_is_named(tare, build):
    assert check(tare, build, "none").stdout.split("\n")[:2] == [
        "suspect (host)",
        "  alignment   ok",
    ]
    assert "alignment   BROKEN: " in check(tare, build, "misaligns").stdout
    assert check(tare, build, "misaligns", "--allocator=system").returncode == 0
    assert "nobody" in tare.fails("allocators", "--check", "--allocator=nobody")


@pytest.mark.usefixtures("unsanitized")
def test_the_example_plug_in_passes(tare, build):
    plugin = build / "lib" / "guard_page_plugin.so"
    assert tare.json("allocators", "--check", "--plugin", plugin)["passed"]


@pytest.mark.parametrize(
    ("flags", "names"), [((), ["pinned", "growth"]), (("--allocator=blocks",), ["blocks"])]
)
def test_our_own_on_a_gpu_pass(on_cuda, flags, names):
    checks = on_cuda.json("allocators", "--check", *flags)["checks"]
    assert [(row["allocator"], row["rule"], row["passed"]) for row in checks] == [
        (name, rule, True) for name in names for rule in RULES
    ]
