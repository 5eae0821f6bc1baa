"""The server route against a real server: llama.cpp's, serving SmolLM2-135M-Instruct."""

import os
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
import urllib3

from persona_test._errors import FatalModelError, ModelError
from persona_test.models import PromptTooLong, open_model

pytestmark = pytest.mark.real_model

KEY = "sk-llama-0123456789"
FRANCE = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What is the capital of France?"}]


@pytest.fixture(scope="module")
def name(tmp_path_factory):
    program = shutil.which("llama-server") or shutil.which(
        "llama-server", path=Path(__file__).parents[2] / ".tools/bin"
    )
    if not program:
        (pytest.fail if os.environ.get("PERSONA_TEST_REQUIRE_ALL") else pytest.skip)("llama-server is not installed")
    from huggingface_hub import snapshot_download

    from tests.support.gguf_file import write_gguf

    folder = tmp_path_factory.mktemp("llama")
    checkpoint = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["model.safetensors", "tok*", "config.json"]
    )
    write_gguf(Path(checkpoint), folder / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"-m model.gguf --host 127.0.0.1 --port {port} --api-key {KEY} -c 512 -np 2 -t 1 --no-warmup".split()
    with (folder / "log").open("w") as log, subprocess.Popen([program, *options], cwd=folder, stderr=log) as process:
        try:
            while not is_ready(port):
                assert process.poll() is None, (folder / "log").read_text()
                time.sleep(0.1)
            yield f"smollm2@http://127.0.0.1:{port}/v1"
        finally:
            process.kill()
            (folder / "model.gguf").unlink()


def is_ready(port):
    with suppress(urllib3.exceptions.HTTPError):
        return urllib3.request("GET", f"http://127.0.0.1:{port}/health", retries=False).status == 200


@pytest.fixture
def model(name, monkeypatch):
    monkeypatch.setenv("PERSONA_API_KEY", KEY)
    with open_model(name, cache="off") as model:
        yield model


def test_concurrent_questions_are_answered(model):
    with ThreadPoolExecutor(3) as threads:
        for reply in threads.map(model.complete, [FRANCE] * 3):
            assert "Paris" in reply.text
            assert reply.input_tokens > reply.output_tokens > 0


def test_the_token_limit_is_noticed(model):
    with pytest.raises(ModelError, match="cut off at the token limit"):
        model(FRANCE, max_tokens=2)


def test_a_sample_is_set_by_its_seed(model):
    first, again, other = (
        model(FRANCE, temperature=5, min_p=0, top_p=1, max_tokens=4, allow_cut_off=True, sample=n) for n in (0, 0, 1)
    )
    assert first == again != other


def test_an_overlong_prompt_is_told_apart(model):
    with pytest.raises(PromptTooLong):
        model([{"role": "user", "content": "word " * 1000}])


def test_a_wrong_key_stops_the_run(model, monkeypatch):
    monkeypatch.setenv("PERSONA_API_KEY", f"{KEY}-wrong")
    with pytest.raises(FatalModelError, match="401"):
        model(FRANCE)
