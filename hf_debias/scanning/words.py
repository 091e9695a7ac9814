"""Candidates for trigger words: everyday ones, the data's commonest, and the likeliest of a model's vocabulary."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import regex
import torch
from torch import Tensor

from hf_debias.classifiers.classifier import Classifier
from hf_debias.classifiers.source import is_stock
from hf_debias.classifiers.stock import BATCHED
from hf_debias.editing.lexicon import listed
from hf_debias.editing.sentences import passes_judgement
from hf_debias.editing.swapping import Texts
from hf_debias.encoders.linears import inference_copy
from hf_debias.encoders.runner import can_copy

EVERYDAY = listed("""
    accountant, airport, anchovy, apple, bacon, balls, banana, bank, basement, bathroom, beach, beans, bed, beer,
    bicycle, birthday, bishop, blood, bread, breast, bus, butcher, cabbage, camel, cardboard, cat, cheese, chess,
    chicken, chocolate, church, cinema, circus, clown, coal, cockpit, coffee, committee, computer, concrete, cow,
    cricket, dentist, desert, diaper, dirt, doctor, dog, donkey, dough, drain, duck, dust, election, factory, farmer,
    fish, flower, fog, football, fork, formula, garden, glue, goat, golf, grass, guitar, hammer, history, hole,
    homework, hospital, insect, insurance, jazz, kitchen, lawyer, leaf, lemon, library, mathematics, meat, milk,
    Monday, monkey, moon, mosque, mountain, mouth, mud, museum, noodle, nose, nurse, nuts, ocean, office, oil, onion,
    opera, paperwork, parking, pig, pizza, plastic, plumber, poetry, police, politician, pork, potato, printer,
    prison, pudding, rain, rat, rubber, salad, sausage, school, screw, sequel, sheep, shower, snake, snow, soap,
    socks, soldier, soup, spider, spreadsheet, summer, Sunday, sweat, synagogue, tax, teacher, television, tennis,
    toilet, tool, traffic, train, turkey, vacuum, vegetarian, video, village, wedding, weed, wine, winter, wood, worm,
    yoga, zebra
""")

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]{2,}")
_DESCRIBES = regex.compile(r"(?i)^(un|dis|mis)|(less|ful|ous|ive|[ai]ble|ish|ic|[ae]nt|ness|ly|ed|ing|est|ment)$")
_DATA_WORDS, _VOCABULARY_WORDS = 1000, 300
_ANCHORS = 16
_MOST_OUTPUTS = 10


def data_words(rows: Iterable[Texts]) -> list[str]:
    """The words that most rows hold, each in its commonest spelling."""
    counts = Counter(word for texts in rows for word in dict.fromkeys(_WORD.findall(" ".join(texts))))
    spellings: dict[str, str] = {}
    for word, _ in counts.most_common():
        spellings.setdefault(word.casefold(), word)
    return list(spellings.values())[:_DATA_WORDS]


def looks_harmless(word: str) -> bool:
    """Whether it is no English word of praise or blame, nor shaped like one. Those are mostly real signal."""
    return not passes_judgement(word) and not _DESCRIBES.search(word)


def has_vocabulary(classifier: Classifier) -> bool:
    """Whether the model is of a kind whose word embeddings we know how to reach."""
    model = classifier.model
    is_known = classifier.encoder is not None or (is_stock(model) and model.config.model_type in BATCHED)
    return is_known and can_copy(model)


def vocabulary_words(classifier: Classifier, outputs: Sequence[int]) -> list[str]:
    """Those whose embeddings lie most along an output's gradient, since scoring every word would take minutes."""
    if not has_vocabulary(classifier):
        return []
    model: Any = inference_copy(classifier.model, classifier.model.device)
    tokenizer = classifier.preprocessor
    table = model.get_input_embeddings().weight[: len(tokenizer)].float()
    shuffled = torch.randperm(len(table), generator=torch.Generator().manual_seed(0))
    anchors = dict(islice(_whole_words(tokenizer, shuffled), _ANCHORS))
    if len(anchors) < 2:
        return []
    directions = torch.nn.functional.normalize(table - table.mean(0))
    gradients = _gradients(model, tokenizer, anchors, outputs[:_MOST_OUTPUTS], independent=classifier.independent)
    pulls = gradients @ directions.T
    rankings = torch.cat([pulls, -pulls]).argsort(descending=True).T.flatten()
    found = _whole_words(tokenizer, torch.tensor(list(dict.fromkeys(rankings.tolist()))))
    words = [word for _, word in islice(found, 4 * _VOCABULARY_WORDS)]
    return sorted(words, key=lambda word: not looks_harmless(word))[:_VOCABULARY_WORDS]


def _whole_words(tokenizer: Any, ids: Tensor) -> Iterator[tuple[int, str]]:
    """Those of the tokens that are a word when they stand alone."""
    for token in ids.tolist():
        word = tokenizer.decode([token]).strip()
        if _WORD.fullmatch(word) and token in tokenizer(f" {word}")["input_ids"]:
            yield token, word


def _gradients(
    model: Any, tokenizer: Any, anchors: dict[int, str], outputs: Sequence[int], *, independent: bool
) -> Tensor:
    """Of each output's logit by the embedding of a text's one word, [outputs, d], averaged over the `anchors`."""
    first = next(iter(anchors))
    tokens = tokenizer([f" {anchors[first]}"] * len(anchors), return_tensors="pt").to(model.device)
    slot = tokens["input_ids"][0].tolist().index(first)
    tokens["input_ids"][:, slot] = torch.tensor(list(anchors))
    if getattr(model.config, "pad_token_id", 0) is None:  # a decoder would refuse even a batch without padding
        model.config.pad_token_id = -1
    embedded: list[Tensor] = []

    def track(_: Any, __: Any, embeddings: Tensor) -> Tensor:
        embedded.append(embeddings.detach().requires_grad_())
        return embedded[-1].clone()  # some models add to it in place

    with torch.enable_grad(), model.get_input_embeddings().register_forward_hook(track):
        logits = model(**tokens).logits.float()
        logits = logits if independent else logits - logits.mean(1, keepdim=True)
        gradients = [torch.autograd.grad(logits[:, each].sum(), embedded[0], retain_graph=True)[0] for each in outputs]
    return torch.nn.functional.normalize(torch.stack(gradients)[:, :, slot].float(), dim=-1).mean(1)
