"""`persona-test batch` against a loopback server that speaks OpenAI's batch protocol."""

import json
import threading
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from persona_test.cli import main
from tests.support.project import Project
from tests.support.server import completion


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        data, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        if self.path == "/v1/files":
            form = BytesParser().parsebytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + data)
            server.files.append(list(map(json.loads, form.get_payload()[1].get_payload().splitlines())))
            return self.send({"id": len(server.files) - 1})
        assert self.path == "/v1/batches"
        server.batches.append(json.loads(data)["input_file_id"])
        return self.send({"id": len(server.batches) - 1})

    def do_GET(self):
        _, _, kind, number, *_ = self.path.split("/")
        if self.server.locked:
            return self.send({"error": {"message": "The key was withdrawn."}}, 401)
        if kind == "batches":
            self.server.polls += 1
            return self.send(
                {"status": "completed" if self.server.polls % 2 == 0 else "in_progress", "output_file_id": number}
            )
        body = completion("tea", input_tokens=1000, output_tokens=0).body
        requests = self.server.files[self.server.batches[int(number)]]
        return self.send(*({"custom_id": each["custom_id"], "response": {"body": body}} for each in requests))

    def send(self, *documents):
        status = documents[-1] if isinstance(documents[-1], int) else 200
        self.send_response(status)
        self.end_headers()
        self.wfile.write("\n".join(json.dumps(each) for each in documents if each != status).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("PERSONA_BATCH_WAIT", "0.01")
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.files, server.batches, server.polls, server.locked = [], [], 0, False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_batches_fill_the_cache_in_rounds_and_survive_a_restart(pytester, provider, capsys):
    project = Project(pytester)
    project.write("""
        @dimension("a", question=questions(5), max_failures=0)
        def test_a(agent, question):
            assert agent.ask("First?") == agent.ask("Second?") == "tea"
    """)
    options = [f"--persona-model=m@http://127.0.0.1:{provider.server_port}/v1", "--persona-price=20,0"]
    assert main(["batch", *options, "--persona-max-cost=0.0001"]) == 1 and not provider.batches
    provider.locked = True
    assert main(["batch", *options]) == 1
    provider.locked = False
    assert main(["batch", *options]) == 0
    assert [len(provider.files[file]) for file in provider.batches] == [5, 5]
    assert "5 made, 0 cached. Cost: $0.0500" in capsys.readouterr().out
    assert project.run(*options, "--persona-cache=replay").ret == 0
