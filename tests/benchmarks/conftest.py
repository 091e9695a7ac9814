"""Synthetic copies of the sets, and the runner on tiny models."""

import numpy as np
import pytest
import tomli_w
from PIL import Image

from benchmarks import sets
from benchmarks.__main__ import main
from tests.zeroshot.conftest import backbones, few_random_features, letter_tokenizer, sentence_encoder  # noqa: F401


@pytest.fixture
def folder(tmp_path, monkeypatch, write_csv, reviews, review_prompts):
    """Word salad under the names of two sets of the suite, and noise under that of Waterbirds."""
    (tmp_path / "waterbirds.toml").write_bytes((sets.PROMPTS / "waterbirds.toml").read_bytes())
    monkeypatch.setattr(sets, "PROMPTS", tmp_path)
    rng = np.random.default_rng(0)
    for seed, split in enumerate(sets.SPLITS):
        for name in ("happy-country", "civilcomments-sample"):
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / f"{name}.toml").write_text(tomli_w.dumps(review_prompts))
            write_csv(f"{name}/{split}.csv", reviews(100, 0.85 if split == "train" else 0.5, seed + len(name)))
        (tmp_path / "waterbirds" / split).mkdir(parents=True)
        files = [f"{index}.png" for index in range(24)]
        for file in files:
            Image.fromarray(rng.integers(256, size=(2, 2, 3), dtype=np.uint8)).save(
                tmp_path / "waterbirds" / split / file
            )
        groups = {"label": ["landbird", "waterbird"] * 12, "background": ["land", "land", "water", "water"] * 6}
        write_csv(f"waterbirds/{split}/metadata.csv", {"file_name": files, **groups})
    return tmp_path


@pytest.fixture
def table(folder, tiny_encoder, capsys):
    """Run the command, and give its table's rows by their headings."""

    def run(name, *arguments, on="happy-country", status=0):
        encoder = [] if on == "waterbirds" else ["--encoder", tiny_encoder]
        capsys.readouterr()
        code = main([name, "--folder", str(folder), "--sets", *on.split(), *encoder, *map(str, arguments)])
        printed = capsys.readouterr()
        assert code == status, printed.err
        lines = [line[2:-2].split(" | ") for line in printed.out.splitlines() if line.startswith("| ")]
        return [dict(zip(lines[0], line, strict=True)) for line in lines[1:]] if status < 2 else printed.err

    return run
