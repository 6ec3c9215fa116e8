"""Holds `tare plan` to what runs of the models in models/exported/ really take.

For a GPU, pass --device cuda. The resident size is then left out, being mostly CUDA's libraries.
"""

import argparse
import sys
from pathlib import Path

from compare import HERE, WORKLOADS, run_for_json

MEBIBYTE = 1 << 20


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tare", type=Path, default=HERE.parent / "build" / "bin" / "tare")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    print("| model | planned, MiB | peak / planned | arena, MiB | arena / lower bound ", end="")
    print("| resident - planned, MiB | allocations in a warm run |")
    print("| --- |" + " ---: |" * 6)
    for name in ("resnet50", "resnet50_batch8", "mobilenet_v2", "bert_base"):
        arguments = [*WORKLOADS[name].arguments()[:-1], "--threads=2", "--device", options.device]
        plan, _ = run_for_json([str(options.tare), "plan", "--json", *arguments])
        run, resident = run_for_json([str(options.tare), "bench", "--json", *arguments, "--runs=2"])
        if plan is None or run is None:
            sys.exit(f"tare failed on {name}")
        total = plan["total_bytes"]
        cells = [
            name,
            f"{total / MEBIBYTE:.1f}",
            f"{run['memory']['peak_bytes'] / total:.3f}",
            f"{plan['arena_bytes'] / MEBIBYTE:.1f}",
            f"{plan['arena_bytes'] / plan['lower_bound_bytes']:.3f}",
            f"{(resident * 1024 - total) / MEBIBYTE:.0f}" if options.device == "cpu" else "",
            f"{run['system_allocations_per_run']:g}",
        ]
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
