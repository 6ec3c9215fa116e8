"""Measures tare beside its peers on the models in models/exported/.

Each round starts a fresh process for each runtime in turn, so that a noisy spell on the machine
meets all of them. The figures are the best over the rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
EXPORTED = HERE.parent / "models" / "exported"
# `tools/scripts/setup peers` puts it there, beside the version that the tests pin.
NEWEST_ONNXRUNTIME = HERE.parent / "build" / "newest_onnxruntime"
PEERS = ("onnxruntime", "onnxruntime-newest", "openvino")
Figures = dict[str, float]


@dataclass(frozen=True)
class Workload:
    """A model on its first recorded inputs or, if `shapes` is given, on seeded ones."""

    model: Path
    runs: int
    shapes: dict[str, str] = field(default_factory=dict)

    def arguments(self) -> list[str]:
        """In the form that both `tare bench` and peer.py take."""
        recorded = sorted((self.model / "test_data_set_0").glob("input_*.pb"))
        seeded = [f"--shape={name}={shape}" for name, shape in self.shapes.items()]
        inputs = seeded or [str(path) for path in recorded]
        return [str(self.model / "model.onnx"), *inputs, f"--runs={self.runs}"]


WORKLOADS = {
    "mask_rcnn": Workload(EXPORTED / "mask_rcnn", 2),
    "resnet50": Workload(EXPORTED / "resnet50", 40),
    "resnet50_batch8": Workload(EXPORTED / "resnet50", 8, {"image": "8x3x224x224"}),
    "resnet50_tenfold": Workload(EXPORTED / "resnet50", 8, {"image": "1x3x704x704"}),
    "mobilenet_v2": Workload(EXPORTED / "mobilenet_v2", 200),
    "bert_base": Workload(EXPORTED / "bert_base", 15),
    "minilm": Workload(EXPORTED / "minilm", 100),
    "shapes": Workload(HERE.parent / "models" / "shapes", 100),
    "densenet": Workload(EXPORTED / "densenet", 30),
    "mobilenet_v3": Workload(EXPORTED / "mobilenet_v3", 200),
    "efficientnet": Workload(EXPORTED / "efficientnet", 100),
    "shufflenet": Workload(EXPORTED / "shufflenet", 200),
    "resnext": Workload(EXPORTED / "resnext", 25),
    "convnext": Workload(EXPORTED / "convnext", 20),
    "swin": Workload(EXPORTED / "swin", 20),
    "segformer": Workload(EXPORTED / "segformer", 10),
    "deeplabv3": Workload(EXPORTED / "deeplabv3", 5),
    "denoiser": Workload(EXPORTED / "denoiser", 30),
    "upscaler": Workload(EXPORTED / "upscaler", 15),
    "long_encoder": Workload(EXPORTED / "long_encoder", 15),
    "lstm": Workload(EXPORTED / "lstm", 100),
    "gru": Workload(EXPORTED / "gru", 100),
    "wav2vec2": Workload(EXPORTED / "wav2vec2", 8),
    "whisper_tiny": Workload(EXPORTED / "whisper_tiny", 4),
}


def run_for_json(command: list[str]) -> tuple[Any, int]:
    """Gives a command's JSON, or None if it failed, and its peak resident KiB."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        text = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    return json.loads(text) if status == 0 else None, usage.ru_maxrss


def measure(command: list[str]) -> Figures | None:
    """Runs a command that prints its figures as JSON. None means that it failed."""
    report, resident = run_for_json(command)
    if report is None:
        return None
    return {
        "run, ms": report["min_ms"],
        "file to first answer, ms": report["load_ms"] + report["first_run_ms"],
        # A peer is not charged for its interpreter or its libraries; tare is for its process.
        "peak resident, MiB": (resident - report.get("baseline_kib", 0)) / 1024,
    }


def command_for(peer: str, package: Path | None = None) -> list[str]:
    """Without the workload's arguments."""
    runtime, _, is_newest = peer.partition("-")
    if is_newest and not NEWEST_ONNXRUNTIME.exists():
        sys.exit("the newest ONNX Runtime is missing; run `tools/scripts/setup peers`")
    package = NEWEST_ONNXRUNTIME if is_newest else package
    path = [f"PYTHONPATH={package}"] if package else []
    return ["env", "ORT_DISABLE_TELEMETRY=1", *path, sys.executable, str(HERE / "peer.py"), runtime]


def compare(workload: Workload, options: argparse.Namespace) -> dict[str, Figures]:
    """Gives the best figures of each runtime that can run the workload."""
    commands = {"tare": [str(options.tare), "bench", "--json"]}
    if options.from_python:
        commands["tare"] = command_for("tare", options.tare.parents[1] / "package")
    commands |= {peer: command_for(peer) for peer in options.peers}
    best: dict[str, Figures] = {}
    for _ in range(options.rounds):
        for runtime, command in list(commands.items()):
            figures = measure([*command, *workload.arguments(), f"--threads={options.threads}"])
            if figures is None and runtime == "tare":
                sys.exit(f"tare failed on {workload.model}")
            elif figures is None:
                del commands[runtime]
            else:
                earlier = best.get(runtime, figures)
                best[runtime] = {key: min(value, earlier[key]) for key, value in figures.items()}
    return best


def print_table(measure: str, results: dict[str, dict[str, Figures]], peers: list[str]) -> None:
    """Prints Markdown. A peer's figure is a ratio, and above 1 is in tare's favour."""
    print(f"\n| {measure} | tare | " + " | ".join(peers) + " | the best of them |")
    print("| --- |" + " ---: |" * (len(peers) + 2))
    least = []
    for name, figures in results.items():
        ours = figures["tare"][measure]
        ratios = {peer: figures[peer][measure] / ours for peer in peers if peer in figures}
        cells = [f"{ratios[peer]:.2f}" if peer in ratios else "fails" for peer in peers]
        least += [min(ratios.values())] if ratios else []
        best = f"{least[-1]:.2f}" if ratios else ""
        print(f"| {name} | {ours:.1f} | " + " | ".join([*cells, best]) + " |")
    if least:
        print(f"\nThe last column's geometric mean is {statistics.geometric_mean(least):.2f}.")


def main(workloads: dict[str, Workload], peers: Sequence[str]) -> None:
    """Prints one table for each measure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(workloads)}")
    parser.add_argument("--tare", type=Path, default=HERE.parent / "build" / "bin" / "tare")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(peers))
    parser.add_argument("--from-python", action="store_true", help="measure tare as its peers are")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in workloads]:
        parser.error(f"no workload is called {unknown[0]}; choose from {', '.join(workloads)}")

    results = {}
    for name in options.names or workloads:
        print(f"measuring {name}", file=sys.stderr)
        results[name] = compare(workloads[name], options)
    for key in next(iter(results.values()))["tare"]:
        print_table(key, results, options.peers)


if __name__ == "__main__":
    main(WORKLOADS, PEERS)
