import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from persona_test import load_suite
from persona_test.cli import main
from persona_test.cli._commands import init
from tests.support.server import ScriptedServer

ROOT = Path(__file__).parents[1]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_copies_the_built_in_specs_as_they_are(tmp_path):
    assert main(["init", str(tmp_path / "new"), "--built-in"]) == 0
    written = contents(tmp_path / "new")
    for spec in (ROOT / "persona_specs").glob("test_*.py"):
        assert written[f"persona_specs/{spec.name}"] == spec.read_bytes()
    assert len(load_suite(tmp_path / "new/suites/shop").questions(kind="decision")) == 24
    assert main(["lint", str(tmp_path / "new/suites/shop")]) == 0


def test_it_overwrites_nothing_and_adds_nothing_to_a_suite(tmp_path, capsys):
    own = {"persona_specs/conftest.py": b"mine", "suites/shop/personas.yaml": b"mine", ".gitignore": b"mine"}
    for name, content in own.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    main(["init", str(tmp_path)])
    first, output = contents(tmp_path), capsys.readouterr().out
    assert first == first | own and [name for name in first if "shop/" in name] == ["suites/shop/personas.yaml"]
    assert "kept  persona_specs/conftest.py" in output and "Add to .gitignore: .persona-cache/" in output
    main(["init", str(tmp_path)])
    assert contents(tmp_path) == first and "wrote" not in capsys.readouterr().out


def test_a_file_where_a_folder_belongs_stops_it_before_it_writes(tmp_path, capsys):
    (tmp_path / ".github").write_text("mine")
    assert main(["init", str(tmp_path)]) == 4
    assert ".github" in capsys.readouterr().err and contents(tmp_path) == {".github": b"mine"}


def test_ci_installs_the_commit_that_the_user_installed(tmp_path, monkeypatch):
    origin = {"url": "https://example.org/persona-test", "vcs_info": {"vcs": "git", "commit_id": "abc123"}}
    monkeypatch.setattr(
        init.metadata, "distribution", lambda name: SimpleNamespace(read_text=lambda _: json.dumps(origin))
    )
    main(["init", str(tmp_path)])
    requirement = (tmp_path / "persona_specs/requirements.txt").read_text().splitlines()[-1]
    assert requirement == "persona-test[litellm] @ git+https://example.org/persona-test@abc123"


def test_the_workflow_passes_actionlint(tmp_path):
    if not shutil.which("actionlint"):
        (pytest.fail if os.environ.get("PERSONA_TEST_REQUIRE_ALL") else pytest.skip)("actionlint is not on the PATH")
    main(["init", str(tmp_path)])
    subprocess.run(["actionlint", ".github/workflows/persona-test.yml"], cwd=tmp_path, check=True)


def test_the_workflows_steps_from_the_first_run_to_an_accepted_change(pytester, monkeypatch):
    def faithful(messages):
        prompt = "\n".join(message["content"] for message in messages)
        answers = (q.answer for q in questions if q.text in prompt and q.persona.profile in prompt)
        return next(answers, "Answer: A" if "\nA. " in prompt else "I shop here most days.")

    def shell(script, **variables):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.run(["bash", "-ec", script], env=os.environ | variables | {"PATH": path}).returncode

    def commit():
        assert shell("git add -A && git -c user.name=t -c user.email=t@example.org commit -qm change") == 0
        return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()

    def in_ci(base):
        steps = yaml.safe_load(Path(".github/workflows/persona-test.yml").read_text())["jobs"]["specs"]["steps"]
        script = "\n".join(step["run"] for step in steps if "run" in step and "pip install" not in step["run"])
        summary.write_text("")
        return shell(script, BASE=base, RUNNER_TEMP=str(scratch), GITHUB_STEP_SUMMARY=str(summary))

    scratch = pytester.mkdir("runner")
    summary = scratch / "step.md"
    monkeypatch.chdir(pytester.mkdir("project"))
    save = "pytest persona_specs/ --persona-save-baseline persona-baseline.json"
    with ScriptedServer(faithful) as server:
        main(["init", "--model", server.model])
        assert "[local]" not in Path("persona_specs/requirements.txt").read_text()
        assert [path.name for path in Path("persona_specs").glob("test_*")] == ["test_shop.py"]
        questions, conftest = load_suite("suites/shop").questions(kind="decision"), Path("persona_specs/conftest.py")
        conftest.write_text(re.sub(r"return make_agent$", "return my_agent", conftest.read_text(), flags=re.MULTILINE))
        shell("git init -q && git remote add origin .")
        first = commit()
        assert in_ci(first) != 0, "without a baseline, CI must not be green"
        assert shell(save) == 0
        released = commit()
        assert in_ci(first) == 0

        conftest.write_text(conftest.read_text().replace(" {persona.profile}", ""))
        assert shell(save) == 0
        assert in_ci(released) == 1, "saving again must not clear the regression"
        assert "Do not ship" in summary.read_text(encoding="utf-8")
        assert "<failure" in Path("persona-results/junit.xml").read_text(encoding="utf-8")

        accept = "pytest persona_specs/ --persona-baseline persona-baseline.json --persona-accept shop.decision"
        assert shell(f"git checkout -q persona-baseline.json && {accept}") == 0
        assert in_ci(released) == 0
        assert "Accepted change: the baseline of shop.decision went from 1.000" in summary.read_text(encoding="utf-8")


@pytest.mark.parametrize("provider", ["gemini", "groq", "mistral", "together_ai", "perplexity", "azure", "bedrock"])
def test_the_workflow_has_every_variable_that_litellm_asks_for(tmp_path, monkeypatch, provider):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    litellm = pytest.importorskip("litellm")
    assert main(["init", str(tmp_path), "--model", f"{provider}/some-model"]) == 0
    workflow = (tmp_path / ".github/workflows/persona-test.yml").read_text()
    (variables,) = (
        step["env"] for step in yaml.safe_load(workflow)["jobs"]["specs"]["steps"] if "pytest" in step.get("run", "")
    )
    monkeypatch.setattr(os, "environ", {})
    needed = litellm.validate_environment(f"{provider}/some-model")["missing_keys"]
    assert needed and set(needed) - {"GOOGLE_API_KEY"} <= set(variables)
    assert "--persona-cache" not in workflow
