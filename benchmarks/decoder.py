"""A language model's time for each token, from Python, beside ONNX Runtime's.

Each run's presents are the next one's pasts, and every step has a new length.
"""

import argparse
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import tare

Run = Callable[[Mapping[str, Any]], list[Any]]
ROUNDS = 4
# ONNX Runtime's threads spin for a while after a run, and would take the next runtime's cores.
PAUSE_SECONDS = 0.2


class Text:
    """One runtime's greedy continuation of a prompt."""

    def __init__(self, run: Run, names: list[str], pasts: dict[str, Any]) -> None:
        self.run, self.names, self.pasts = run, names, pasts
        self.tokens: list[int] = []
        self.times: list[float] = []

    def feed(self, fresh: list[int]) -> float:
        """Adds the likeliest next token, and gives the milliseconds that this took."""
        earlier = next(iter(self.pasts.values())).shape[2]
        total = earlier + len(fresh)
        known = self.pasts | {
            "input_ids": np.array([fresh], np.int64),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(earlier, total, dtype=np.int64)[None],
        }
        start = time.perf_counter()
        logits, *presents = self.run({name: known[name] for name in self.names})
        self.pasts = dict(zip(self.pasts, presents, strict=True))
        del known  # Freeing the pasts is part of a step.
        milliseconds = 1e3 * (time.perf_counter() - start)
        self.tokens.append(int(logits[0, -1].argmax()))
        return milliseconds


def compare(model: Path, lengths: list[int], steps: int, threads: int, head_size: int) -> None:
    """Prints a row of the table for each length of prompt."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    peer = onnxruntime.InferenceSession(model, options)
    session = tare.Session(model, threads=threads)
    names = [port.name for port in session.inputs]
    empty = {
        port.name: np.zeros((1, int(port.shape[1] or 0), 0, head_size), port.dtype)
        for port in session.inputs
        if port.name.startswith("past") and port.shape
    }

    def ours(inputs: Mapping[str, Any]) -> list[Any]:
        return list(session.run(inputs).values())

    for length in lengths:
        texts = [
            Text(lambda inputs: list(peer.run(None, inputs)), names, empty),
            Text(ours, names, empty),
            Text(ours, names, {name: tare.Cache(past) for name, past in empty.items()}),
        ]
        prompt = np.random.default_rng(0).integers(1000, 20000, length).tolist()
        prompts = []
        for text in texts:
            time.sleep(PAUSE_SECONDS)
            prompts.append(text.feed(prompt))
        for text in texts * ROUNDS:
            time.sleep(PAUSE_SECONDS)
            text.times += [text.feed(text.tokens[-1:]) for _ in range(steps // ROUNDS)]
        theirs, arrays, caches = (float(np.median(text.times)) for text in texts)
        agree = all(text.tokens == texts[0].tokens for text in texts)
        print(
            f"| {model.parent.name} | {length} | {prompts[0]:.0f} | {prompts[1]:.0f} "
            f"| {theirs:.1f} | {arrays:.1f} ({theirs / arrays:.2f}) "
            f"| {caches:.1f} ({theirs / caches:.2f}) | {'yes' if agree else 'no'} |",
            flush=True,
        )


def main() -> None:
    """The runtimes take turns, so that a change in the machine's load meets them all."""
    parser = argparse.ArgumentParser(description=__doc__)
    exported = Path(__file__).parents[1] / "models" / "exported"
    parser.add_argument("models", nargs="*", type=Path, default=[exported / "smollm2/model.onnx"])
    parser.add_argument("--lengths", nargs="+", type=int, default=[16, 512, 2048])
    parser.add_argument("--steps", type=int, default=32)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--head-size", type=int, default=64, help="some files leave it free")
    arguments = parser.parse_args()
    print(
        "| Model | Prompt's tokens | Prompt: ONNX Runtime, ms | tare | A token: ONNX Runtime, ms "
        "| tare with arrays | with `tare.Cache` | Same tokens |\n" + "| --- " * 8 + "|"
    )
    for model in arguments.models:
        compare(model, arguments.lengths, arguments.steps, arguments.threads, arguments.head_size)


if __name__ == "__main__":
    main()
