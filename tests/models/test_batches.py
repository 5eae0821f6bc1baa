"""`persona-test batch` against a loopback server that speaks OpenAI's batch protocol."""

import json
import re
import threading
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from persona_test.cli import main
from persona_test.core.errors import ModelError
from persona_test.models import ModelPool
from tests.support.project import Project
from tests.support.server import completion, error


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
        if self.path == self.server.lost:
            return self.send({"error": {"message": "No batch found."}}, 404)
        if kind == "batches":
            self.server.polls += 1
            status = "completed" if self.server.polls % 2 == 0 else "in_progress"
            files = {"output_file_id": f"{number}-200", "error_file_id": f"{number}-400"}
            return self.send(*self.server.batch_answer or [{"status": status, **files}])
        batch, status = map(int, number.split("-"))
        answers = {each["custom_id"]: self.server.respond(each["body"]) for each in self.server.requests(batch)}
        return self.send(
            *(
                {"custom_id": key, "response": {"status_code": status, "body": answer.body}}
                for key, answer in answers.items()
                if answer.status == status
            )
        )

    def send(self, *documents):
        status = documents[-1] if documents and isinstance(documents[-1], int) else 200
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
        server.batch_answer, server.requests = None, lambda batch: server.files[server.batches[batch]]
        server.respond = lambda body: completion("tea", input_tokens=1000, output_tokens=0)
        server.lost = None
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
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
    printed = capsys.readouterr().out
    assert "5 made, 0 cached. Cost: $0.0500" in printed
    assert project.run(*options, re.findall(r"--persona-resume=\w+", printed)[-1]).ret == 0
    assert project.summary()["calls"]["made"] == 0


HI = [{"role": "user", "content": "Hi"}]


def fill(name, folder):
    """One round for one request. Returns its pool."""
    with ModelPool(cache_dir=folder, batched=True) as pool:
        with pytest.raises(ModelError, match="waits for a batch"):
            pool.model(name)(HI)
        pool.fill_from_batches()
    return pool


def replayed(name, folder):
    with ModelPool(cache_dir=folder, cache_mode="replay") as pool:
        return pool.model(name).complete(HI)


@pytest.mark.parametrize(("name", "batches"), [("openai/gpt-5-mini", 1), ("gpt-5-mini@{url}", 2)])
def test_a_default_that_the_model_rejects_is_dropped(provider, tmp_path, monkeypatch, name, batches):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-loopback-0123456789")
    provider.respond = lambda body: (
        error(400, "Unsupported: 'temperature'") if "temperature" in body else completion("A")
    )
    fill(name := name.format(url=provider.url), tmp_path)
    reply = replayed(name, tmp_path)
    assert (reply.text, reply.dropped_settings, len(provider.batches)) == ("A", ("temperature",), batches)


def test_errors_are_shown(provider, tmp_path):
    provider.respond = lambda body: error(400, "Odd prompt")
    with pytest.raises(ModelError, match=r"1 error.*Odd prompt"):
        fill(f"m@{provider.url}", tmp_path)
    provider.batch_answer = [{"status": "failed", "errors": {"data": [{"message": "The token queue is full"}]}}]
    with pytest.raises(ModelError, match="The token queue is full"):
        fill(f"m@{provider.url}", tmp_path)


def test_a_batch_that_the_provider_has_lost_is_forgotten(provider, tmp_path):
    name, provider.locked = f"m@{provider.url}", True
    with pytest.raises(ModelError, match="withdrawn"):
        fill(name, tmp_path)
    provider.locked, provider.lost = False, "/v1/batches/0"
    fill(name, tmp_path)
    assert (replayed(name, tmp_path).text, len(provider.batches)) == ("tea", 2)


def test_a_later_batch_run_does_not_reuse_a_finished_one(provider, tmp_path):
    first = fill(f"m@{provider.url}", tmp_path)
    with ModelPool(cache_dir=tmp_path, batched=True) as last_round:
        assert last_round.model(f"m@{provider.url}")(HI) == "tea"
        last_round.fill_from_batches()
    assert first.run_id == last_round.run_id != fill(f"m@{provider.url}", tmp_path).run_id
