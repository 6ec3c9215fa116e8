"""Measures time against budget with --fit, beside the same model's run with no limit.

Each round runs every budget once, in a fresh process, and the figures are the best over the rounds.
"""

import argparse
import math
import sys
from dataclasses import dataclass
from pathlib import Path

from compare import EXPORTED, HERE, WORKLOADS, Workload, run_for_json

MEBIBYTE = 1 << 20
# Each model with the budget in MiB that it is meant to run in.
MODELS = {
    "ResNet-50": (WORKLOADS["resnet50"], 24),
    "BERT-base": (WORKLOADS["bert_base"], 32),
    "Mask R-CNN": (WORKLOADS["mask_rcnn"], 224),
    "Upscaler": (Workload(EXPORTED / "upscaler", 15), 20),
    "Whisper-tiny": (Workload(EXPORTED / "whisper_tiny", 4), 32),
}
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#7b2d8e", "#e69f00")
LEFT, TOP, WIDTH, HEIGHT = 60, 20, 660, 300
MOST_OCTAVES, SLOWEST = 10, 3


@dataclass
class Point:
    """One budget. The time is over that with no limit."""

    budget: int
    time: float
    resident: float


def measure(tare: Path, workload: Workload, target: int, rounds: int) -> list[Point]:
    """From the least budget up to the one that the model takes with no limit."""
    arguments = [*workload.arguments(), "--threads=2", "--json"]
    plan, _ = run_for_json([str(tare), "plan", *arguments[:-3], *arguments[-2:]])
    if plan is None:
        sys.exit(f"tare cannot plan {workload.model}")
    least, most = (math.ceil(plan[key] / MEBIBYTE) for key in ("least_fit_bytes", "total_bytes"))
    budgets = sorted({target, *(round(least * (most / least) ** (step / 5)) for step in range(6))})
    times = dict.fromkeys([0, *budgets], math.inf)
    residents = dict.fromkeys(times, 0.0)
    for budget in [*times] * rounds:
        flags = ["--fit", f"--memory-limit={budget}MiB"] if budget else []
        figures, kibibytes = run_for_json([str(tare), "bench", *arguments, *flags])
        if figures is None:
            sys.exit(f"tare failed on {workload.model} in {budget} MiB")
        times[budget] = min(times[budget], figures["median_ms"])
        residents[budget] = max(residents[budget], kibibytes / 1024)
    return [Point(budget, times[budget] / times[0], residents[budget]) for budget in budgets]


def place(budget: float, time: float) -> tuple[float, float]:
    """Where a point lies in the picture."""
    return LEFT + WIDTH * math.log2(budget) / MOST_OCTAVES, TOP + HEIGHT * (1 - time / SLOWEST)


def label(x: float, y: float, words: str, anchor: str, colour: str = "#222") -> str:
    """A line of text."""
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def as_svg(curves: dict[str, list[Point]]) -> str:
    """A line for each model. What is slower than the top of the picture runs off it."""
    parts = []
    for time in range(SLOWEST + 1):
        x, y = place(1, time)
        parts += [f'<path d="M{x} {y:.0f}h{WIDTH}" stroke="#ccc"/>']
        parts += [label(x - 8, y + 4, f"{time}&#215;", "end")]
    for octave in range(MOST_OCTAVES + 1):
        parts += [label(place(1 << octave, 0)[0], TOP + HEIGHT + 18, str(1 << octave), "middle")]
    parts += [label(LEFT + WIDTH / 2, TOP + HEIGHT + 40, "budget, MiB", "middle")]
    for index, ((name, points), colour) in enumerate(zip(curves.items(), COLOURS, strict=False)):
        places = [place(point.budget, point.time) for point in points]
        line = " ".join(f"{x:.0f},{y:.0f}" for x, y in places)
        parts += [f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>']
        parts += [f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" fill="{colour}"/>' for x, y in places]
        parts += [label(LEFT + 10 + 130 * index, TOP + HEIGHT - 12, name, "start", colour)]
    opening = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 370" font-family="sans-serif" '
        'font-size="13"><rect width="760" height="370" fill="white"/>'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tare", type=Path, default=HERE.parent / "build" / "bin" / "tare")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--svg", type=Path, help="draw the curves there")
    options = parser.parse_args()
    print("| model | budget, MiB | time / that with no limit | resident - budget, MiB |")
    print("| --- |" + " ---: |" * 3)
    curves = {}
    for name, (workload, target) in MODELS.items():
        curves[name] = measure(options.tare, workload, target, options.rounds)
        for point in curves[name]:
            beyond = point.resident - point.budget
            print(f"| {name} | {point.budget} | {point.time:.2f} | {beyond:.0f} |", flush=True)
    if options.svg:
        options.svg.write_text(as_svg(curves))


if __name__ == "__main__":
    main()
