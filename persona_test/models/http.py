"""The one HTTP client: kept-alive connections, proxies, the system's certificates, and limits on time and size.

It uses urllib3, because httpx takes twice the CPU time for a call and three times as long to import.
"""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from time import monotonic as now
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from persona_test.core.errors import FatalModelError, InputError, ModelError
from persona_test.core.secrets import redact
from persona_test.models._backend import TryAgain
from persona_test.models._throttle import retried, retry_after  # noqa: F401 - for other packages' HTTP calls

if TYPE_CHECKING:
    import urllib3

MAX_REPLY_BYTES = 8 * 2**20
_CONNECT_SECONDS = 5.0
# Connections open only as calls need them; this is how many are kept.
_MOST_KEPT = 1024


class HttpReply(NamedTuple):
    """A response that was read whole."""

    status: int
    headers: Mapping[str, str]
    body: bytes


class HttpStream(NamedTuple):
    """A response whose body is still arriving."""

    status: int
    headers: Mapping[str, str]
    chunks: Iterator[bytes]


class HttpClient:
    """Threads may share it. It tries once, and raises `TryAgain` for a transient failure: see `retried`.

    `timeout` limits each wait for data, and the whole of a `request`.
    """

    def __init__(self, timeout: float | None = 120) -> None:
        self._seconds = timeout or math.inf
        self._lock = threading.Lock()
        self._pools: dict[tuple[str, str], tuple[urllib3.HTTPConnectionPool, bool]] = {}

    def request(
        self,
        method: str,
        url: str,
        *,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        most_bytes: int = MAX_REPLY_BYTES,
        on_event: Callable[[bytes], None] | None = None,
    ) -> HttpReply:
        """Send a request and read its response. `on_event` gets the pieces of an event stream as they arrive.

        A redirect is not followed, since it would carry a key to an address that the user did not name.
        """
        __tracebackhide__ = True
        deadline, data = now() + self._seconds, bytearray()
        with self.open(method, url, body=body, headers=headers) as stream:
            # Piece by piece, because a server that trickles bytes never trips the socket's timeout.
            for chunk in stream.chunks:
                data += chunk
                if on_event and stream.status == 200 and "event-stream" in stream.headers.get("Content-Type", ""):
                    on_event(chunk)
                if len(data) > most_bytes:
                    raise ModelError(f"The reply from {redact(url)} exceeds {most_bytes / 2**20:.3g} MiB.")
                if now() > deadline:
                    raise self._too_slow(url)
        return HttpReply(stream.status, stream.headers, bytes(data))

    @contextmanager
    def open(
        self,
        method: str,
        url: str,
        *,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        redirects: int = 0,
    ) -> Iterator[HttpStream]:
        """Send a request, and read its body as it arrives. A redirect that is followed gets no headers."""
        __tracebackhide__ = True
        response = self._send(method, url, body, headers)
        for _ in range(redirects):
            if not (location := response.get_redirect_location()):
                break
            response.close()
            url = urljoin(url, location)
            response = self._send("GET", url, None, None)
        try:
            yield HttpStream(response.status, response.headers, self._chunks(response, url))
        finally:
            # A body that was read to its end has already given its connection back.
            if response.connection is not None:
                response.close()
                response.release_conn()

    def close(self) -> None:
        """Close the connections."""
        with self._lock:
            pools, self._pools = self._pools, {}
        for pool, _ in pools.values():
            pool.close()

    def __enter__(self) -> HttpClient:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _send(
        self, method: str, url: str, body: bytes | None, headers: Mapping[str, str] | None
    ) -> urllib3.BaseHTTPResponse:
        __tracebackhide__ = True  # The headers may hold a key.
        from urllib3.exceptions import HTTPError

        try:
            parts = urlsplit(url)
            pool, names_host = self._pool_for(parts.scheme, parts.netloc.rpartition("@")[2])
            return pool.urlopen(
                method,
                url if names_host else f"{parts.path or '/'}{'?' * bool(parts.query)}{parts.query}",
                body=body,
                headers={"User-Agent": "persona-test", **(headers or {})},
                retries=False,
                redirect=False,
                assert_same_host=False,
                preload_content=False,
            )
        except (HTTPError, OSError) as error:
            failure: Exception = self._explained(error, url)
        except ValueError:
            failure = InputError(f"A request to {redact(url)} has an address or a header that cannot be sent.")
        # Raised out here, the error carries none of urllib3's frames.
        raise failure

    def _chunks(self, response: urllib3.BaseHTTPResponse, url: str) -> Iterator[bytes]:
        from urllib3.exceptions import HTTPError

        try:
            while chunk := response.read1(2**16):
                yield chunk
        except (HTTPError, OSError) as error:
            raise self._explained(error, url) from None
        response.release_conn()

    def _pool_for(self, scheme: str, host: str) -> tuple[urllib3.HTTPConnectionPool, bool]:
        """The pool, and whether its requests go to a proxy unencrypted and so must name the host."""
        with self._lock:
            if (scheme, host) not in self._pools:
                self._pools[scheme, host] = self._connect(scheme, host)
            return self._pools[scheme, host]

    def _connect(self, scheme: str, host: str) -> tuple[urllib3.HTTPConnectionPool, bool]:
        __tracebackhide__ = True  # A proxy's URL may hold a password.
        import urllib3

        read = None if math.isinf(self._seconds) else self._seconds
        timeout = urllib3.Timeout(connect=min(_CONNECT_SECONDS, self._seconds), read=read)
        options = {"maxsize": _MOST_KEPT, "timeout": timeout} | (_trust() if scheme == "https" else {})
        manager = urllib3.PoolManager(**options)  # type: ignore[arg-type]
        if proxy := _proxy_for(scheme, host):
            url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
            headers = urllib3.make_headers(proxy_basic_auth=unquote(url.auth)) if url.auth else None
            manager = urllib3.ProxyManager(url._replace(auth=None).url, proxy_headers=headers, **options)  # type: ignore[arg-type]
        return manager.connection_from_url(f"{scheme}://{host}"), bool(proxy) and scheme == "http"

    def _explained(self, error: Exception, url: str) -> ModelError:
        from urllib3 import exceptions

        url, reason = redact(url), redact(str(error.__cause__ or error))
        if "certificate" in reason.lower():
            return FatalModelError(
                f"The certificate of {url} is not trusted ({reason}). Name its issuer's file in SSL_CERT_FILE."
            )
        if isinstance(error, exceptions.ProxyError):
            if "407" in reason:
                return FatalModelError(f"The proxy to {url} answered 407. Check the user and password in HTTPS_PROXY.")
            return TryAgain(f"Cannot reach {url} through the proxy ({reason}).", cause="unreachable")
        if isinstance(error, exceptions.ConnectTimeoutError):
            return TryAgain(f"Cannot reach {url} ({reason}). Is it running?", cause="unreachable")
        if isinstance(error, exceptions.LocationValueError):
            return FatalModelError(f"The address {url}, or that of its proxy, cannot be read.")
        if isinstance(error, exceptions.TimeoutError | TimeoutError):
            return self._too_slow(url)
        return TryAgain(f"The connection to {url} broke ({reason}).", cause="garbled")

    def _too_slow(self, url: str) -> TryAgain:
        return TryAgain(f"{redact(url)} gave no complete reply within {self._seconds:g} s.", cause="timeout")


def _trust() -> dict[str, object]:
    import ssl

    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if issuers := os.environ.get("SSL_CERT_FILE"):
        try:
            context.load_verify_locations(issuers)
        except OSError as error:
            raise FatalModelError(f"SSL_CERT_FILE names {issuers}, which holds no certificate ({error}).") from None
    return {"ssl_context": context}


def _proxy_for(scheme: str, host: str) -> str | None:
    name = urlsplit(f"//{host}").hostname or ""
    if name in ("localhost", "::1") or name.startswith("127."):
        return None
    from urllib.request import getproxies, proxy_bypass

    return None if proxy_bypass(host) else getproxies().get(scheme)
