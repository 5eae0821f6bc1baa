import http.server
import threading

import pytest

from persona_test.cli import main
from persona_test.suites import load_suite
from tests.support import legislature


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves the invented Senate on loopback. `faults[part]` lists what goes wrong with the next requests for it."""
    monkeypatch.setenv("PERSONA_RETRY_WAIT", "0.001")
    legislature.write_voteview(tmp_path / "served")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            _, part, name = self.path.split("/")
            fault = self.server.faults[part].pop() if self.server.faults.get(part) else None
            body = b"<html>Sign in</html>" if fault == "page" else (tmp_path / "served/voteview" / name).read_bytes()
            self.send_response(fault if isinstance(fault, int) else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:100] if fault == "cut" else body)

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.faults = {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def download(folder, server):
    arguments = ["build", "congress", str(folder), "--congress", "118", "--cutoff", "2024-01-01", "--download"]
    return main(
        [*arguments, "--out", str(folder / "suite"), "--voteview-url", f"http://127.0.0.1:{server.server_port}"]
    )


def test_it_fetches_past_a_passing_error_and_builds(tmp_path, server):
    server.faults["votes"] = [503]
    assert download(tmp_path / "new", server) == 0
    assert len(load_suite(tmp_path / "new" / "suite").questions("decision")) == 23


@pytest.mark.parametrize(
    ("fault", "message"), [(404, "answered 404"), ("cut", "the download failed"), ("page", "not Voteview's table")]
)
def test_a_failed_download_replaces_no_file(tmp_path, server, capsys, fault, message):
    (old := tmp_path / "voteview" / "S118_members.csv").parent.mkdir()
    old.write_text("old")
    server.faults["votes"] = [fault] * 10
    assert download(tmp_path, server) == 1
    assert message in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in old.parent.iterdir()] == [(old.name, "old")]
