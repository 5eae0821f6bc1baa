"""The HTTP that the gateway's server speaks, as plain clients use it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from persona_test.models import open_model
from tests.support.server import ScriptedServer

BODY = json.dumps({"messages": [{"role": "user", "content": "Grüezi"}]}, ensure_ascii=False).encode()


@pytest.fixture
def url():
    with ScriptedServer(lambda sent: sent[-1]["content"]) as server, open_model(server.model, cache="off") as model:
        yield urlsplit(f"{model.base_url}/chat/completions")


@pytest.fixture
def connection(url):
    connection = HTTPConnection(url.netloc, timeout=20)
    yield connection
    connection.close()


def post(connection, path, body, **headers):
    connection.request("POST", path, body, headers)
    response = connection.getresponse()
    answer = json.load(response)
    return response.status, answer["choices"][0]["message"]["content"] if "choices" in answer else answer["error"]


def test_one_connection_takes_chunks_queries_and_refusals_in_turn(url, connection):
    assert post(connection, url.path, BODY) == (200, "Grüezi")
    opened = connection.sock
    assert post(connection, url.path, (BODY[at : at + 17] for at in range(0, len(BODY), 17))) == (200, "Grüezi")
    assert post(connection, "/other/v1/chat/completions", BODY)[0] == 404
    assert post(connection, "/", BODY)[0] == 404
    assert post(connection, url.path, b"{")[0] == 400
    assert post(connection, f"{url.path}/?api-version=1", BODY, Expect="100-continue") == (200, "Grüezi")
    assert connection.sock is opened


@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_past_the_limit_is_refused_in_words(url, connection, chunked):
    pieces = [b" " * 2**20] * 66
    status, error = post(connection, url.path, iter(pieces) if chunked else b"".join(pieces))
    assert (status, "64 MiB" in error["message"]) == (400, True)
    assert post(connection, url.path, BODY) == (200, "Grüezi")


@pytest.mark.parametrize("header", [{"Content-Length": "many"}, {"Transfer-Encoding": "chunked"}])
def test_a_body_of_unknown_length_is_refused(url, connection, header):
    assert post(connection, url.path, b"{}\r\n", **header)[0] == 400


def test_a_client_that_stalls_holds_up_no_other(url):
    def ask(_):
        connection = HTTPConnection(url.netloc, timeout=20)
        try:
            return post(connection, url.path, BODY)
        finally:
            connection.close()

    with socket.create_connection((url.hostname, url.port)) as stalled, ThreadPoolExecutor(40) as threads:
        stalled.sendall(f"POST {url.path} HTTP/1.1\r\nContent-Length: 99\r\n\r\n".encode())
        assert set(threads.map(ask, range(40))) == {(200, "Grüezi")}
