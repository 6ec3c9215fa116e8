"""Runs clang-tidy on the given sources, in the units that the build compiles them in.

Nearly all of its time goes on the standard headers, once for each unit.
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

CONFIG = Path(__file__).parents[2] / ".clang-tidy"
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


class Unit(NamedTuple):
    """A file that the build gives to the compiler."""

    file: Path
    flags: tuple[str, ...]


def units_by_source(build: Path) -> dict[Path, Unit]:
    """That of a .cu file is the simulated build's, which is plain C++."""
    units: dict[Path, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if "nvcc" not in entry["command"]:
            words = shlex.split(entry["command"])[1:]
            unit = Unit(Path(entry["file"]), tuple(words[: words.index("-o")]))
            is_joined = unit.file.parent.name == "Unity"
            for source in INCLUDE.findall(unit.file.read_text()) if is_joined else [unit.file]:
                units.setdefault(Path(source).resolve(), unit)
    return units


def check(unit: Unit, sources: list[Path]) -> bool:
    """Prints the findings in some of a unit's sources, and says whether there were none."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.writelines(f'#include "{source}"\n' for source in sources)
        joined.flush()
        # Given by itself, a .cu file would be read as CUDA.
        target = str(unit.file) if sources == [unit.file.resolve()] else joined.name
        command = ["clang-tidy-19", "--quiet", f"--config-file={CONFIG}", target, "--"]
        # The build checks for shadowing, by GCC's rules.
        command += [*unit.flags, "-Wno-shadow"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> None:
    """Takes the build folder, and then the sources."""
    units = units_by_source(Path(sys.argv[1]))
    groups: dict[Unit, list[Path]] = defaultdict(list)
    for source in (Path(name).resolve() for name in sys.argv[2:]):
        if source not in units:
            sys.exit(f"error: the build does not compile {source}")
        groups[units[source]].append(source)
    largest_first = sorted(groups.items(), key=lambda group: -len(group[1]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda group: check(*group), largest_first))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
