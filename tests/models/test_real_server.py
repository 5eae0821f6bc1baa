"""The OpenAI-compatible route against llama.cpp's server, with SmolLM2-135M behind it."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import trustme

from persona_test.core.errors import FatalModelError, ModelError, PromptTooLong
from persona_test.models import open_model
from tests.support.llama_server import find_server, serving
from tests.support.project import Project
from tests.support.tunnels import proxy_to, tls_front

pytestmark = pytest.mark.real_model

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "a-key-for-this-test"
FRANCE = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What is the capital of France?"}]


@pytest.fixture(scope="module")
def port():
    if not find_server():
        reason = "no llama-server: put it on PATH, or in the folder PERSONA_TEST_TOOLS"
        (pytest.fail if os.environ.get("PERSONA_TEST_REQUIRE_ALL") else pytest.skip)(reason)
    with serving(SMOL, "--api-key", KEY, "--ctx-size", "512", "--parallel", "2", "--kv-unified", "--no-warmup") as port:
        yield port


@pytest.fixture
def name(port):
    return f"smol@http://127.0.0.1:{port}/v1"


@pytest.fixture
def model(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PERSONA_API_KEY", KEY)
    with open_model(name, cache_dir=tmp_path) as model:
        yield model


def test_a_reply_comes_whole_with_its_usage_and_replays_without_a_key(model, name, tmp_path, monkeypatch):
    reply = model.complete(FRANCE, max_tokens=40)
    assert "Paris" in reply.text
    assert (reply.cut_off, reply.input_tokens) == (False, 24)
    assert 0 < reply.output_tokens < 40
    monkeypatch.delenv("PERSONA_API_KEY")
    with open_model(name, cache="replay", cache_dir=tmp_path) as replay:
        assert replay(FRANCE, max_tokens=40) == reply.text


def test_a_truncated_reply_is_returned_unless_refused_and_a_stop_is_no_truncation(model):
    assert model(FRANCE, max_tokens=2) == "The capital"
    with pytest.raises(ModelError, match="max_tokens=2"):
        model(FRANCE, max_tokens=2, allow_cut_off=False)
    assert model(FRANCE, max_tokens=40, stop=[" France"], allow_cut_off=False) == "The capital of"


def test_more_calls_than_the_server_has_slots_give_different_samples(model):
    def sample(number):
        story = [{"role": "user", "content": "Invent a name."}]
        return model(story, temperature=1.5, max_tokens=4, allow_cut_off=True, sample=number)

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(sample, range(4)))) > 1


def test_a_prompt_longer_than_the_window_can_be_told_from_other_errors(model):
    with pytest.raises(PromptTooLong):
        model([{"role": "user", "content": "word " * 2000}])


def test_a_wrong_key_stops_the_run_and_is_not_shown(name, monkeypatch):
    monkeypatch.setenv("PERSONA_API_KEY", "a-wrong-key")
    with open_model(name, cache="off") as model, pytest.raises(FatalModelError, match="PERSONA_API_KEY") as caught:
        model(FRANCE)
    assert "a-wrong-key" not in str(caught.value)


def test_prompts_that_fit_alone_but_not_together_are_all_answered(model):
    def count(word):
        return model(
            [{"role": "user", "content": f"{word} " * 330}], max_tokens=8, allow_cut_off=True, allow_empty=True
        )

    model(FRANCE, max_tokens=40)
    with ThreadPoolExecutor(2) as threads:
        assert len(list(threads.map(count, ("one", "two")))) == 2


@pytest.mark.parametrize("through_proxy", [False, True])
def test_a_default_spec_runs_over_https_with_a_private_authority(pytester, port, monkeypatch, through_proxy):
    project, authority, tunnelled = Project(pytester), trustme.CA(), []
    spec = Path(shutil.copy(Path(__file__).parents[2] / "persona_specs" / "test_2_fidelity.py", pytester.path))
    authority.cert_pem.write_to_path(pytester.path / "ca.pem")
    monkeypatch.setenv("PERSONA_API_KEY", KEY)
    with (
        tls_front(port, authority.issue_cert("127.0.0.1", "llama.test")) as secure,
        proxy_to(secure, tunnelled) as proxy,
    ):
        for variable in ("HTTPS_PROXY", "https_proxy"):
            monkeypatch.setenv(variable, f"ann:secret@127.0.0.1:{proxy}")
        # Loopback is never sent through a proxy, so the server gets a name that only our proxy knows.
        model = f"smol@https://{'llama.test' if through_proxy else f'127.0.0.1:{secure}'}/v1"
        options = [spec.name, "-k", "knowledge", f"--persona-model={model}", "--persona-concurrency=1"]
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        assert "SSL_CERT_FILE" in project.run(*options).stdout.str()
        monkeypatch.setenv("SSL_CERT_FILE", str(pytester.path / "ca.pem"))
        assert project.run(*options, "--persona-setting=max_tokens=12", "--persona-allow-errors=1").ret == 0
    assert project.summary()["calls"]["made"] >= 12 and project.check()["score"] is not None
    assert all("Proxy-Authorization".lower() in head.lower() for head in tunnelled) and bool(tunnelled) == through_proxy
