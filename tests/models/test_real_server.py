"""The OpenAI-compatible route against llama.cpp's server, with SmolLM2-135M behind it."""

import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import pytest
import safetensors.torch

from persona_test.core.errors import FatalModelError, ModelError, PromptTooLong
from persona_test.models import open_model
from persona_test.models.local._files import fetch_files

pytestmark = pytest.mark.real_model

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "a-key-for-this-test"
FRANCE = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What is the capital of France?"}]


def write_gguf(folder, path):
    config, tokenizer, tokenizer_config = (
        json.loads((folder / f"{name}.json").read_bytes()) for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types([gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in vocabulary])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer_config["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    width = config["hidden_size"] // config["num_attention_heads"]
    for name, weight in safetensors.torch.load_file(folder / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:
            # transformers rotates the two halves of a head, and llama.cpp its neighbouring pairs.
            weight = weight.reshape(-1, 2, width // 2, weight.shape[1]).transpose(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weight.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def find_server():
    tools = os.environ.get("PERSONA_TEST_TOOLS")
    folders = [str(Path(tools) / "bin"), tools] if tools else []
    if program := shutil.which("llama-server", path=os.pathsep.join([*folders, os.environ.get("PATH", "")])):
        return program
    reason = "no llama-server: put it on PATH, or in the bin folder of PERSONA_TEST_TOOLS"
    return pytest.fail(reason) if os.environ.get("PERSONA_TEST_REQUIRE_ALL") else pytest.skip(reason)


def wait_until_ready(server, url, log):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            direct.open(f"{url}/health", timeout=5).close()
            return
        except OSError:
            time.sleep(0.1)
    pytest.fail(f"llama-server did not start:\n{log.read_text(errors='replace')[-2000:]}")


@pytest.fixture(scope="module")
def name(tmp_path_factory):
    program, folder = find_server(), tmp_path_factory.mktemp("llama-server")
    weights, log = folder / "smol.gguf", folder / "server.log"
    write_gguf(fetch_files(SMOL).weights, weights)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [program, "--model", weights, "--host", "127.0.0.1", "--port", str(port), "--api-key", KEY]
    command += ["--ctx-size", "1024", "--parallel", "2", "--threads", "1", "--no-warmup", "--offline"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT) as server:
        try:
            wait_until_ready(server, f"http://127.0.0.1:{port}", log)
            yield f"smol@http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
            weights.unlink()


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


def test_a_reply_cut_off_is_an_error_and_a_stop_is_not(model):
    with pytest.raises(ModelError, match="max_tokens=2"):
        model(FRANCE, max_tokens=2)
    assert model(FRANCE, max_tokens=40, stop=[" France"]) == "The capital of"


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
