"""Kept-alive connections to one server's chat completions, with limits on a reply's time and size."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from urllib3 import exceptions

from persona_test.core.errors import FatalModelError, ModelError
from persona_test.models._backend import TryAgain
from persona_test.models._remote import MAX_REPLY_BYTES

_CONNECT_SECONDS = 5.0
# Connections open only as calls need them; this is how many are kept.
_MOST_KEPT = 1024


class Endpoint:
    def __init__(self, address: str, headers: Mapping[str, str], timeout: float | None) -> None:
        self.address, self._headers, self._seconds = address, headers, timeout or math.inf
        parts = urlsplit(address)
        self._target = f"{parts.path}/chat/completions" + (f"?{parts.query}" if parts.query else "")
        options: dict[str, Any] = {
            "maxsize": _MOST_KEPT,
            "timeout": urllib3.Timeout(connect=min(_CONNECT_SECONDS, self._seconds), read=timeout),
        }
        if proxy := _proxy_for(parts.scheme, parts.hostname or ""):
            self._pool = _through(proxy, options).connection_from_url(address)
            if parts.scheme == "http":
                self._target = f"http://{parts.netloc}{self._target}"
        else:
            self._pool = urllib3.connection_from_url(address, **options)
        self._no_retries = urllib3.Retry(False)

    def post(self, body: bytes) -> tuple[int, Mapping[str, str], bytes]:
        deadline = time.monotonic() + self._seconds
        try:
            # A redirect is not followed, since it would carry the key to an address that the user did not name.
            response = self._pool.urlopen(
                "POST",
                self._target,
                body=body,
                headers=self._headers,
                retries=self._no_retries,
                redirect=False,
                assert_same_host=False,
                preload_content=False,
            )
            return response.status, response.headers, self._read(response, deadline)
        except (exceptions.ConnectTimeoutError, exceptions.ProxyError) as error:
            reason = str(error.__cause__ or error)
            raise TryAgain(f"Cannot reach {self.address} ({reason}). Is it running?", cause="unreachable") from None
        except (exceptions.TimeoutError, TimeoutError):
            raise TryAgain(
                f"{self.address} gave no whole reply within {self._seconds:g} s (PERSONA_CALL_TIMEOUT).",
                cause="timeout",
            ) from None
        except (exceptions.HTTPError, OSError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise FatalModelError(
                    f"The certificate of {self.address} is not trusted ({error}). Name its issuer in SSL_CERT_FILE."
                ) from None
            raise TryAgain(f"The connection to {self.address} broke ({error}).", cause="garbled") from None

    def close(self) -> None:
        self._pool.close()

    def _read(self, response: urllib3.BaseHTTPResponse, deadline: float) -> bytes:
        """Piece by piece, because a server that trickles bytes never trips the socket's timeout."""
        data = bytearray()
        try:
            while piece := response.read1(2**16):
                data += piece
                if len(data) > MAX_REPLY_BYTES:
                    raise ModelError(f"The reply from {self.address} exceeds {MAX_REPLY_BYTES // 2**20} MiB.")
                if time.monotonic() > deadline:
                    raise TimeoutError
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
        return bytes(data)


def _proxy_for(scheme: str, host: str) -> str | None:
    if host in ("localhost", "::1") or host.startswith("127."):
        return None
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass

    return None if proxy_bypass(host) else getproxies().get(scheme)


def _through(proxy: str, options: dict[str, Any]) -> urllib3.ProxyManager:
    url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    headers = urllib3.make_headers(proxy_basic_auth=unquote(url.auth)) if url.auth else None
    return urllib3.ProxyManager(url._replace(auth=None).url, proxy_headers=headers, **options)
