"""The Python package keeps the release's names, and takes every call that the release took."""

import sys

import pytest

from release.surface import pinned
from support.command import ROOT
from support.programs import output_of


def takes_every_call(new, old):
    """Both are parameter lists, as in "path, *, device='cpu')"."""
    new, old = ([word for word in text[:-1].split(", ") if word] for text in (new, old))
    positional = old[: old.index("*")] if "*" in old else old
    positional = [word for word in positional if not word.startswith("**")]
    names = [word.partition("=")[0] for word in new]
    return (
        names[: len(positional)] == [word.partition("=")[0] for word in positional]
        and all(word in (new if "=" in word else names) for word in old if word != "*")
        and all(word in old for word in new if "=" not in word and not word.startswith("*"))
    )


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        ("a, b=1, *, c=2)", True),
        ("a=0, b=1, d=3, c=2, *, e=4)", True),
        ("z, b=1, *, c=2)", False),
        ("a, d=3, b=1, *, c=2)", False),
        ("a, *, b=1, c=2)", False),
        ("a, b=5, *, c=2)", False),
        ("a, b=1)", False),
        ("a, b=1, *, c=2, d)", False),
    ],
)
def test_a_signature_may_only_gain_defaults(new, fits):
    assert takes_every_call(new, "a, b=1, *, c=2)") == fits


@pytest.mark.usefixtures("unsanitized")
def test_names_and_signatures_are_kept(build):
    script = "from release.surface import python_facts; print(*python_facts(), sep='\\n')"
    paths = {"PYTHONPATH": f"{build / 'package'}:{ROOT / 'tests'}"}
    facts = set(output_of(sys.executable, "-c", script, env=paths).splitlines())
    signatures = dict(fact.split("(", 1) for fact in facts if "(" in fact)

    def is_kept(fact):
        name, is_function, parameters = fact.partition("(")
        if is_function and name in signatures:
            return takes_every_call(signatures[name], parameters)
        return fact in facts

    assert [fact for fact in pinned("python.txt") if not is_kept(fact)] == []
