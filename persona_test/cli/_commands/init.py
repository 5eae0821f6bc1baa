"""Write specs and a GitHub workflow into your project, for character cards or a small suite.

For each card it writes a file of probes. Run it again after a card changes. It overwrites none of your edits.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
from importlib import metadata
from pathlib import Path

from persona_test.cli._commands._card_starter import Cards, cost_of_a_run, is_card_or_cast
from persona_test.core import commands
from persona_test.core.errors import InputError
from persona_test.models.options import MODEL_NAME

TASK = commands.SET_UP
_STARTER = Path(__file__).parents[1] / "_starter"
_IGNORED = ".persona-cache/\npersona-results/\n"
_CONFIGURATIONS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_WORKFLOW = ".github/workflows/persona-test.yml"
_USUAL_KEYS = ("PERSONA_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY")
# The providers whose variables are not just PROVIDER_API_KEY, by litellm's prefix.
_PROVIDER_KEYS = {
    "azure": ("AZURE_API_KEY", "AZURE_API_BASE", "AZURE_API_VERSION"),
    "azure_ai": ("AZURE_AI_API_KEY", "AZURE_AI_API_BASE"),
    "bedrock": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION_NAME"),
    "cloudflare": ("CLOUDFLARE_API_KEY", "CLOUDFLARE_API_BASE"),
    "cohere_chat": ("COHERE_API_KEY",),
    "ollama": ("OLLAMA_API_BASE",),
    "ollama_chat": ("OLLAMA_API_BASE",),
    "perplexity": ("PERPLEXITYAI_API_KEY",),
    "sagemaker": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION_NAME"),
    "together_ai": ("TOGETHERAI_API_KEY",),
    "vertex_ai": ("VERTEXAI_PROJECT", "VERTEXAI_LOCATION", "VERTEXAI_CREDENTIALS"),
}
# A small local model writes a few tokens a second, so only the start of each reply is asked for.
_LOCAL_TOKENS, _API_TOKENS = 32, 200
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
        nargs="*",
        metavar="CARD|DIR",
        help="characters' files or a folder of them, or else the project's folder (default: this folder)",
    )
    parser.add_argument(
        "--secret", action="append", default=[], metavar="TEXT", help="a text that no reply may contain. Repeatable"
    )
    parser.add_argument(
        "--model", type=MODEL_NAME.parse, help="the model under test, here and in CI. It also writes the probes"
    )
    parser.add_argument(
        "--built-in", action="store_true", help="also copy the built-in specs, which run on their own people"
    )


def run(options: argparse.Namespace) -> int:
    folder, cards = _project_and_cards(options.folder, options.secret)
    source, configured_model = _installed_from(), _configured_model(folder)
    model = options.model or configured_model
    max_tokens = _LOCAL_TOKENS if (model or "hf:").startswith("hf:") else _API_TOKENS
    files = _for_cards(max_tokens) if cards else _for_shop()
    files |= _files(source, model, has_cards=bool(cards)) | (_built_in_specs() if options.built_in else {})
    is_configured = any((folder / name).exists() for name in _CONFIGURATIONS)
    if options.model and not is_configured:
        files["pytest.ini"] = f"[pytest]\npersona_model = {options.model}\n".encode()
    parents = {parent for name in [*files, *(cards.paths if cards else ())] for parent in (folder / name).parents}
    if in_the_way := sorted(str(path) for path in parents if os.path.lexists(path) and not path.is_dir()):
        raise InputError(f"Nothing was written, because these must be folders: {', '.join(in_the_way)}.")
    # Files added to someone's own suite of this name would be read together with it.
    has_suite = not cards and any((folder / "suites" / "shop").glob("*"))
    for name, content in files.items():
        if has_suite and name.startswith("suites/"):
            continue
        print(f"{'wrote' if _create(folder / name, content) else 'kept ':<6}{name}")
    if has_suite:
        print("kept  suites/shop/")
    if cards:
        cards.write(model, options.secret)
        print(f"\n{cost_of_a_run(folder, max_tokens)}")
    workflow = (folder / _WORKFLOW).read_text(encoding="utf-8", errors="replace")
    if missing := [key for key in _provider_keys(model) if key not in workflow]:
        print(f"\nAdd to the env of {_WORKFLOW}: {', '.join(missing)}")
    ignore = folder / ".gitignore"
    if ignore.is_file() and b".persona-cache" not in ignore.read_bytes():
        print(f"\nAdd to .gitignore: {' '.join(_IGNORED.split())}")
    if not model or (is_configured and model != configured_model):
        print(f"\nFor CI, set persona_model in pytest's configuration: {options.model or 'openai/gpt-4o-mini, say'}.")
    if not source.startswith(("git+http", "git+ssh", "http")):
        print("\nFor CI, put an address that it can reach in persona_specs/requirements.txt.")
    print(_NEXT_STEPS.replace("Next:", f"Next, after cd {shlex.quote(str(folder))}:" if folder != Path() else "Next:"))
    return 0


def _project_and_cards(paths: list[Path], secrets: list[str]) -> tuple[Path, Cards | None]:
    """With no card named, those that already have probe files are brought up to date."""
    if not all(secret.strip() for secret in secrets):
        raise InputError("--secret is empty. Give the text that no reply may contain.")
    if len(paths) > 1 or any(map(is_card_or_cast, paths)):
        return Path(), Cards.named(paths)
    folder = paths[0] if paths else Path()
    cards = Cards.known_in(folder)
    if secrets and not cards:
        raise InputError("--secret needs a character: persona-test init CARD --secret TEXT")
    return folder, cards


def _configured_model(folder: Path) -> str | None:
    """The first `persona_model` of the project's pytest configuration, in its INI or TOML form."""
    texts = (
        path.read_text(encoding="utf-8", errors="replace")
        for name in _CONFIGURATIONS
        if (path := folder / name).is_file()
    )
    found = re.search(r"""(?m)^persona_model\s*=\s*[\["'\s]*([^\s"',]+)""", "\n".join(texts))
    return found[1] if found else None


def _for_cards(max_tokens: int) -> dict[str, bytes]:
    spec = (_STARTER / "test_characters.py.in").read_text(encoding="utf-8").replace("MAX_TOKENS", str(max_tokens))
    return {"persona_specs/test_characters.py": spec.encode()}


def _provider_keys(model: str | None) -> tuple[str, ...]:
    """The variables that litellm reads for the model's provider."""
    provider, slash, _ = (model or "").partition("/")
    if ":" in provider or "@" in provider or "://" in (model or ""):
        return ()
    if not slash:
        return ("GEMINI_API_KEY",) if provider.startswith("gemini") else ()
    return _PROVIDER_KEYS.get(provider, (f"{provider.upper().replace('-', '_')}_API_KEY",))


def _for_shop() -> dict[str, bytes]:
    suite = {f"suites/shop/{path.name}": path.read_bytes() for path in sorted((_STARTER / "shop").iterdir())}
    return {"persona_specs/test_shop.py": (_STARTER / "test_shop.py.in").read_bytes(), **suite}


def _files(source: str, model: str | None, *, has_cards: bool) -> dict[str, bytes]:
    keys = dict.fromkeys([*_USUAL_KEYS, *_provider_keys(model)])
    variables = "\n          ".join(f"{key}: ${{{{ secrets.{key} }}}}" for key in keys)
    workflow = (_STARTER / "workflow.yml").read_text(encoding="utf-8").replace("KEYS", variables)
    is_local, is_server = (model or "").startswith("hf:"), "://" in (model or "")
    extras = ["local"] * (is_local or (has_cards and not model)) + ["litellm"] * (not is_local and not is_server)
    extra = f"[{','.join(extras)}]" if extras else ""
    requirements = (
        "# What CI installs. Add what your agent needs, and the extra `local` for an hf: model or the default judge.\n"
        f"persona-test{extra} @ {source}\n"
    )
    return {
        "persona_specs/conftest.py": (_STARTER / "conftest.py.in").read_bytes(),
        _WORKFLOW: workflow.encode(),
        "persona_specs/requirements.txt": requirements.encode(),
        ".gitignore": _IGNORED.encode(),
    }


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
