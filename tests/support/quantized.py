"""Seeded integers and scales for the tests of quantized models, and how their answers compare."""

import numpy as np

from support.command import assert_same

TYPES = [np.uint8, np.int8]
# The flags for each of the CPU's ways to multiply them.
ENGINES = [(), ("--engine", "widening"), ("--engine", "plain")]


def integers(kind, *shape, seed=0):
    """From the type's whole range."""
    limits = np.iinfo(kind)
    return np.random.default_rng([seed, *shape]).integers(
        limits.min, limits.max, shape, kind, endpoint=True
    )


def scales(*shape):
    return np.random.default_rng(shape).uniform(0.01, 0.03, shape).astype(np.float32)


def middle(kind):
    """A zero point that is odd, so that it would change a tie if it were added before rounding."""
    return kind(np.iinfo(kind).min + 121)


def assert_within_a_step(actual, expected, share=0.01):
    """Another order of float arithmetic takes a few results across a boundary between integers."""
    assert len(actual) == len(expected)
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        if theirs.dtype.kind == "f":
            assert_same([ours], [theirs], atol=1e-5)
            continue
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        steps = np.abs(ours.astype(int) - theirs)
        assert steps.max() <= 1, index
        assert steps.mean() <= share, index
