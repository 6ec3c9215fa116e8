"""Holds the rules on who may include what, and name a back end (see docs/architecture.md)."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each part of core/ may include those before it.
LAYERS = (
    "base",
    "memory",
    "device",
    "tensor",
    "graph",
    "import",
    "op",
    "passes",
    "weights",
    "plan",
    "run",
    "compare",
    "api",
)
FOLDERS = ("include", "core", "allocators", "backends", "ops", "tools", "python", "examples")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)
CUDA = re.compile(r"cuda(\.h|_|Typedefs)|cublas|driver_types")
VENDOR_WORD = re.compile(
    r"\w*(?:cuda|cublas|cudnn|nvidia|tf32|pjrt|stablehlo|libtpu)\w*", re.IGNORECASE
)
# The public headers have these, so the code that reads them must too.
PUBLIC_NAMES = ("TARE_ON_CUDA", "allow_tf32", "cuda_enabled")
NAMES_THE_KINDS = "core/base/device_kinds.h"
# These implement the public functions that count GPUs.
MAY_SINGLE_OUT_GPUS = ("core/base/", "core/device/", "core/api/")
PROTOBUF = re.compile(r"google/protobuf/|.*\.pb\.h$")


def broken_rule(source: str, header: str) -> str | None:
    """Says why `source` may not include `header`. Both are relative to the project's root."""
    home, *inside = source.split("/")
    target, *within = header.split("/")
    if PROTOBUF.match(header) and not source.startswith("core/import/"):
        return "Protobuf stays inside core/import/"
    if home in ("include", "examples") and target in FOLDERS:
        return "the public API and the examples see no internals"
    if home != "core":
        return None
    if (target in FOLDERS and target != "core") or CUDA.match(header):
        return "core/ reaches operators, allocators and CUDA only through registries"
    if target == "core" and LAYERS.index(within[0]) > LAYERS.index(inside[0]):
        return f"core/{inside[0]} lies below core/{within[0]}"
    return None


def back_end_names(source: str, text: str) -> set[str]:
    """The words, in code or comments, by which a file of core/ tells back ends apart."""
    if not source.startswith("core/") or source == NAMES_THE_KINDS:
        return set()
    words = set(VENDOR_WORD.findall(text)).difference(PUBLIC_NAMES)
    if not source.startswith(MAY_SINGLE_OUT_GPUS):
        words.update(re.findall(r"\bgpu_kind\b", text))
    return words


def violations(root: Path) -> Iterator[str]:
    """Gives a message for each include or name under `root` that breaks a rule."""
    for folder in FOLDERS:
        for path in sorted((root / folder).rglob("*")):
            if path.suffix in (".h", ".c", ".cpp", ".cu"):
                source = path.relative_to(root).as_posix()
                text = path.read_text()
                for word in sorted(back_end_names(source, text)):
                    yield f"{source} names {word}: core/ asks a back end for its traits"
                for header in INCLUDE.findall(text):
                    if rule := broken_rule(source, header):
                        yield f"{source} includes {header}: {rule}"


if __name__ == "__main__":
    project = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[2]
    sys.exit("\n".join(violations(project)) or None)
