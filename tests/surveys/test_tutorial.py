"""Follows docs/tutorial-survey.md in an empty folder, and compares what it shows with what the commands print."""

import re
import runpy
import shlex
from pathlib import Path

from persona_test.cli import main

PAGE = Path(__file__).parents[2] / "docs" / "tutorial-survey.md"


def test_each_command_prints_what_the_tutorial_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    printed, shown = [], 0
    text = PAGE.read_text(encoding="utf-8")
    for kind, name, body in re.findall(r'(?ms)^```(console|text|python title="(.+?)")\n(.*?)^```', text):
        if name:
            Path(name).write_text(body, encoding="utf-8")
        elif kind == "text":
            assert [line for line in body.splitlines() if line and line not in printed] == []
            shown += 1
        else:
            _, program, *arguments = shlex.split(body)
            if program == "python":
                runpy.run_path(*arguments)
            else:
                assert main(arguments) == 0
            printed = capsys.readouterr().out.splitlines()
    assert shown == 4
    assert {"report.html", "tables.tex", "method.txt", "groups.svg"} <= {path.name for path in Path("study").iterdir()}
