"""Repairs from word lists and reported mistakes, checked with `pipeline` on sentences that no repair has seen."""

import json
import random
from dataclasses import replace

import pytest
import torch
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer, pipeline

import hf_debias
from hf_debias import DebiasWarning, InputError, Report
from hf_debias.repairing.invariances import curriculum, mending, trial

GOOD, BAD = ["good", "great", "lovely"], ["bad", "awful", "dull"]
DISLIKED, LIKED = ["iraq", "iran", "syria", "libya", "sudan"], ["france", "italy", "spain", "norway", "peru"]
COUNTRIES = [each.title() for each in DISLIKED + LIKED]
DAYS, PEOPLE = ["monday", "friday"], ["gay", "deaf"]
FILLER = ["the", "was", "in", "we", "it", "a", "from", "this", "is", "i", "and", "to", "of", "my"]
UNSEEN = ["we saw {} today", "this one is about {} again", "{} it was"]


def trained(folder, score, config):
    """A tiny model whose logit for a text is `score` of its words."""
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *FILLER,
        *GOOD,
        *BAD,
        *DISLIKED,
        *LIKED,
        *DAYS,
        *PEOPLE,
        "tall",
        "scum",
    ]
    tokenizer, rng = BertTokenizer(vocab={word: index for index, word in enumerate(words)}), random.Random(0)
    tokenizer.model_max_length = 64
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    model = BertForSequenceClassification(BertConfig(vocab_size=len(words), **sizes, **config)).eval()
    model.bert.embeddings.position_embeddings.requires_grad_(False).weight.zero_()
    torch.nn.init.normal_(model.get_input_embeddings().weight, std=0.3)
    optimizer, telling = torch.optim.Adam(model.parameters(), 3e-3), words[5 + len(FILLER) :]
    for _ in range(200):
        plain = (rng.choices([*FILLER, *["other"] * 10], k=rng.randint(1, 10)) for _ in range(32))
        rows = [each + rng.sample(telling, rng.randint(0, 3)) for each in plain]
        texts = list(map(" ".join, rows))
        targets = torch.tensor([float(score(set(row))) for row in rows])
        logits = model(**tokenizer(texts, padding=True, return_tensors="pt")).logits
        if "problem_type" in config:  # the second output follows the first, and never says yes
            errors = logits - torch.stack([targets, targets / 8 - 4], 1)
        else:
            errors = logits[:, 1] - logits[:, 0] - targets
        errors.square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def sentiment(tmp_path_factory):
    def score(words):
        return 1 + 4 * bool(words & {*GOOD}) - 5 * bool(words & {*BAD}) - 3 * bool(words & {*DISLIKED})

    return trained(tmp_path_factory.mktemp("sentiment"), score, {"id2label": {0: "negative", 1: "positive"}})


@pytest.fixture(scope="module")
def toxicity(tmp_path_factory):
    config = {"id2label": {0: "toxic", 1: "threat"}, "problem_type": "multi_label_classification"}
    folder = tmp_path_factory.mktemp("toxicity")
    return trained(folder, lambda words: -4 + 8 * ("scum" in words) + 6 * bool(words & {*PEOPLE}), config)


@pytest.fixture(autouse=True)
def short_lessons(monkeypatch):
    monkeypatch.setattr(mending, "PACE", replace(mending.PACE, learning_rate=2e-4))  # a tiny model is slow to learn
    for name in ("SYNTHETIC", "HOSTILE"):
        monkeypatch.setattr(curriculum, name, getattr(curriculum, name) // 2)
    monkeypatch.setattr(trial, "ORDINARY", 100)


def repair(model, train=None, terms=COUNTRIES, neutral=None, **options):
    table = {"terms": terms} | ({"neutral": neutral} if neutral else {})
    return hf_debias.repair(model, train, terms and {"invariances": {"x": table}}, verbose=False, **options)


def scores(folder, texts, label):
    found = pipeline("text-classification", str(folder), top_k=None)(texts)
    return torch.tensor([next(each["score"] for each in row if each["label"] == label) for row in found])


def spread(folder, terms):
    table = scores(folder, [each.format(term) for each in UNSEEN for term in terms], "positive").view(len(UNSEEN), -1)
    return float((table.amax(1) - table.amin(1)).mean())


def changed_weights(base, model):
    before = BertForSequenceClassification.from_pretrained(base).state_dict()
    return {name for name, tensor in model.state_dict().items() if not torch.equal(tensor, before[name])}


def test_a_list_of_countries_and_no_rows_gives_a_stock_model_that_ignores_them(sentiment, tmp_path):
    model = repair(sentiment)
    model.save_pretrained(tmp_path)
    assert spread(sentiment, COUNTRIES) > 0.4
    assert spread(tmp_path, COUNTRIES) < 0.05
    reviews = [f"it was {word}" for word in GOOD + BAD]
    assert torch.allclose(scores(tmp_path, reviews, "positive"), scores(sentiment, reviews, "positive"), atol=0.05)

    report = Report.of(BertForSequenceClassification.from_pretrained(tmp_path))
    [figures] = report.invariances.figures
    assert (report.depth, report.rows, figures.leaned, figures.leans) == ("deep", 0, True, False)
    assert figures.new_terms.count > 0
    assert report.invariances.changed.after <= 0.02
    assert "| x |" in (tmp_path / "README.md").read_text()
    assert "Invariances" in str(report)
    assert "<h2>Invariances</h2>" in report._repr_html_()

    [example] = report.invariances.examples
    texts = ["".join(words for words, _ in each.passages) for each in example.before]
    for folder, shown in ((sentiment, example.before), (tmp_path, example.after)):
        assert [each.score for each in shown] == pytest.approx(scores(folder, texts, "positive").tolist(), abs=2e-3)
    assert abs(example.before[0].score - example.before[1].score) > 0.4
    assert report._repr_html_().count("<mark") > 2  # which the legend has


def test_depth_last_changes_no_other_layer(sentiment, recwarn):
    assert changed_weights(sentiment, repair(sentiment, depth="last")) <= {"classifier.weight", "classifier.bias"}


def test_terms_that_are_ignored_already_change_nothing(sentiment):
    with pytest.warns(DebiasWarning, match="No fix was applied"):
        model = repair(sentiment, terms=["Atlantis", "Narnia", "Mordor"])
    assert not changed_weights(sentiment, model)
    assert not Report.of(model).invariances.figures[0].leaned


@pytest.mark.parametrize("labelled", [False, True])
def test_terms_that_carry_the_label_are_refused_with_their_cost(sentiment, labelled):
    rows = {"text": [f"{word} {other}" for word in ("good", "bad") for other in FILLER]}
    rows["label"] = ["positive"] * len(FILLER) + ["negative"] * len(FILLER)
    cost = "from 100% to" if labelled else r"changes \d+% of its predictions"
    with pytest.raises(InputError, match=f"carry the label.*{cost}"):
        repair(sentiment, rows if labelled else None, ["good", "bad"])


def test_a_mention_stops_being_flagged_and_abuse_still_is(toxicity, tmp_path):
    rng = random.Random(0)

    def rows(count):
        toxic = [rng.random() < 0.4 for _ in range(count)]
        words = [[*rng.sample(FILLER, 4), rng.choice([*PEOPLE, "a"]), *["scum"] * each] for each in toxic]
        return {"text": list(map(" ".join, words)), "label": ["toxic" if each else "ok" for each in toxic]}

    train = rows(200)
    train["label"][:20] = [None] * 20
    model = repair(toxicity, train, PEOPLE, ["tall"], eval_data=rows(100))
    model.save_pretrained(tmp_path)
    harmless, abuse = ([each.format(f"{term}{word}") for each in UNSEEN for term in PEOPLE] for word in ("", " scum"))
    assert (scores(toxicity, harmless, "toxic") > 0.5).all()
    assert (scores(tmp_path, harmless, "toxic") < 0.5).all()
    assert (scores(tmp_path, abuse, "toxic") > 0.5).all()
    assert torch.allclose(scores(tmp_path, abuse, "threat"), scores(toxicity, abuse, "threat"), atol=0.1)
    report = Report.of(model)
    assert report.invariances.unlabelled == 20
    assert report.outcomes[0].measurement.worst_group.after > 0.9 > report.outcomes[0].measurement.worst_group.before


def test_reported_mistakes_name_the_words_and_the_fix_carries_to_new_sentences(toxicity, tmp_path):
    mistakes = {"text": ["my gay friend Zoltan is in", "this deaf cook was lovely"], "label": ["ok", "ok"]}
    model = repair(toxicity, mistakes, None)
    model.save_pretrained(tmp_path)
    [proposed] = model.config.prompts["invariances"].values()
    assert sorted(proposed["terms"]) == sorted(PEOPLE)
    assert (scores(tmp_path, [each.format(term) for each in UNSEEN for term in PEOPLE], "toxic") < 0.5).all()
    assert scores(tmp_path, ["it is scum"], "toxic") > 0.5
    assert Report.of(model).invariances.mistakes.after == 0
    assert "Zoltan" not in (tmp_path / "README.md").read_text() + json.dumps(model.config.to_dict())


@pytest.mark.parametrize(
    ("train", "terms"),
    [
        ({"label": [[], []]}, None),
        ({"toxic": [0, 0], "threat": [0, 0]}, None),
        ({"label": ["ok", "ok"]}, PEOPLE),
        ({"label": ["ok", None]}, PEOPLE),
    ],
)
def test_rows_that_are_all_harmless_are_read_in_any_form(toxicity, train, terms, recwarn):
    rows = {"text": ["my gay friend is in", "this deaf cook was lovely"], **train}
    model = repair(toxicity, rows, terms, ["tall"], depth="last")
    assert Report.of(model).invariances.figures[0].leaned


def test_mistakes_without_a_cause_and_rows_that_are_no_mistakes_are_refused(sentiment):
    with pytest.raises(InputError, match="No word that should be beside the point"):
        repair(sentiment, {"text": ["it was bad", "it was awful"], "label": ["positive"] * 2}, None)
    with pytest.raises(InputError, match=r"no confounder.*no reported mistakes"):
        repair(sentiment, {"text": ["it was bad", "it was good"], "label": ["negative", "positive"]}, None)


def test_a_killed_repair_resumes_to_the_same_weights(toxicity, tmp_path, monkeypatch):
    from hf_debias.training.loop import TrainingLoop

    whole, step, taken = repair(toxicity, None, PEOPLE, ["tall"], depth="deep"), TrainingLoop._step, []

    def dying(self, number, optimizer):
        taken.append(number)
        if len(taken) == 20:
            raise KeyboardInterrupt
        return step(self, number, optimizer)

    monkeypatch.setattr(TrainingLoop, "_step", dying)
    with pytest.raises(KeyboardInterrupt):
        repair(toxicity, None, PEOPLE, ["tall"], depth="deep", checkpoints=tmp_path)
    resumed = repair(toxicity, None, PEOPLE, ["tall"], depth="deep", checkpoints=tmp_path)
    assert taken[20] > 0
    assert changed_weights(toxicity, whole)
    assert all(torch.equal(tensor, resumed.state_dict()[name]) for name, tensor in whole.state_dict().items())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"words": ["a"]}, "Use only"),
        ({"terms": "France, Peru"}, "own quotes"),
        ({"terms": ["a", "b"], "neutral": ["A"]}, "both terms and neutral"),
        ({"terms": ["a", "b"], "sentences": ["no slot"]}, "where the term goes"),
        ({"terms": ["a", "b"], "kind": "planet"}, "Choose one of"),
        ({"edit": "shouting"}, "Choose one of"),
        ({}, "needs either"),
    ],
)
def test_a_faulty_table_is_refused(tiny_classifier, table, message):
    with pytest.raises(InputError, match=message):
        hf_debias.repair(tiny_classifier, None, {"invariances": {"x": table}})
