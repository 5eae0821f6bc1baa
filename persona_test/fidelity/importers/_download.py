"""Fetches Voteview's files."""

from __future__ import annotations

import tempfile
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from persona_test.core.errors import InputError, PersonaTestError
from persona_test.fidelity.importers._voteview import PARTS, file_stem
from persona_test.files import limits
from persona_test.files.tables import read_table

_KEY_COLUMNS = {"members": "bioguide_id", "rollcalls": "date", "votes": "cast_code"}
_RETRIES = urllib3.Retry(total=5, connect=2, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))


def download_voteview(folder: Path, chamber: str, congress: int, *, url: str) -> list[Path]:
    """Replaces the three files together, and only once all have arrived whole: they must be from the same day."""
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise InputError(f"{url!r} is not an http or https address.")
    proxy = None if proxy_bypass(address.hostname) else getproxies().get(address.scheme)
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"{file_stem(chamber, congress, part)}.csv" for part in PARTS]
    with (
        urllib3.ProxyManager(proxy) if proxy else urllib3.PoolManager() as client,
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


def _fetch(client: urllib3.PoolManager, url: str, path: Path) -> None:
    try:
        timeout = urllib3.Timeout(connect=10, read=60)
        with client.request("GET", url, preload_content=False, retries=_RETRIES, timeout=timeout) as response:
            if response.status != 200:
                raise PersonaTestError(f"{url}: the server answered {response.status}. Check --congress and --chamber.")
            with path.open("wb") as file:
                while chunk := response.read(1 << 16):
                    file.write(chunk)
                    if file.tell() > limits.TABLE_BYTES:
                        raise PersonaTestError(f"{url}: over the limit of {limits.TABLE_BYTES:,} bytes.")
    except urllib3.exceptions.HTTPError as error:
        reason = getattr(error, "reason", None) or error
        raise PersonaTestError(f"{url}: the download failed ({reason}). Try again, or save it by hand.") from None
