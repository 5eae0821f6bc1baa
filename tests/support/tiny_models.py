"""Tiny models with random weights, and what transformers itself computes for them."""

import math

import tokenizers
import torch
import transformers

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_SIZES = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 2048,
    # Large enough for every token of a prompt to move the output.
    "initializer_range": 0.15,
}


def make_tokenizer(template=CHATML, *, adds_start=False):
    """A token per byte, and one for " A" and for " B"."""
    names = ["<s>", "<|im_start|>", "<|im_end|>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "ĠA", "ĠB"]
    vocabulary = {name: index for index, name in enumerate(names)}
    core = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [("Ġ", "A"), ("Ġ", "B")]))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    core.add_special_tokens(names[:3])
    if adds_start:
        core.post_processor = tokenizers.processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="<|im_end|>", chat_template=template
    )


def save_model(folder, kind="llama", *, seed=0, dtype=torch.bfloat16, template=CHATML, **settings):
    tokenizer = make_tokenizer(template)
    tokens = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 2, "pad_token_id": 2}
    config = transformers.AutoConfig.for_model(kind, **{**_SIZES, **tokens, **settings})
    torch.manual_seed(seed)
    transformers.AutoModelForCausalLM.from_config(config).to(dtype).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


class Reference:
    """One prompt at a time, in float32, with none of our code."""

    def __init__(self, name):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager"
        )

    def prompt(self, messages):
        continued = messages[-1]["role"] == "assistant"
        return self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=not continued, continue_final_message=continued, return_dict=False
        )

    @torch.no_grad()
    def probability(self, messages, text):
        prompt, ending = self.prompt(messages), self.tokenizer.encode(text, add_special_tokens=False)
        logits = self.model(torch.tensor([prompt + ending]), use_cache=False).logits[0, len(prompt) - 1 : -1]
        return float(logits.double().softmax(-1)[range(len(ending)), ending].prod())

    def weigh(self, messages, labels):
        return [math.log(sum(self.probability(messages, form) for form in (x, " " + x))) for x in labels]

    def write(self, messages, tokens, **settings):
        prompt = torch.tensor([self.prompt(messages)])
        output = self.model.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=tokens, do_sample=False, **settings
        )
        reply = output[0, prompt.shape[1] :]
        return self.tokenizer.decode(reply, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def chat(question, persona="You are Ada, a fictional baker."):
    return [{"role": "system", "content": persona}, {"role": "user", "content": question}]
