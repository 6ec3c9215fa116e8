"""tare.ray.Predictor on a Ray cluster of this machine alone."""

import importlib
import os
import re
import signal
import tempfile

import numpy as np
import pytest

from support.command import ROOT, SHAPES, Command, assert_same, read_tensors
from support.graphs import floats
from support.package import tare

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def ray(build):
    # The folder's name is short because sockets lie under it.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        # Ray reads these when it is imported. The second keeps it to loopback on any system.
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("PYTHONPATH", str(build / "package"))
        patch.setenv("TARE_CUDA_BACKEND", str(build / "sim" / "libtare_cuda.so"))
        patch.setenv("TARE_SIM_DEVICES", "1GiB")
        ray = importlib.import_module("ray")
        # With no dashboard and no statistics, this process would still probe metadata servers.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        ray.init(
            address="local",
            num_cpus=6,
            num_gpus=2,
            resources={"TPU": 0},  # Ray asks a metadata server about a TPU that it finds.
            object_store_memory=256 << 20,
            include_dashboard=False,
            _temp_dir=folder,
        )
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        importlib.import_module("ray.data").DataContext.get_current().enable_progress_bars = False
        yield ray
        ray.shutdown()


@pytest.fixture
def predictor(ray):
    return importlib.import_module("tare.ray").Predictor


def predict(ray, rows, predictor, model, *, actors=1, each_row=False, **resources):
    """Gives the rows in the order of their ids."""
    data = ray.data.from_items(rows, override_num_blocks=8).map_batches(
        predictor,
        fn_constructor_kwargs={"path": model, "each_row": each_row},
        compute=ray.data.ActorPoolStrategy(size=actors),
        batch_size=4,
        **resources,
    )
    return sorted(data.take_all(), key=lambda row: row["id"])


def test_mask_rcnn_gives_the_answers_of_one_process(ray, predictor):
    images = [read_tensors(SHAPES / f"test_data_set_{i % 5}", "input")[0] for i in range(10)]
    rows = [{"id": index, "image": image} for index, image in enumerate(images)]
    results = predict(ray, rows, predictor, SHAPES, actors=2, each_row=True, num_cpus=1)
    session = tare.Session(SHAPES, threads=1)
    for result, image in zip(results, images, strict=True):
        for name, expected in session.run({"image": image}).items():
            np.testing.assert_array_equal(result[name], expected, strict=True)


def test_killing_a_worker_loses_no_row(ray, predictor, negation, tmp_path):
    marker = tmp_path / "killed"

    class KilledOnce(predictor):
        def __call__(self, batch):
            results = super().__call__(batch)
            if 37 in batch["id"] and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return results

    x = floats(64, 5)
    rows = [{"id": index, "x": row} for index, row in enumerate(x)]
    results = predict(ray, rows, KilledOnce, negation, actors=2, num_cpus=1)
    assert marker.exists()
    assert [row["id"] for row in results] == list(range(64))
    np.testing.assert_array_equal([row["y"] for row in results], -x)


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ({"num_cpus": 3, "memory": 2 << 20}, f"cpu 3 {2 << 20} (numa|system)"),
        ({"num_cpus": 0.5, "num_gpus": 0.25}, f"cuda:0 1 {256 << 20} pinned"),
    ],
    ids=["cpu", "cuda"],
)
def test_each_actor_has_one_session_within_its_resources(
    ray, predictor, negation, resources, expected, request
):
    if "num_gpus" in resources:
        request.getfixturevalue("simulator")

    class Telling(predictor):
        def __call__(self, batch):
            session = self.session
            facts = self.device, self.options["threads"], session.memory().limit_bytes
            words = " ".join(map(str, [*facts, session.host_allocator, id(session)]))
            return super().__call__(batch) | {"facts": np.array([words] * len(batch["id"]))}

    # Together the outputs of a block are more than the CPU's budget.
    rows = [{"id": index, "x": np.ones(1 << 15, np.float32)} for index in range(160)]
    results = predict(ray, rows, Telling, negation, **resources)
    [facts] = {row["facts"] for row in results}
    assert re.match(expected, facts)
    assert [row["y"].sum() for row in results] == [-(1 << 15)] * 160


def test_what_would_misplace_rows_is_refused(ray, predictor, saved):
    model = saved("g (float[n, m] x) => (float[m, n] y) { y = Transpose(x) }")
    with pytest.raises(tare.InvalidArgumentError, match="give map_batches the class"):
        predictor(model)
    actor = ray.remote(num_cpus=1)(predictor).remote(model)
    with pytest.raises(tare.InvalidArgumentError, match="needs each_row=True"):
        ray.get(actor.__call__.remote({"x": floats(2, 3)}))
    with pytest.raises(tare.InvalidArgumentError, match="would overwrite"):
        ray.get(actor.__call__.remote({"x": floats(2, 2), "y": floats(2)}))


@pytest.mark.usefixtures("ray")
def test_the_documented_example(example, build, tmp_path):
    (tmp_path / "models").symlink_to(ROOT / "models")
    names = {}
    exec(example, names)
    boxes = Command(build / "bin" / "tare", tmp_path).outputs(SHAPES, SHAPES / "picture.png")[0]
    assert_same([row["boxes"] for row in names["found"]], [boxes] * 8, atol=1e-3)
