"""Runs clang-tidy on the given sources, in the units that the build compiles them in.

Most of its time goes on parsing, so the common system headers are parsed once for all units.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / ".clang-tidy"
COMMON_HEADERS = ROOT / "cmake" / "common_headers.h"
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
# These say how to make code, and a precompiled header fits only one choice of them.
CODE_FLAGS = re.compile(r" (-Xclang |-O|-f|-pthread)\S*")


class Unit(NamedTuple):
    """A file that the build gives to the compiler."""

    file: Path
    flags: tuple[str, ...]


def units_by_source(build: Path) -> dict[Path, Unit]:
    """That of a .cu file is the simulated build's, which is plain C++."""
    units: dict[Path, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if "nvcc" not in entry["command"]:
            words = shlex.split(CODE_FLAGS.sub("", entry["command"]))[1:]
            unit = Unit(Path(entry["file"]), tuple(words[: words.index("-o")]))
            is_joined = unit.file.parent.name == "Unity"
            for source in INCLUDE.findall(unit.file.read_text()) if is_joined else [unit.file]:
                units.setdefault(Path(source).resolve(), unit)
    return units


def precompile(header: Path, result: Path) -> None:
    """Parses a header, and instantiates the templates that it uses."""
    flags = ["-std=c++20", "-fpch-instantiate-templates", "-x", "c++-header"]
    subprocess.run(["clang++-22", *flags, header, "-o", result], check=True)


def check(unit: Unit, sources: list[Path], precompiled: Path) -> bool:
    """Prints the findings in some of a unit's sources, and says whether there were none."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.writelines(f'#include "{source}"\n' for source in sources)
        joined.flush()
        # Given by itself, a .cu file would be read as CUDA.
        target = str(unit.file) if sources == [unit.file.resolve()] else joined.name
        command = ["clang-tidy-22", "--quiet", f"--config-file={CONFIG}", target, "--"]
        # The build checks for shadowing, by GCC's rules.
        command += [*unit.flags, "-Wno-shadow"]
        if unit.file.suffix != ".c":
            command += ["-include-pch", str(precompiled)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> None:
    """Takes the build folder, and then the sources."""
    build = Path(sys.argv[1])
    units = units_by_source(build)
    groups: dict[Unit, list[Path]] = defaultdict(list)
    for source in (Path(name).resolve() for name in sys.argv[2:]):
        if source not in units:
            sys.exit(f"error: the build does not compile {source}")
        groups[units[source]].append(source)
    largest_first = sorted(groups, key=lambda unit: -len(groups[unit]))
    precompiled = build / "tidy.pch"
    precompile(COMMON_HEADERS, precompiled)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: check(unit, groups[unit], precompiled), largest_first))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
