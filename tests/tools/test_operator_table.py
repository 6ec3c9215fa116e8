"""The table in docs/operators.md is the registry's. `make docs` writes it anew."""

from support.command import ROOT, Command


def test_the_documented_operators_are_the_registered_ones(on_cuda, build):
    table = Command(build / "bin" / "operator_table", ROOT, (), on_cuda.environment).succeeds()
    documented = (ROOT / "docs" / "operators.md").read_text()
    if "cudnn_headers-NOTFOUND" in (build / "CMakeCache.txt").read_text():
        documented = documented.replace(", `cudnn`", "")
    assert documented[documented.index("| Operator | From opset |") :] == table, "run `make docs`"
