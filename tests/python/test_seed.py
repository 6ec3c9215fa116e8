"""A session's random numbers, through the Python package."""

import os
from concurrent.futures import ThreadPoolExecutor

from support.graphs import single_node
from support.package import tare

MODEL = single_node("RandomNormal", shape=[4])[0].SerializeToString()


def draw(session):
    return session.run({})["y0"].tobytes()


def test_threads_share_out_the_sequence_that_a_seed_gives():
    alone, shared = tare.Session(MODEL, seed=3), tare.Session(MODEL, seed=3)
    expected = {draw(alone) for _ in range(40)}
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(draw, [shared] * 40)) == expected
    assert len(expected) == 40


def test_with_no_seed_a_forked_child_does_not_repeat_its_parent():
    session = tare.Session(MODEL)
    draw(session)
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, draw(session))
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        theirs = pipe.read()
    os.waitpid(child, 0)
    ours = draw(session)
    assert len(theirs) == len(ours)
    assert theirs != ours
