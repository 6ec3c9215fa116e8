"""The command keeps the release's flags and JSON keys, and opens the case that it recorded."""

from release.surface import INPUT, RELEASE, help_facts, lay_out_files, pinned, report_facts


def test_commands_and_flags_are_kept(tare):
    assert set(pinned("flags.txt")) <= set(help_facts(tare))


def test_json_keys_and_statuses_are_kept(tare):
    assert set(pinned("keys.txt")) <= set(report_facts(tare))


def test_the_json_keys_of_a_gpu_are_kept(on_cuda):
    lay_out_files(on_cuda.folder)
    report = on_cuda.json("bench", "case", INPUT, "--runs=1", "--profile")
    assert report["device"].keys() >= {"launches", "waits", "uploaded_bytes", "downloaded_bytes"}


def test_the_recorded_case_gives_its_answers(each_device):
    cases = each_device.json("verify", RELEASE / "case")["cases"]
    assert [[output["passed"] for output in case["outputs"]] for case in cases] == [[True] * 4] * 2


def test_the_recorded_case_has_its_peaks_found(tare):
    # Missing ones would be an error. They are a few KiB, and depend on the width of the vectors.
    assert tare.json("verify", RELEASE / "case", "--check-memory", "--memory-slack=100")["passed"]
