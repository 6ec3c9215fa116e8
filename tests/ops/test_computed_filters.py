"""A Conv whose weights are computed takes a tuned engine if any attribute tells their rank."""

import pytest

from support.command import assert_same
from support.graphs import floats, peer_outputs, single_node


@pytest.mark.parametrize("axes", [1, 2])
@pytest.mark.parametrize(("key", "count"), [("strides", 1), ("dilations", 1), ("pads", 2)])
def test_the_rank_follows_from_any_list(each_device, axes, key, count):
    x, weights = floats(1, 2, *[20] * axes), floats(5, 2, *[3] * axes)
    case = single_node("Conv", x, weights, computed=2, **{key: [2] * count * axes})
    assert_same(each_device.compute(*case), peer_outputs(*case))
    if not each_device.flags:
        assert "(Conv, direct)" in each_device.succeeds("plan", *each_device.save(*case), "--steps")


def test_weights_of_another_rank_are_refused(tare):
    case = single_node("Conv", floats(1, 2, 9), floats(5, 2, 3), computed=2, strides=[1, 1])
    assert "under_test" in tare.fails("run", *tare.save(*case))
