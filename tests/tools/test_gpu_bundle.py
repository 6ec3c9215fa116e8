"""The GPU bundle, moved to another folder and run on the simulator."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.programs import make_in, shell


@pytest.mark.slow
@pytest.mark.usefixtures("on_cuda")
def test_the_bundle_is_small_and_runs_from_anywhere(build, example, tmp_path):
    making, checking = (line.partition("#")[0] for line in example.splitlines())
    shell(make_in(build) + making)
    bundle = Path(shutil.move(build / "gpu-bundle", tmp_path / "moved here"))
    assert sum(path.lstat().st_size for path in bundle.rglob("*")) < 40 << 20
    assert str(build) not in subprocess.check_output(["ldd", *bundle.glob("bin/*")], text=True)

    shell(checking.replace("build/gpu-bundle", f"'{bundle}'") + " --simulated", timeout=480)
    report = (tmp_path / "gpu-report.md").read_text()
    assert report.count(": passed") == 7
    assert "holds     X8 " in report
    assert "8 passed, 0 failed" in report
    assert "so there are no times" in report
