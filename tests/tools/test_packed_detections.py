"""Detections that are packed in one table, as YOLO's are, compare as sets."""

import json

import numpy as np
import pytest

from support.cases import write_case
from support.graphs import single_node


def table(columns=6):
    """Twelve detections, and then the rows of next to no confidence that fill it up."""
    random = np.random.default_rng(columns)
    corners = random.uniform(0, 500, (300, 2))
    scores = np.concatenate([np.linspace(0.95, 0.3, 12), np.linspace(9e-4, 1e-5, 288)])
    parts = corners, corners + random.uniform(20, 140, (300, 2)), scores[:, None]
    rest = random.integers(0, 80, (300, 1)), random.standard_normal((300, columns - 6))
    return np.float32(np.hstack([*parts, *rest]))[None]


def verdict(tare, actual, expected, *flags):
    model, inputs = single_node("Identity", actual)
    write_case(tare.folder / "case", model, inputs, {"y0": expected})
    result = tare("verify", "case", "--json", *flags)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)["cases"][0]


@pytest.mark.parametrize("columns", [6, 38])
def test_rows_may_come_in_any_order_and_the_filling_may_differ(tare, columns):
    expected = table(columns)
    actual = expected[:, np.random.default_rng(0).permutation(300)]
    assert verdict(tare, actual, expected, "--html=page.html")["detections"]["matched"] == 300
    assert not verdict(tare, actual, expected, "--exact-order")["passed"]
    actual[0, actual[0, :, 4].argmin(), 5] += 1
    result = verdict(tare, actual, expected)
    assert (result["passed"], result["detections"]["forgiven"]) == (True, 2)


@pytest.mark.parametrize(("column", "change"), [(0, 2), (4, 0.004), (5, 1), (20, 0.01)])
def test_each_column_is_held_to_its_own_size(tare, column, change):
    expected = table(38)
    actual = expected.copy()
    actual[0, 11, column] += change
    result = verdict(tare, actual[:, ::-1], expected)
    assert not result["passed"]
    assert result["detections"]["missing"] == ([11] if column == 5 else [])


def test_another_table_is_compared_in_order_unless_it_is_named(tare):
    expected = table()
    expected[0, 7, 4] = 1.5
    assert verdict(tare, expected[:, ::-1], expected)["detections"] is None
    assert verdict(tare, expected[:, ::-1], expected, "--boxes=y0")["passed"]
