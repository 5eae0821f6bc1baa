"""A local judge rates Europolis turns on the eight deliberation rubrics, against one forward pass per rubric.

Run from the repository's root: python -m benchmarks.local_rubrics
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import torch

from benchmarks.local_job import data_folder, open_noting, parser_for, plain_model, print_table
from persona_test.deliberation import RUBRICS
from persona_test.deliberation._europolis import load_europolis
from persona_test.judges import Judge

SPEAKER = "A citizen of the European Union who takes part in a poll on immigration."


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--texts", type=int, default=12)
    options = parser.parse_args()
    texts = random.Random(0).sample(list(load_europolis(data_folder("europolis")).texts), options.texts)
    model, ours = open_noting(options.model)
    with model, ThreadPoolExecutor(16) as threads:
        judge = Judge(model)
        list(threads.map(lambda text: judge.rate_all(text, RUBRICS, context=SPEAKER), texts))

    plain, prompts = plain_model(options.model), [ours.tokens(messages) for messages, _, _ in ours.weighed]
    start = time.perf_counter()
    with torch.inference_mode():
        for prompt in prompts:
            plain(torch.tensor([prompt]), use_cache=False, logits_to_keep=1).logits.log_softmax(-1)
    seconds = time.perf_counter() - start

    words = sum(len(text.split()) for text in texts) / len(texts)
    print(f"{len(texts)} texts of {words:.0f} words on average, {len(RUBRICS)} rubrics")
    rows = [("persona-test", ours.tokens_read, ours.seconds), ("a pass per rubric", sum(map(len, prompts)), seconds)]
    print_table(options.model, rows)


if __name__ == "__main__":
    main()
