"""The real cuDNN accepts our descriptors. It needs no GPU for that."""

import pytest

from support.programs import output_of


@pytest.mark.slow
def test_it_plans_our_convolutions(build):
    program = build / "bin" / "tare_cudnn_tests"
    if not program.exists():
        pytest.skip("tare was built without cuDNN's headers")
    assert "[  PASSED  ] 4 tests" in output_of(program)
