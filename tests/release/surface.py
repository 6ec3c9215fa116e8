"""Lists what a build offers to Python and to the shell, one fact a line.

As a script, it takes a release's build folder and the folder that pins it, and writes the lists.
"""

import dataclasses
import importlib
import inspect
import json
import re
import shutil
import sys
import tempfile
import types
import typing
from pathlib import Path

import onnx

from support.command import Command

RELEASE = Path(__file__).with_name("0.1.0")
MODULES = ("tare", "tare.backend", "tare.ray", "tare.testing")
DETECTOR = "--boxes boxes --scores scores --labels labels --masks masks"
INPUT = "case/test_data_set_0/input_0.pb"
# With their statuses. Between them, they print every key that the CPU can give.
REPORTS = {
    f"run case {INPUT} -o outputs --memory-limit 64MiB": 0,
    f"run case {INPUT} {INPUT} --each": 0,
    "info unheard.onnx": 0,
    f"bench case {INPUT} --runs 1 --profile": 0,
    f"plan case {INPUT}": 0,
    "plan case --max-batch --memory-limit 1MiB": 0,
    f"verify case {DETECTOR}": 0,
    f"verify altered {DETECTOR}": 1,
    f"record case {INPUT} -o recorded": 0,
    f"diff case altered {INPUT} {DETECTOR}": 1,
    "allocators": 0,
    "devices": 0,
}


def pinned(name):
    return (RELEASE / name).read_text().splitlines()


def signature_of(function):
    """As it would be written without annotations, and with `**options` spelled out."""
    words = []
    for parameter in inspect.signature(function).parameters.values():
        is_options = typing.get_origin(parameter.annotation) is typing.Unpack
        if (is_options or parameter.kind == parameter.KEYWORD_ONLY) and "*" not in words:
            words.append("*")
        if is_options:
            words += [
                f"{key}=..." for key in typing.get_args(parameter.annotation)[0].__annotations__
            ]
        else:
            words.append(str(parameter.replace(annotation=parameter.empty)))
    return f"({', '.join(words)})"


def class_facts(name, kind):
    yield name
    for base in kind.__mro__[1:-1]:
        if base.__module__ != "typing":
            yield f"{name} < {base.__module__}.{base.__name__}"
    if dataclasses.is_dataclass(kind) or issubclass(kind, tuple):
        yield name + signature_of(kind)
        yield from (f"{name}.{field}" for field in kind.__annotations__)
        return
    for member in vars(kind):
        is_public = not member.startswith("_") or member in ("__init__", "__call__")
        if is_public and isinstance(getattr(kind, member), property):
            yield f"{name}.{member}"
        elif is_public and getattr(kind, member).__module__.startswith("tare"):
            yield f"{name}.{member}{signature_of(getattr(kind, member))}"
            assigned = re.findall(
                r"\bself\.([a-z]\w*)[^=(\n]* = ", inspect.getsource(getattr(kind, member))
            )
            yield from (f"{name}.{attribute}" for attribute in assigned)


def python_facts():
    """Needs a process of its own, where an empty module can stand in for Ray."""
    sys.modules["ray"] = types.ModuleType("ray")
    for module in map(importlib.import_module, MODULES):
        for key in module.__all__:
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            yield from (
                class_facts(name, value) if inspect.isclass(value) else [name + signature_of(value)]
            )
        if hasattr(module, "__version__"):
            yield f"{module.__name__}.__version__"


def help_facts(tare, *command):
    """Each spelling of each flag, and the positional arguments in their order."""
    text = tare.succeeds(*command, "--help")
    sections = dict(re.findall(r"^(\w+):\n((?: .*\n)+)", text, re.MULTILINE))

    def entries(section):
        return re.findall(
            r"^  (\S+)( (?!Excludes|Needs)[A-Z\[])?", sections.get(section, ""), re.MULTILINE
        )

    prefix = " ".join(["tare", *command])
    for position, (name, _) in enumerate(entries("Positionals"), 1):
        yield f"{prefix} {name} as argument {position}"
    for spellings, value in entries("Options"):
        for spelling in re.sub(r"{\w+}", "", spellings).split(","):
            yield f"{prefix} {spelling}" + (" VALUE" if value else "")
    for name, _ in entries("Subcommands"):
        yield from help_facts(tare, name)


def key_facts(path, value):
    """A null shows that a key is there, and says nothing of its type."""
    yield path
    if isinstance(value, dict):
        for key, item in value.items():
            yield from key_facts(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from key_facts(f"{path}[]", item)
    elif value is not None:
        kind = {bool: "boolean", str: "string"}.get(type(value), "number")
        yield f"{path}: {kind}"


def lay_out_files(folder):
    """The recorded case, one whose model has changed since, and a model that nothing can run."""
    for name in ("case", "altered"):
        shutil.copytree(RELEASE / "case", folder / name)
    model = onnx.load(folder / "case" / "model.onnx")
    [node] = [node for node in model.graph.node if node.op_type == "Sigmoid"]
    node.op_type = "Softplus"
    onnx.save(model, folder / "altered" / "model.onnx")
    node.op_type = "Unheard"
    onnx.save(model, folder / "unheard.onnx")


def report_facts(tare):
    lay_out_files(tare.folder)
    for line, status in REPORTS.items():
        result = tare(*line.split(), "--json")
        assert result.returncode == status, f"tare {line}: {result.stderr}"
        yield from key_facts(line.split()[0], json.loads(result.stdout))


def write_lists(build, folder):
    sys.path.insert(0, str(build / "package"))
    with tempfile.TemporaryDirectory() as scratch:
        tare = Command(build / "bin" / "tare", Path(scratch))
        lists = {"python": python_facts(), "flags": help_facts(tare), "keys": report_facts(tare)}
        for name, facts in lists.items():
            (folder / f"{name}.txt").write_text("".join(f"{fact}\n" for fact in sorted(set(facts))))


if __name__ == "__main__":
    write_lists(*(Path(word).resolve() for word in sys.argv[1:]))
