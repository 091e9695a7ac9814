"""Short answers from a language model, on this machine or behind an endpoint."""

import re
from collections.abc import Callable

import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from hf_debias.encoders.endpoint import Endpoint, without_thoughts
from hf_debias.encoders.loading import load_config, load_weights, loading

Answerer = Callable[[list[str]], list[str]]

_MAX_TOKENS = 40
_TEMPERATURE = 0.7
_LIST_MARK = re.compile(r"^(\d+[.)]|[-*•])\s+")


def open_language_model(name: str | None, endpoint: str | None, seed: int) -> Answerer:
    """A function from questions to answers. With an `endpoint`, `name` is the model's name there."""
    return _remote(name, endpoint, seed) if endpoint else _local(str(name), seed)


def first_sentence(answer: str) -> str:
    """The first sentence that is not an introduction such as "Here is one:"."""
    lines = (_LIST_MARK.sub("", line.strip()).strip('"* ') for line in without_thoughts(answer).splitlines())
    line = next((line for line in lines if line and not line.endswith(":")), "")
    return re.split(r"(?<=[.!?])\s", line)[0]


def _local(name: str, seed: int) -> Answerer:
    role = "language model"
    seq2seq = load_config(name, role).is_encoder_decoder
    model = load_weights(AutoModelForSeq2SeqLM if seq2seq else AutoModelForCausalLM, name, role)
    if model.device.type == "cpu":  # most processors only emulate half precision
        model.float()
    with loading(name, role):
        tokenizer = AutoTokenizer.from_pretrained(
            name, trust_remote_code=False, padding_side="right" if seq2seq else "left"
        )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token

    def answer(questions: list[str]) -> list[str]:
        if tokenizer.chat_template:
            chats = [[{"role": "user", "content": question}] for question in questions]
            questions = tokenizer.apply_chat_template(
                chats, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        tokens = tokenizer(
            questions,
            padding=True,
            add_special_tokens=not tokenizer.chat_template,
            return_token_type_ids=False,
            return_tensors="pt",
        ).to(model.device)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            output = model.generate(
                **tokens,
                do_sample=True,
                temperature=_TEMPERATURE,
                max_new_tokens=_MAX_TOKENS,
                pad_token_id=tokenizer.pad_token_id,
            )
        return tokenizer.batch_decode(
            output[:, 0 if seq2seq else tokens.input_ids.shape[1] :], skip_special_tokens=True
        )

    return answer


def _remote(name: str | None, url: str, seed: int) -> Answerer:
    endpoint = Endpoint(url, model=name, max_tokens=_MAX_TOKENS, temperature=_TEMPERATURE, seed=seed)
    return lambda questions: list(map(endpoint.ask, questions))
