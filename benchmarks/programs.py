"""Two published packages, unchanged, on ONNX Runtime and after `tare.onnxruntime.install()`.

Each figure is the least of several processes, which take turns. `tools/scripts/setup programs`
installs the packages into build/programs.
"""

import argparse
import io
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).parents[1]
RUNTIMES = ("onnxruntime", "tare")
LINES = (
    "Invoice 2041 of 17 March",
    "Twelve boxes of pencils",
    "Paper, 500 sheets",
    "Delivery to the third floor",
    "Total 184.50",
    "Thank you for your order",
    "Pay within 30 days",
)
FILES = ("README.md", "pyproject.toml", "Makefile", "examples/run_model.c", "benchmarks/peer.py")

# Each gives what it found, with its confidence.
Program = Callable[[], list[tuple[str, float]]]


def rapidocr() -> Program:
    """Reads a page of seven lines, with three models."""
    from rapidocr_onnxruntime import RapidOCR  # noqa: PLC0415

    page = Image.new("RGB", (800, 480), "white")
    for row, line in enumerate(LINES):
        ImageDraw.Draw(page).text((30, 25 + 62 * row), line, "black", ImageFont.load_default(36))
    reader = RapidOCR()
    return lambda: [(f"{text} at {box}", score) for box, text, score in reader(np.array(page))[0]]


def magika() -> Program:
    """Tells the kinds of some files, one by one and then as a batch."""
    from magika import Magika  # noqa: PLC0415

    picture = io.BytesIO()
    Image.linear_gradient("L").save(picture, "PNG")
    paths = [ROOT / name for name in FILES]
    judge = Magika()

    def identify() -> list[tuple[str, float]]:
        results = [judge.identify_bytes(picture.getvalue()), *map(judge.identify_path, paths)]
        results += judge.identify_paths(paths * 2)
        return [(str(result.output.label), result.score) for result in results]

    return identify


PROGRAMS = {"rapidocr": rapidocr, "magika": magika}


def measure(program: str, runtime: str, runs: int) -> dict[str, Any]:
    """The start takes in the imports and the loading of the models."""
    sys.path.insert(0, str(ROOT / "build" / "programs"))
    marks = [time.perf_counter()]
    if runtime == "tare":
        import tare.onnxruntime  # noqa: PLC0415

        tare.onnxruntime.install()
    run = PROGRAMS[program]()
    marks.append(time.perf_counter())
    for _ in range(1 + runs):
        answers = run()
        marks.append(time.perf_counter())
    start, first, *warm = 1000 * np.diff(marks)
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return {
        "answers": answers,
        "maps_onnxruntime": "onnxruntime_pybind11" in Path("/proc/self/maps").read_text(),
        "figures": {
            "start, ms": start,
            "first run, ms": first,
            "warm run, ms": min(warm, default=first),
            "peak memory, MiB": int(peak_kib) / 1024,
        },
    }


def compare(program: str, rounds: int, runs: int) -> None:
    """Prints the rows of a table."""
    results: dict[str, list[dict[str, Any]]] = {runtime: [] for runtime in RUNTIMES}
    for runtime in RUNTIMES * rounds:
        words = [sys.executable, __file__, program, f"--on={runtime}", f"--runs={runs}"]
        results[runtime].append(json.loads(subprocess.check_output(words)))
    for figure in results["tare"][0]["figures"]:
        peer, ours = (min(r["figures"][figure] for r in results[name]) for name in RUNTIMES)
        print(f"| {program} | {figure} | {peer:.0f} | {ours:.0f} | {peer / ours:.2f} |")


def main() -> None:
    """With --on, prints one process's answers and figures as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", choices=PROGRAMS)
    parser.add_argument("--on", choices=RUNTIMES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    if options.on:
        print(json.dumps(measure(options.program, options.on, options.runs)))
        return
    print("| Program | Figure | ONNX Runtime | tare | Ratio |\n| --- | --- | --- | --- | --- |")
    for program in [options.program] if options.program else PROGRAMS:
        compare(program, options.rounds, options.runs)


if __name__ == "__main__":
    main()
