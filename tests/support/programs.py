"""Runs programs, shell lines and Python code in processes of their own."""

import inspect
import os
import subprocess
import textwrap

from support.command import ROOT


def attempt(*command, cwd=None, env=None, timeout=600):
    """`env` adds to the environment. Standard error is merged into `stdout`."""
    return subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=timeout,
        check=False,
    )


def output_of(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, f"{command} ended with {result.returncode}:\n{result.stdout}"
    return result.stdout


def shell(lines, **options):
    return output_of("bash", "-euo", "pipefail", "-c", lines, **options)


def make_in(build):
    """Shell lines after which `make` works on this build from anywhere, and takes it as made."""
    return f"make() {{ command make -C '{ROOT}' BUILD='{build}' -o all -o command \"$@\"; }}\n"


def body_of(function):
    """The source of a function with no parameters, as a script."""
    return textwrap.dedent(inspect.getsource(function).split("():\n", 1)[1])
