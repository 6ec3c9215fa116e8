"""Starts the `tare` command, which lies inside the package beside its libraries."""

import os
import sys
from pathlib import Path
from typing import NoReturn

PROGRAM = Path(__file__).parent / "bin" / "tare"


def main() -> NoReturn:
    """Replaces the interpreter, so that signals and the exit status are the command's own."""
    os.execv(PROGRAM, ["tare", *sys.argv[1:]])
