# SPDX-License-Identifier: GPL-2.0
"""Each cached lint can fail, and a remembered pass hides no later fault."""

import shutil

import pytest

from harness import ROOT

SETTINGS = ("Makefile", ".clang-format", ".clang-tidy", ".stylelintrc.json",
            "eslint.config.cjs", "mypy.ini")


@pytest.fixture
def lint(host, tmp_path):
    """Writes files into a checkout with no source, and lints the first."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in SETTINGS:
        shutil.copy(ROOT / name, tmp_path)

    def run(check, files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return host.run(["scripts/lint", "--only", check, next(iter(files))],
                        cwd=tmp_path)
    return run


C_FILE = '#include "a.h"\n\nint f(void)\n{\n\treturn 1 / DIVISOR;\n}\n'
HEADER = "int f(void);\n#define DIVISOR {}\n"


@pytest.mark.parametrize("check, good, change, complaint", [
    ("eslint", {"tools/a.js": "document.title = 1;\n"},
     {"tools/a.js": "document.title = misspelt;\n"}, "no-undef"),
    ("stylelint", {"tools/a.css": "a { color: red; }\n"},
     {"tools/a.css": "a { colour: red; }\n"}, "property-no-unknown"),
    ("clang-format", {"tools/a.c": "int a;\n"},
     {"tools/a.c": "int  a;\n"}, "run clang-format"),
    ("shellcheck", {"a.sh": '#!/bin/sh\nls "$1"\n'},
     {"a.sh": "#!/bin/sh\nls $1\n"}, "SC2086"),
    ("flake8", {"a.py": "a = 1\n"}, {"a.py": "a = b\n"}, "F821"),
    ("layering", {"tools/cmd/a.c": '#include "session/session.h"\n'},
     {"tools/cmd/a.c": '#include "perf/rings.h"\n'}, "may not include"),
    # In the rest, the file that is checked stays as it was.
    ("clang-format", {"tools/a.c": C_FILE},
     {".clang-format": "UseTab: Never\n"}, "run clang-format"),
    ("clang-tidy", {"tools/a.c": C_FILE, "tools/a.h": HEADER.format(1)},
     {"tools/a.h": HEADER.format(0)}, "ivision by zero"),
    ("layering", {"tools/base/a.h": "struct a {\n"},
     {"tools/model/b.h": "enum a {\n"}, "defines the tag a"),
    ("layering", {"tools/base/a.c": "int a(void)\n{\nb();"},
     {"tools/base/b.c": "int b(void)\n{\na();"}, "in a circle"),
    ("mypy", {"scripts/a.py": "import b\nprint(b.x + 1)\n",
              "scripts/b.py": "x = 1\n"},
     {"scripts/b.py": "x = ''\n"}, "[operator]"),
])
def test_a_fault_after_a_pass_is_found(lint, check, good, change, complaint):
    done = lint(check, good)
    assert (done.returncode, done.stdout) == (0, f"{check}: ok\n")
    # Twice, since a failure must not be remembered as a pass.
    for _ in range(2):
        done = lint(check, good | change)
        assert done.returncode == 1 and complaint in done.stdout
