"""clang-tidy skips the system's headers, and must still see a fault anywhere in the project's."""

import json
import shutil
import sys

import pytest

from support.command import ROOT
from support.programs import attempt

FILES = {
    "part/plain.cpp": "#include <string>\nstd::string BadName();\n",
    "part/joined.cpp": '#include "part/moves.h"\nauto twice() { return repeat(std::string()); }\n',
    "part/moves.h": """
        #include <string>
        template <typename Text>
        Text repeat(Text text) {
          Text first = std::move(text);
          return first + text;
        }""",
    "part/in_c.c": "int same(int value) { return value - value; }\n",
}


@pytest.mark.usefixtures("unsanitized")
@pytest.mark.skipif(not shutil.which("clang-tidy-22"), reason="`make lint` installs clang-tidy")
def test_a_fault_is_found_in_a_source_in_a_template_and_in_c(tmp_path):
    files = FILES | {"Unity/part.cxx": f'#include "{tmp_path}/part/joined.cpp"\n'}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    compilers = {
        "part/plain.cpp": "c++ -O3 -fPIC -std=c++20",
        "Unity/part.cxx": "c++ -O0 -fPIE -std=c++20",
        "part/in_c.c": "cc -std=c99",
    }
    commands = [
        {"file": str(tmp_path / name), "command": f"{compiler} -I{tmp_path} -o unit.o -c {name}"}
        for name, compiler in compilers.items()
    ]
    (tmp_path / "compile_commands.json").write_text(json.dumps(commands))

    script = ROOT / "tools" / "scripts" / "tidy.py"
    result = attempt(sys.executable, script, tmp_path, *tmp_path.glob("part/*.c*"))
    assert result.returncode == 1
    findings = [line for line in result.stdout.splitlines() if " error: " in line]
    assert {(line.split(":")[0], line.rpartition("[")[2].split(",")[0]) for line in findings} == {
        (f"{tmp_path}/part/plain.cpp", "readability-identifier-naming"),
        (f"{tmp_path}/part/moves.h", "bugprone-use-after-move"),
        (f"{tmp_path}/part/in_c.c", "misc-redundant-expression"),
    }
