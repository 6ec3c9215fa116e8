"""The GPU bundle, moved to another folder and run on the simulator."""

import subprocess

import pytest

from support.command import ROOT


@pytest.mark.slow
@pytest.mark.usefixtures("on_cuda")
def test_the_bundle_is_small_and_runs_from_anywhere(build, tmp_path):
    subprocess.check_call([ROOT / "tools/scripts/make-gpu-bundle", build, tmp_path / "made"])
    bundle = (tmp_path / "made").rename(tmp_path / "moved here")
    assert sum(path.lstat().st_size for path in bundle.rglob("*")) < 40 << 20
    assert str(build) not in subprocess.check_output(["ldd", *bundle.glob("bin/*")], text=True)

    subprocess.check_call([bundle / "check-gpu", "--simulated"], cwd=tmp_path, timeout=480)
    report = (tmp_path / "gpu-report.md").read_text()
    assert report.count(": passed") == 5
    assert "8 passed, 0 failed" in report
    assert "so there are no times" in report
