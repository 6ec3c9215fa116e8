"""Runs clang-tidy on the given sources, several to a translation unit.

Nearly all of its time goes on the standard headers, once for each unit. So files with the same
flags are included in one, and any whose private names clash with another's are left for the next.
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

MOST_IN_A_UNIT = 20
CONFIG = Path(__file__).parents[2] / ".clang-tidy"
# One cheap check, since clang-tidy refuses to run with none.
ONLY_COMPILE = ("--checks=-*,misc-unused-alias-decls", "--extra-arg=-ferror-limit=0")
COMPILE_ERROR = re.compile(r"^(.+?):\d+:\d+: error: .*\[clang-diagnostic-error", re.MULTILINE)
Flags = tuple[str, ...]


def flags_by_source(build: Path) -> dict[Path, Flags]:
    """Those of a .cu file are the simulated build's, which is plain C++."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if "nvcc" not in entry["command"]:
            words = shlex.split(entry["command"])[1:]
            flags[Path(entry["file"]).resolve()] = tuple(words[: words.index("-o")])
    return flags


def tidy(sources: list[Path], flags: Flags, *options: str) -> subprocess.CompletedProcess[str]:
    """Runs it once, on all of the sources together."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{source}"\n' for source in sources)
        unit.flush()
        target = unit.name if len(sources) > 1 else str(sources[0])
        command = ["clang-tidy-19", "--quiet", f"--config-file={CONFIG}", *options, target, "--"]
        # One file's names would shadow another's. The build checks each file for that.
        command += [*flags, "-Wno-shadow"]
        return subprocess.run(command, capture_output=True, text=True, check=False)


def check(sources: list[Path], flags: Flags) -> bool:
    """Prints the findings, and says whether there were none."""
    later: list[Path] = []
    while len(sources) > 1:
        errors = COMPILE_ERROR.findall(tidy(sources, flags, *ONLY_COMPILE).stdout)
        if not errors:
            break
        clashing = [source for source in sources[1:] if str(source) in errors]
        clashing = clashing or sources[len(sources) // 2 :]
        sources = [source for source in sources if source not in clashing]
        later += clashing
    result = tidy(sources, flags)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return (check(later, flags) if later else True) and result.returncode == 0


def main() -> None:
    """Takes the build folder, and then the sources."""
    flags = flags_by_source(Path(sys.argv[1]))
    groups: dict[tuple[Flags, Path | None], list[Path]] = defaultdict(list)
    for source in (Path(name).resolve() for name in sys.argv[2:]):
        if source not in flags:
            sys.exit(f"error: the build does not compile {source}")
        # Highway includes such a file again for each instruction set.
        stands_alone = source.suffix == ".c" or "foreach_target" in source.read_text()
        groups[flags[source], source if stands_alone else None].append(source)
    units = [
        (sources[first : first + MOST_IN_A_UNIT], key[0])
        for key, sources in groups.items()
        for first in range(0, len(sources), MOST_IN_A_UNIT)
    ]
    units.sort(key=lambda unit: -len(unit[0]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: check(*unit), units))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
