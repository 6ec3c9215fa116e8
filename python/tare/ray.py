"""Runs a model over a Ray Data set, with one session in each actor."""

import math
import os
from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
import ray
from numpy.typing import NDArray

import tare
from tare._arrays import Outputs
from tare._session import Options

__all__ = ["Predictor"]


class Predictor:
    """A class for `Dataset.map_batches`, which takes what it may use from its actor's resources.

    It has a thread for each whole CPU. With a GPU, or a share of one, it runs there within that
    share of the GPU's memory; otherwise `memory` is its budget. Columns that are named after the
    model's inputs are replaced by its outputs, and the others pass through.

    Args:
        path: The model, at a path that every node can read.
        each_row: Runs rows one by one, for a model with no batch axis. Otherwise the first axis
            of every input and output must be the batch.
        plugins: Libraries to load in the actor.
        options: Those of `tare.Session`, which go before the actor's resources.

    Attributes:
        device: The one that the session is on.
        options: Those that the session was loaded with.
        session: The actor's own.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        each_row: bool = False,
        plugins: Iterable[str | os.PathLike[str]] = (),
        **options: Unpack[Options],
    ) -> None:
        for plugin in plugins:
            tare.load_plugin(plugin)
        self.device, assigned = _assigned_to_this_actor()
        self.options: Options = assigned | options
        self.session = tare.Session(path, device=self.device, **self.options)
        self._each_row = each_row

    def __call__(self, batch: Outputs) -> Outputs:
        """Gives a row for each row of the batch."""
        names = {port.name for port in self.session.inputs}
        inputs = {name: column for name, column in batch.items() if name in names}
        kept = {name: column for name, column in batch.items() if name not in names}
        if clashes := [port.name for port in self.session.outputs if port.name in kept]:
            raise tare.InvalidArgumentError(
                f"the outputs {clashes} would overwrite columns; rename or drop those first"
            )
        rows = len(next(iter(batch.values()), ()))
        return kept | (self._run_rows if self._each_row else self._run_batch)(inputs, rows)

    def _run(self, inputs: Outputs) -> Outputs:
        # Ray gathers many batches into a block, and tare's own arrays would fill the budget.
        return {name: array.copy() for name, array in self.session.run(inputs).items()}

    def _run_batch(self, inputs: Outputs, rows: int) -> Outputs:
        outputs = self._run({name: _stacked(name, column) for name, column in inputs.items()})
        for name, array in outputs.items():
            if array.shape[:1] != (rows,):
                raise tare.InvalidArgumentError(
                    f"output '{name}' has the shape {array.shape} for a batch of {rows}; "
                    "a model with no batch axis needs each_row=True"
                )
        return outputs

    def _run_rows(self, inputs: Outputs, rows: int) -> Outputs:
        # Of objects, since the shapes may differ from row to row.
        columns = {port.name: np.empty(rows, object) for port in self.session.outputs}
        for row in range(rows):
            request = {name: np.asarray(column[row]) for name, column in inputs.items()}
            for name, array in self._run(request).items():
                columns[name][row] = array if array.ndim else array[()]
        return columns


def _stacked(name: str, column: NDArray[Any]) -> NDArray[Any]:
    """Ray may give rows that have one shape as objects."""
    if column.dtype != object:
        return column
    if len({np.shape(row) for row in column}) != 1:
        raise tare.InvalidArgumentError(f"the rows of '{name}' differ in shape; use each_row=True")
    return np.stack(list(column))


def _assigned_to_this_actor() -> tuple[str, Options]:
    """Gives the device, and the options that keep a session within its share of the node."""
    context = ray.get_runtime_context() if ray.is_initialized() else None
    if context is None or context.get_actor_id() is None:
        raise tare.InvalidArgumentError(
            "a Predictor lives in a Ray actor; give map_batches the class, and not an instance"
        )
    resources = context.get_assigned_resources()
    threads = max(1, math.floor(resources.get("CPU", 1)))
    share = resources.get("GPU", 0)
    if share == 0:
        return "cpu", {"threads": threads, "memory_limit": int(resources.get("memory", 0)) or None}
    if share > 1:
        raise tare.InvalidArgumentError(
            f"the actor has {share:g} GPUs, and a session uses one; ask for more actors instead"
        )
    # Ray names a GPU as CUDA_VISIBLE_DEVICES does, and CUDA numbers those from 0.
    gpu = context.get_accelerator_ids()["GPU"][0]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    device = f"cuda:{visible.split(',').index(gpu) if visible else gpu}"
    return device, {
        "threads": threads,
        "memory_limit": int(share * tare.memory_info(device).total_bytes),
    }
