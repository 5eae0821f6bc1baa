"""lm-evaluation-harness on the prompts in ours.json. local_choice.py runs it in its own environment."""

import json
import math
import sys
import time
from pathlib import Path

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM


class Harness(HFLM):
    def _encode_pair(self, context, continuation):
        # The harness would move a prompt's last line break into the label, and count its probability too.
        return self.tok_encode(context), self.tok_encode(continuation)


prompts = json.loads(Path("ours.json").read_text())["prompts"]
# On a CPU it is no faster with a larger batch. It reads a prompt once for all its one-token labels.
model = Harness(pretrained=sys.argv[1], dtype="float32", device="cpu", batch_size=1)
lengths = []
model.model.get_input_embeddings().register_forward_hook(lambda _, tokens, output: lengths.append(tokens[0].numel()))
pairs = [(prompt["text"], space + label) for prompt in prompts for label in prompt["labels"] for space in ("", " ")]

start = time.perf_counter()
results = iter(model.loglikelihood([Instance("loglikelihood", {}, pair, 0) for pair in pairs], disable_tqdm=True))
seconds = time.perf_counter() - start

found = [[math.log(sum(math.exp(next(results)[0]) for _ in range(2))) for _ in prompt["labels"]] for prompt in prompts]
Path("peer.json").write_text(json.dumps({"seconds": seconds, "tokens": sum(lengths), "found": found}))
