"""A file whose branches take turns is run one branch after another; any other keeps its order."""

import itertools

import pytest

from support.command import assert_same
from support.graphs import floats, parse, peer_outputs

INPUTS = {"x": floats(64, 64)}


def branches(count, length, order):
    """Each is wide inside, and ends in one number. `order` sorts pairs of branch and step."""
    steps = ["Expand({}, wide)", *["Sin({})", "Tanh({})"] * length, "ReduceMean({})"]
    lines = [
        f"v{branch}_{step} = " + steps[step].format(f"v{branch}_{step - 1}" if step else "x")
        for branch, step in sorted(itertools.product(range(count), range(len(steps))), key=order)
    ]
    ends = ", ".join(f"v{branch}_{len(steps) - 1}" for branch in range(count))
    model = parse(f"""g (float[64, 64] x) => (float[1, 1, 1] y) <int64[3] wide = {{64, 64, 64}}> {{
        {" ".join(lines)} y = Sum({ends}) }}""")
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def in_turns(pair):
    return pair[::-1]


def plan_of(tare, model, *flags):
    return tare.json("plan", *tare.save(model, INPUTS), "--steps", *flags)


def test_branches_that_take_turns_get_the_plan_of_those_that_do_not(each_device):
    model = branches(4, 4, in_turns)
    plan = plan_of(each_device, model)
    assert plan["steps"] == plan_of(each_device, branches(4, 4, None))["steps"]
    assert plan["total_bytes"] < plan_of(each_device, model, "--no-optimize")["total_bytes"]
    assert_same(each_device.compute(model, INPUTS), peer_outputs(model, INPUTS))


@pytest.mark.parametrize(("length", "is_kept"), [(3, True), (4, False)])
def test_a_few_steps_that_take_turns_are_left_alone(tare, length, is_kept):
    steps = plan_of(tare, branches(2, length, in_turns))["steps"]
    names = [line.split()[1] for line in steps if line.split()[0] == "launch"]
    assert (names[:2] == ["v0_0", "v1_0"]) == is_kept


def test_a_node_waits_for_what_its_nested_graphs_read(tare):
    model = branches(4, 4, in_turns)
    late = parse("""g (float[64, 64] x) => (float[1, 1, 1] z) {
        go = Cast<to=9>(v0_9)
        z = If(go) <then_branch = a () => (float[1, 1, 1] p) { p = Neg(v3_9) },
                    else_branch = b () => (float[1, 1, 1] q) { q = Abs(v3_9) }> }""")
    model.graph.node.extend(late.graph.node)
    model.graph.output.extend(late.graph.output)
    assert_same(tare.compute(model, INPUTS), peer_outputs(model, INPUTS))
