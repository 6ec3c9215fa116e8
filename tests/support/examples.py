"""Finds the examples in the docs; docs/development.md gives the rules.

As a script, it writes the C and C++ fragments under a folder, for tests/docs/programs to include.
"""

import re
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(
    r"^(?: *<!-- (?:file (?P<file>\S+)|run by (?P<run_by>\S+)) -->\n)?"
    r" *(?P<fence>```+|~~~+)(?P<language>.*)\n(?P<text>(?:.*\n)*?) *(?P=fence)$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Example:
    language: str
    text: str
    file: str | None
    run_by: str | None

    def is_inline(self, *languages):
        return self.language in languages and not (self.file or self.run_by)


def pages():
    """By a name that can be a file's. It is "README" for the main one, and the stem in docs/."""
    paths = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    for folder in ("benchmarks", "examples", "models", "python", "tests"):
        paths += (ROOT / folder).rglob("README.md")
    names = (str(path.relative_to(ROOT).with_suffix("")).removeprefix("docs/") for path in paths)
    return dict(sorted(zip((name.replace("/", "-") for name in names), paths, strict=True)))


def examples_in(page):
    return [
        Example(block["language"], textwrap.dedent(block["text"]), block["file"], block["run_by"])
        for block in BLOCK.finditer(page.read_text())
    ]


def all_examples():
    return [example for page in pages().values() for example in examples_in(page)]


def fragments_of(name):
    """By the path that includes each."""
    found = [
        example.text for example in examples_in(pages()[name]) if example.is_inline("c", "cpp")
    ]
    return {f"{name}/{number}.inc": text for number, text in enumerate(found, 1)}


def write_fragments(folder):
    """Those that have not changed keep their times, so nothing is compiled again for them."""
    for name in pages():
        for include, text in fragments_of(name).items():
            path = folder / include
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists() or path.read_text() != text:
                path.write_text(text)


if __name__ == "__main__":
    write_fragments(Path(sys.argv[1]))
