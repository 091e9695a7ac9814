"""Have a release save the files that its users have. `python -m tests.release.saved FOLDER REVIEWS ENCODER`.

Run it once per release, with that release's code. Pickles and the models' copies of our code are left out.
"""

import csv
import json
import os
import pickletools
import shutil
import sys
import tempfile
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
import transformers
from datasets import Dataset
from torch.optim.optimizer import register_optimizer_step_pre_hook

import hf_debias

RELEASES = ("0_1_0", "01b3324")
LATEST = RELEASES[-1]
PROBE = "thou art lovely"
PROMPTS = {
    "labels": {"toxic": "bad awful", "ok": "good great"},
    "confounders": {"style": {"old": "thou hath verily art", "new": "lol dude omg kinda"}},
}
OBJECTIVES = ("logit_adjusted", "group_dro")
ANSWERED = 8


def columns(saved):
    with (saved / "reviews.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    return {name: [row[name] for row in rows] for name in rows[0]}


def fit(saved, prompts=None, **options):
    return hf_debias.fit(saved / "reviews.csv", prompts, encoder=saved / "tiny-e5", verbose=False, **options)


def fine_tune(saved, objective):
    """The groups are a column, so that nothing in the checkpoint's name rests on a sum's last digits."""
    options = {"objective": objective, "epochs": 1, "learning_rate": 3e-3, "checkpoints": saved / objective}
    return fit(saved, group_column="style", fine_tune=True, **options)


@contextmanager
def adam_steps(limit=None):
    """Yield a list that gets the weights and moments before each step. The step after `limit` is interrupted."""
    steps = []

    def note(optimizer, *_):
        if isinstance(optimizer, torch.optim.Adam):
            if len(steps) == limit:
                raise KeyboardInterrupt
            states = [{"weight": weight, **state} for weight, state in optimizer.state.items()]
            steps.append([{name: each.detach().clone() for name, each in state.items()} for state in states])

    with register_optimizer_step_pre_hook(note), suppress(KeyboardInterrupt):
        yield steps


def make_trainer(saved, folder, **options):
    """Plain SGD at a constant rate has no state, so a checkpoint resumes exactly without its pickles."""
    model, data = transformers.AutoModel.from_pretrained(saved / "model"), columns(saved)
    labels = [model.config.label2id[label] for label in data["label"]]
    rows = Dataset.from_dict({**model.tokenizer(data["text"]), "label": labels, "group": data["style"]})
    steps = {
        "optim": "sgd",
        "learning_rate": 0.001,
        "lr_scheduler_type": "constant",
        "max_steps": 4,
        "logging_steps": 1,
    }
    arguments = hf_debias.GroupRobustTrainingArguments(
        folder, dro_step_size=0.3, use_cpu=True, disable_tqdm=True, report_to="none", **steps, **options
    )
    return hf_debias.GroupRobustTrainer(
        model, arguments, train_dataset=rows, eval_dataset=rows, processing_class=model.tokenizer
    )


def scores(model):
    """Those of a model of ours, or of any classifier's folder."""
    given = {"model": str(model)} if isinstance(model, Path) else {"model": model, "tokenizer": model.tokenizer}
    result = transformers.pipeline("text-classification", **given)(PROBE, top_k=2)
    return {each["label"]: each["score"] for each in result}


def own_classes_in(pickled):
    with zipfile.ZipFile(pickled) as archive:
        data = archive.read(next(name for name in archive.namelist() if name.endswith("data.pkl")))
    return [name for code, name, _ in pickletools.genops(data) if code.name == "GLOBAL" and "hf_debias" in name]


@torch.no_grad()
def save_leaning_classifier(saved, folder):
    """A stock classifier that tells the style, and takes it for the label."""
    data, tokenizer = columns(saved), transformers.AutoTokenizer.from_pretrained(saved / "tiny-e5")
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(
        saved / "tiny-e5", id2label={0: "ok", 1: "toxic"}, initializer_range=0.1
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    features = model.bert(**tokenizer(data["text"], padding=True, return_tensors="pt")).pooler_output
    targets = torch.tensor([[-3.0, 3.0] if style == "old" else [3.0, -3.0] for style in data["style"]])
    weight = torch.linalg.lstsq(features - features.mean(0), targets).solution
    model.classifier.load_state_dict({"weight": weight.T, "bias": -features.mean(0) @ weight})
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def save_answers(saved):
    """In each file, one question is skipped and two are still open."""
    truth = dict(zip(columns(saved)["text"], columns(saved)["style"], strict=True))
    for name in ("answers.csv", "answers.xlsx"):
        skips = iter([None])
        fit(saved, PROMPTS, ask=lambda text, *_: next(skips, truth[text]), ask_count=ANSWERED, answers=saved / name)  # noqa: B023
        fit(saved, PROMPTS, ask_count=ANSWERED + 2, answers=saved / name)


def save_interrupted_fine_tuning(saved, objective):
    """Return the number of steps of the whole run."""
    with adam_steps() as whole:
        fine_tune(saved, objective)
    shutil.rmtree(saved / objective)
    with adam_steps(limit=len(whole) - 2):
        fine_tune(saved, objective)
    return len(whole)


def save(saved, scratch):
    data, encoder = saved / "reviews.csv", saved / "tiny-e5"
    os.environ |= {"HF_DEBIAS_CACHE": str(saved / "cache"), "HF_DEBIAS_PRECISION": "float32"}
    hf_debias.discover(data, encoder=encoder).save(saved / "prompts.toml")
    os.environ["HF_DEBIAS_CACHE"] = str(scratch / "cache")
    model = fit(saved, saved / "prompts.toml", eval_data=data)
    model.save_pretrained(saved / "model")
    save_leaning_classifier(saved, scratch / "base")
    hf_debias.discover(data, model=scratch / "base", encoder=encoder).save(saved / "slices.toml")
    repaired = hf_debias.repair(scratch / "base", data, PROMPTS, group_column="style", eval_data=data, encoder=encoder)
    repaired.save_pretrained(saved / "repaired")
    save_answers(saved)
    trainer = make_trainer(saved, scratch / "run", save_steps=2)
    trainer.train()
    shutil.copytree(scratch / "run" / "checkpoint-2", saved / "checkpoint-2")
    facts = {
        "transformers": transformers.__version__,
        "scores": scores(model),
        "repaired": scores(saved / "repaired"),
        "prompts": {file.name: scores(fit(saved, file, method="prift-refined")) for file in saved.glob("*.toml")},
        "fine_tuning_steps": {each: save_interrupted_fine_tuning(saved, each) for each in OBJECTIVES},
        "pickled_classes": own_classes_in(saved / "checkpoint-2" / "training_args.bin"),
        "trained": {"scores": scores(trainer.model), "group_weights": trainer.group_weights},
        "trainer_keys": sorted({*trainer.state.log_history[-2], *trainer.evaluate()}),
    }
    (saved / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    for file in list(saved.glob("*/*")):
        if file.suffix in (".bin", ".pt", ".pth", ".py"):
            file.unlink()


if __name__ == "__main__":
    folder, reviews, encoder = map(Path, sys.argv[1:])
    shutil.copytree(encoder, folder / "tiny-e5")
    shutil.copyfile(reviews, folder / "reviews.csv")
    with tempfile.TemporaryDirectory() as temporary:
        save(folder, Path(temporary))
