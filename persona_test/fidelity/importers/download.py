"""Fetches Voteview's files."""

from __future__ import annotations

import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from persona_test.core.errors import InputError, ModelError, PersonaTestError
from persona_test.fidelity.importers._voteview import PARTS, file_stem
from persona_test.files import limits
from persona_test.files.tables import read_table
from persona_test.models import TryAgain
from persona_test.models.http import HttpClient, retried, retry_after

_KEY_COLUMNS = {"members": "bioguide_id", "rollcalls": "date", "votes": "cast_code"}


def download_voteview(folder: Path, chamber: str, congress: int, *, url: str) -> list[Path]:
    """Replaces the three files together, and only once all have arrived whole: they must be from the same day."""
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise InputError(f"{url!r} is not an http or https address.")
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"{file_stem(chamber, congress, part)}.csv" for part in PARTS]
    with (
        HttpClient(timeout=60) as client,
        tempfile.TemporaryDirectory(dir=folder, prefix=".download-") as scratch,
    ):
        for part, name in zip(PARTS, names, strict=True):
            source = f"{url.rstrip('/')}/{part}/{name}"
            _fetch(client, source, Path(scratch, name))
            try:
                read_table(Path(scratch, name), required=[_KEY_COLUMNS[part]])
            except InputError:
                raise PersonaTestError(f"{source}: the reply is not Voteview's table of {part}.") from None
        return [Path(scratch, name).replace(folder / name) for name in names]


def _fetch(client: HttpClient, url: str, path: Path) -> None:
    def attempt() -> None:
        with client.open("GET", url, redirects=5) as response, path.open("wb") as file:
            if response.status == 429 or response.status >= 500:
                raise TryAgain(f"The server answered {response.status}.", retry_after=retry_after(response.headers))
            if response.status != 200:
                advice = "Check the proxy's password." if response.status == 407 else "Check --congress and --chamber."
                raise PersonaTestError(f"{url}: the server answered {response.status}. {advice}")
            for chunk in response.chunks:
                if file.write(chunk) and file.tell() > limits.TABLE_BYTES:
                    raise PersonaTestError(f"{url}: over the limit of {limits.TABLE_BYTES:,} bytes.")

    try:
        retried(attempt)
    except ModelError as error:
        raise PersonaTestError(f"{url}: the download failed. {error} Try again, or save it by hand.") from None
