"""Takes back the last run's verdict when a run of the same specs dies before it has one of its own."""

import argparse
import contextlib
from pathlib import Path

import pytest

_PROBLEM = "The run stopped before any check ran. Its log has the cause, such as a spec that cannot be imported."


def withdraw_last_record(config: pytest.Config, options: argparse.Namespace) -> None:
    """It is called after any failed start, so it imports nothing until it has found a record."""
    if any(getattr(options, name, None) for name in ("collectonly", "persona_case", "help", "showfixtures")):
        return
    start = config.invocation_params.dir
    given = getattr(options, "persona_out", None)
    with contextlib.suppress(TypeError):
        folder = start / given if given else config.rootpath / (config.getini("persona_out") or "persona-results")
        if (folder / "summary.json").is_file():
            paths = [start / text.partition("::")[0] for text in getattr(options, "file_or_dir", None) or ["."]]
            has_options = any(value for name, value in vars(options).items() if name.startswith("persona_"))
            _withdraw(folder, config.rootpath, [] if has_options else paths)


def _withdraw(folder: Path, root: Path, paths: list[Path]) -> None:
    from persona_test.core.errors import InputError
    from persona_test.core.usage import total_usage
    from persona_test.reports import publish
    from persona_test.runs import Ledger, RecordWriter, checks_of, load_record, settings_of

    # A folder that is not ours, or cannot be written, holds no verdict that we could take back.
    with contextlib.suppress(InputError, OSError):
        last = load_record(folder).summary
        files = [(root / check["definition"]["file"]).resolve() for check in checks_of(last)]
        if paths and not any(file.is_relative_to(path.resolve()) for file in files for path in paths):
            return
        ledger = Ledger(settings_of(last))
        ledger.problems.append(_PROBLEM)
        with contextlib.closing(RecordWriter(folder)) as writer:
            publish(writer, ledger.summary(total_usage([]), ended=False))
