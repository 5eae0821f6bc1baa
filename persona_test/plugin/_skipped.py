"""Whether a module or folder that skipped itself holds checks. Its decorators never ran, so they cannot say."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

SPECS_FOLDER = "persona_specs"


def holds_checks(path: Path) -> bool:
    if SPECS_FOLDER in path.parts:
        return True
    return any(map(_imports_the_decorator, path.rglob("*.py") if path.is_dir() else [path]))


def _imports_the_decorator(file: Path) -> bool:
    """By what its compiled code imports, so that no alias, comment or string changes the answer."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        names = set(_names(compile(file.read_bytes(), file, "exec", dont_inherit=True)))
        return "dimension" in names and any(name.partition(".")[0] == "persona_test" for name in names)
    return False


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif constant == "persona_test":
            # As in `pt = pytest.importorskip("persona_test")`.
            yield constant
