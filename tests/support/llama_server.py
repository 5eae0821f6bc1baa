"""llama.cpp's server on loopback, with a SmolLM2 model behind it.

`python -m tests.support.llama_server [pytest arguments]` runs pytest against it, with the default model.
"""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import gguf
import safetensors.torch

from persona_test.models.local._files import fetch_files
from persona_test.models.options import DEFAULT_MODEL


def find_server():
    folders = [os.environ.get("PERSONA_TEST_TOOLS", ".tools/conda/bin"), os.environ.get("PATH", "")]
    return shutil.which("llama-server", path=os.pathsep.join(folders))


@contextlib.contextmanager
def serving(hub_name, *options):
    """Gives the port."""
    with tempfile.TemporaryDirectory() as folder:
        weights, log = Path(folder, "model.gguf"), Path(folder, "server.log")
        write_gguf(fetch_files(hub_name).weights, weights)
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        command = [find_server(), "--model", weights, "--host", "127.0.0.1", "--port", str(port), "--offline", *options]
        with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT) as server:
            try:
                wait_until_ready(server, port, log)
                yield port
            finally:
                server.kill()


def wait_until_ready(server, port, log):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            direct.open(f"http://127.0.0.1:{port}/health", timeout=5).close()
            return
        except OSError:
            time.sleep(0.1)
    raise RuntimeError(f"llama-server did not start:\n{log.read_text(errors='replace')[-2000:]}")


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


if __name__ == "__main__":
    if not find_server():
        sys.exit("Install llama-server first: micromamba create --prefix .tools/conda --channel conda-forge llama.cpp")
    name = os.environ.get("SERVED_MODEL", DEFAULT_MODEL).removeprefix("hf:")
    with serving(name, "--ctx-size", "16384", "--parallel", "4", "--kv-unified") as port:
        # The tag keeps the cache from run to run, though the port changes.
        options = [f"--persona-model={name}@http://127.0.0.1:{port}/v1#llama.cpp", "--persona-concurrency=4"]
        environment = {"PERSONA_CALL_TIMEOUT": "900", **os.environ}
        sys.exit(subprocess.call([sys.executable, "-m", "pytest", *options, *sys.argv[1:]], env=environment))
