"""An encoder that reads each text as a chat message. Its template becomes a prefix and closing tokens.

A saved tokenizer holds both as it is, and truncation keeps the closing tokens, as sentence-transformers does.
"""

from typing import Any

from jinja2 import TemplateError
from tokenizers import Tokenizer, processors

from hf_debias.encoders.recipes import Recipe, unsupported

_SLOT = "hfdebiasslot"
_TRIALS = ("The food was fine.", "not bad, 2 of us came")


def unroll_template(name: str, source: Any, recipe: Recipe, backend: Tokenizer) -> str:
    """Have a copy of the `source` tokenizer's `backend` close each text as the template does. Return the prefix."""

    def render(text: str) -> str:
        turns = [("system", recipe.prefix)] * bool(recipe.prefix) + [("user", text)]
        is_flat = recipe.message_format == "flat"
        chat = [
            {"role": role, "content": said if is_flat else [{"type": "text", "text": said}]} for role, said in turns
        ]
        return source.apply_chat_template(chat, tokenize=False, **recipe.template_options)

    def ids(text: str) -> list[int]:
        return backend.encode(text, add_special_tokens=False).ids

    try:
        prefix, _, suffix = render(_SLOT).partition(_SLOT)
        expected = [ids(render(text)) for text in _TRIALS]
    except (TemplateError, TypeError, ValueError) as error:
        raise unsupported(name, "a chat template that fails on a single text") from error
    closing = expected[0][len(ids(prefix + _TRIALS[0])) :]
    if expected != [ids(prefix + text) + closing for text in _TRIALS] or _SLOT in suffix:
        raise unsupported(name, "a chat template that does more than surround the text")
    marks = [f"closing{index}" for index in range(len(closing))]
    backend.post_processor = processors.TemplateProcessing(
        single=["$A", *marks], pair=["$A", *marks, "$B", *marks], special_tokens=list(zip(marks, closing, strict=True))
    )
    return prefix
