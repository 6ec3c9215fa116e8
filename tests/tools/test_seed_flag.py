"""The numbers that `--seed` takes."""

import pytest

from support.command import SHAPES


@pytest.mark.parametrize(
    ("seed", "status"), [(0, 0), (2**64 - 1, 0), (2**64, 2), (-1, 2), ("1.5", 2), ("x", 2)]
)
def test_a_seed_is_any_unsigned_number_of_64_bits(tare, seed, status):
    result = tare("plan", SHAPES, "--shape", "image=3x32x32", f"--seed={seed}")
    assert (result.returncode, "whole number" in result.stderr) == (status, status != 0)
