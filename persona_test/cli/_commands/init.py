"""Write specs and a GitHub workflow into your project, for a character card or a small suite. Overwrites no file."""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
from importlib import metadata
from pathlib import Path

from persona_test.conversations.importers.personas import CARD_SUFFIXES, load_persona
from persona_test.core import commands
from persona_test.core.errors import InputError
from persona_test.models.options import MODEL_NAME

TASK = commands.SET_UP
_STARTER = Path(__file__).parents[1] / "_starter"
_IGNORED = ".persona-cache/\npersona-results/\n"
_CONFIGURATIONS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_NEXT_STEPS = """
Next:
  pytest persona_specs/                 run the specs
  persona_specs/conftest.py             put your own agent under test
  pytest persona_specs/ --persona-save-baseline persona-baseline.json
                                        commit that file, and the workflow gates on it"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        nargs="?",
        default=Path(),
        metavar="CARD|DIR",
        help="a character's file, or the project (default: this folder)",
    )
    parser.add_argument("--model", type=MODEL_NAME.parse, help="the model under test, on this machine and in CI")
    parser.add_argument(
        "--built-in", action="store_true", help="also copy the built-in specs, which run on their own people"
    )


def run(options: argparse.Namespace) -> int:
    is_card = options.folder.is_file() or (
        options.folder.suffix.lower() in CARD_SUFFIXES and not options.folder.is_dir()
    )
    folder, source = Path() if is_card else options.folder, _installed_from()
    files = _for_card(options.folder) if is_card else _for_shop()
    files |= _files(source, options.model, is_card=is_card) | (_built_in_specs() if options.built_in else {})
    is_configured = any((folder / name).exists() for name in _CONFIGURATIONS)
    if options.model and not is_configured:
        files["pytest.ini"] = f"[pytest]\npersona_model = {options.model}\n".encode()
    parents = {parent for name in files for parent in (folder / name).parents}
    if in_the_way := sorted(str(path) for path in parents if os.path.lexists(path) and not path.is_dir()):
        raise InputError(f"Nothing was written, because these must be folders: {', '.join(in_the_way)}.")
    # Files added to someone's own suite of this name would be read together with it.
    has_suite = not is_card and any((folder / "suites" / "shop").glob("*"))
    for name, content in files.items():
        if has_suite and name.startswith("suites/"):
            continue
        print(f"{'wrote' if _create(folder / name, content) else 'kept ':<6}{name}")
    if has_suite:
        print("kept  suites/shop/")
    ignore = folder / ".gitignore"
    if ignore.is_file() and b".persona-cache" not in ignore.read_bytes():
        print(f"\nAdd to .gitignore: {' '.join(_IGNORED.split())}")
    if not options.model or is_configured:
        print(f"\nFor CI, set persona_model in pytest's configuration: {options.model or 'openai/gpt-4o-mini, say'}.")
    if not source.startswith(("git+http", "git+ssh", "http")):
        print("\nFor CI, put an address that it can reach in persona_specs/requirements.txt.")
    print(_NEXT_STEPS.replace("Next:", f"Next, after cd {shlex.quote(str(folder))}:" if folder != Path() else "Next:"))
    return 0


def _for_card(card: Path) -> dict[str, bytes]:
    name = re.sub(r"\W", "_", load_persona(card).id, flags=re.ASCII)
    # CI sees only the project, so a card from elsewhere is copied into it.
    is_inside = card.resolve().is_relative_to(Path.cwd())
    place = card.resolve().relative_to(Path.cwd()).as_posix() if is_inside else f"characters/{card.name}"
    spec = (_STARTER / "test_character.py.in").read_text(encoding="utf-8")
    spec = spec.replace('"character.', f'"{name}.').replace("CARD", ascii(place))
    return {f"persona_specs/test_{name}.py": spec.encode()} | ({} if is_inside else {place: card.read_bytes()})


def _for_shop() -> dict[str, bytes]:
    suite = {f"suites/shop/{path.name}": path.read_bytes() for path in sorted((_STARTER / "shop").iterdir())}
    return {"persona_specs/test_shop.py": (_STARTER / "test_shop.py.in").read_bytes(), **suite}


def _files(source: str, model: str | None, *, is_card: bool) -> dict[str, bytes]:
    copied = {
        "persona_specs/conftest.py": _STARTER / "conftest.py.in",
        ".github/workflows/persona-test.yml": _STARTER / "workflow.yml",
    }
    is_local, is_server = (model or "").startswith("hf:"), "://" in (model or "")
    # Contradictions are found by a local model.
    extras = ["local"] * (is_local or is_card) + ["litellm"] * (not is_local and not is_server)
    extra = f"[{','.join(extras)}]" if extras else ""
    requirements = (
        "# What CI installs. Add what your agent needs, and the extra `local` for an hf: model or the default judge.\n"
        f"persona-test{extra} @ {source}\n"
    )
    written = {"persona_specs/requirements.txt": requirements.encode(), ".gitignore": _IGNORED.encode()}
    return {name: path.read_bytes() for name, path in copied.items()} | written


def _built_in_specs() -> dict[str, bytes]:
    # The wheel carries them; an editable install finds them in its checkout.
    places = (_STARTER / "persona_specs", _STARTER.parents[2] / "persona_specs")
    specs = next((found for place in places if (found := sorted(place.glob("test_*.py")))), None)
    if specs is None:
        raise InputError("This install of persona-test lacks its built-in specs. Install it again.")
    return {f"persona_specs/{path.name}": path.read_bytes() for path in specs}


def _installed_from() -> str:
    """The address and commit of this install (PEP 610). The bare name would fetch whatever PyPI has under it."""
    try:
        origin = json.loads(metadata.distribution("persona-test").read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return "file:///path/to/persona-test"
    if version_control := origin.get("vcs_info"):
        # Older releases of pip refuse a named requirement whose address has no host.
        address = origin["url"].replace("file:///", "file://localhost/")
        return f"{version_control['vcs']}+{address}@{version_control['commit_id']}"
    return origin["url"]


def _create(path: Path, content: bytes) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
    except OSError:
        # Half a file would be kept by the next try.
        path.unlink()
        raise
    return True
