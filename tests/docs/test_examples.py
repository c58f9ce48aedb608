"""Runs the `python` and `sh` blocks of the README and of each page in docs/.

A page's blocks run in order, in a scratch folder where `crywolf demo` has been run, and its Python
blocks share their variables. One that installs or serves is not run, and follows a line
`<!-- not run: the reason -->`.

A `text` block shows what the blocks since the last one really print. It may be wrapped anew, and
`...` stands for whatever is left out. Give any other text a language of its own, such as `csv`.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crywolf.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_BLOCK = re.compile(
    r"^(?P<excuse><!-- not run: [^\n]+ -->\s*?)?^```(?P<language>\w*)[^\n]*\n(?P<code>.*?)^```",
    re.M | re.S,
)


def examples(text):
    """The language, first line number and code of each block to run, and of each output."""
    for found in _BLOCK.finditer(text):
        if found["language"] in ("python", "sh", "text") and not found["excuse"]:
            yield found["language"], text.count("\n", 0, found.start("code")) + 1, found["code"]


def shows(shown, printed):
    parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
    return re.search(".*".join(parts), " ".join(printed.split())) is not None


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "crywolf-demo"
    assert main(["demo", str(folder)]) == 0
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page.read_text("utf-8")))], ids=lambda p: p.name
)
def test_the_examples_run(page, demo, tmp_path, monkeypatch, capsys):
    shutil.copytree(demo, tmp_path / demo.name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    variables = {"__name__": "__main__"}
    monkeypatch.setenv("COLUMNS", "100")
    printed = ""
    for language, line, code in examples(page.read_text("utf-8")):
        if language == "text":
            assert shows(code, printed), f"{page.name}, line {line}, really prints:\n{printed}"
            printed = ""
        elif language == "python":
            exec(compile("\n" * (line - 1) + code, page, "exec"), variables)
            printed += capsys.readouterr().out
        else:
            shell = ["bash", "-e", "-o", "pipefail", "-c", code]
            done = subprocess.run(shell, capture_output=True, text=True, timeout=120)
            assert done.returncode == 0, f"{page.name}, line {line}:\n{code}\n{done.stderr}"
            printed += done.stdout + done.stderr


def test_which_blocks_are_run():
    text = (
        "```sh\na\n```\n<!-- not run: installs -->\n\n```sh\nb\n```\n```text\nc\n```\n"
        "```python\nd\n```\n"
    )
    assert list(examples(text)) == [("sh", 2, "a\n"), ("text", 10, "c\n"), ("python", 13, "d\n")]


def test_shown_output_may_be_cut_and_wrapped_but_not_changed():
    printed = "Met at 0.71.\nPrecision is 93.1% and recall 80.2%.\n"
    assert shows("Met at\n0.71.\n...\nrecall 80.2%.", printed)
    assert not shows("Met at 0.72.", printed)
    assert not shows("recall 80.2% ... Met at 0.71.", printed)
