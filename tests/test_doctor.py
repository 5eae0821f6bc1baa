import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from persona_test.cli import main
from persona_test.cli._commands import doctor

KEY = "sk-made-up-0123456789"


@pytest.fixture(autouse=True)
def core_install(monkeypatch, tmp_path):
    """As if torch were absent, which also spares its import."""
    version = doctor._version
    monkeypatch.setattr(doctor, "_version", lambda package: None if package == "torch" else version(package))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PERSONA_API_KEY", KEY)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.command, self.path))
            self.send_response(200 if self.headers["Authorization"] == f"Bearer {KEY}" else 401)
            self.end_headers()
            models = [{"id": "small"}, {"id": self.headers["Authorization"]}] if self.path == "/v1/models" else None
            self.wfile.write(json.dumps({"data": models}).encode())

        do_POST = do_GET

    seen = []
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        http.seen, http.url = seen, f"http://127.0.0.1:{http.server_port}"
        yield http
        http.shutdown()


def examine(capsys, *arguments):
    status = main(["doctor", *arguments])
    output = capsys.readouterr()
    assert KEY not in output.out + output.err
    return status, " ".join(output.out.split())


def test_it_names_keys_and_missing_extras_and_writes_nothing(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("ACME_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", "")
    status, text = examine(capsys)
    assert status == 0 and not list(tmp_path.iterdir())
    assert "ok ACME_API_KEY set" in text and "-- OPENAI_API_KEY not set" in text
    assert '-- local not installed; in your copy of persona-test, run: pip install ".[local]"' in text


def test_a_server_is_asked_only_for_its_list_of_models(capsys, server):
    status, text = examine(capsys, "--model", f"small@{server.url}/v1")
    assert status == 0 and "serves it" in text
    assert server.seen == [("GET", "/v1/models")]


@pytest.mark.parametrize(
    ("model", "key", "message"),
    [
        ("large@{url}/v1", KEY, "does not list it; it has 'small'"),
        ("small@{url}/v1", "another-key-987", "answered 401. Check PERSONA_API_KEY."),
        ("small@{url}", KEY, "end in /v1?"),
        (f"small@{{url}}/v1?key={KEY}", "", "must hold no key"),
    ],
)
def test_an_unusable_server(capsys, monkeypatch, server, model, key, message):
    monkeypatch.setenv("PERSONA_API_KEY", key)
    status, text = examine(capsys, "--model", model.format(url=server.url))
    assert status == 1 and message in text


def test_a_server_that_has_stopped(capsys, server):
    server.shutdown()
    server.server_close()
    status, text = examine(capsys, "--model", f"small@{server.url}/v1")
    assert status == 1 and "cannot be reached" in text


def test_a_model_folder_without_weights(capsys, tmp_path):
    (tmp_path / "empty").mkdir()
    status, text = examine(capsys, "--model", "hf:./empty", "--model", "hf:./absent")
    assert status == 1 and "NO hf:./empty" in text and "NO hf:./absent" in text


def test_a_damaged_cache(capsys, tmp_path):
    (tmp_path / "file").touch()
    assert examine(capsys, "--cache-dir", "file/cache")[0] == 1
    (tmp_path / "junk").mkdir()
    (tmp_path / "junk" / "cache.db").write_text("junk" * 100)
    assert examine(capsys, "--cache-dir", "junk")[0] == 1


def test_a_providers_key(capsys, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    for key, status in [(None, 1), ("", 1), (KEY, 0)]:
        if key is not None:
            monkeypatch.setenv("OPENAI_API_KEY", key)
        found, text = examine(capsys, "--model", "openai/gpt-4o-mini")
        assert (found, "needs OPENAI_API_KEY" in text) == (status, bool(status))
