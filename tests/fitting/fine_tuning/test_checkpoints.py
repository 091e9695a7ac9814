import pytest
import torch
from safetensors.torch import load_file

from hf_debias import DebiasWarning, InputError
from hf_debias.training import checkpoints
from hf_debias.training.loop import TrainingLoop

pytestmark = pytest.mark.usefixtures("tuned_wins")


class Killed(BaseException):
    pass


@pytest.fixture
def steps(monkeypatch):
    """The steps that were taken. The one whose number is `steps.fatal` never ends."""
    step, taken = TrainingLoop._step, type("Steps", (list,), {"fatal": None})()

    def counted(self, number, optimizer):
        if number == taken.fatal:
            raise Killed
        taken.append(number)
        return step(self, number, optimizer)

    monkeypatch.setattr(TrainingLoop, "_step", counted)
    return taken


@pytest.mark.parametrize("objective", ["logit_adjusted", "group_dro"])
def test_the_same_command_resumes_and_gives_the_unbroken_weights(
    run_cli, write_csv, reviews, deep_encoder, steps, tmp_path, objective
):
    command = ["fit", write_csv("train.csv", reviews(96, 0.7)), "--group-column", "style", "--encoder", deep_encoder]
    command += ["--fine-tune", "--learning-rate", 3e-3, "--epochs", 2, "--objective", objective, "--out"]
    assert run_cli(*command, tmp_path / "whole").status == 0
    assert steps == list(range(10))
    steps.fatal = 7
    with pytest.raises(Killed):
        run_cli(*command, tmp_path / "broken")
    assert len(list((tmp_path / "broken-checkpoints").iterdir())) == 1

    steps[:], steps.fatal = [], None
    assert "Resuming after step 5" in run_cli(*command, tmp_path / "broken").stderr
    assert steps == list(range(5, 10))
    whole, resumed = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "broken"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert not (tmp_path / "broken-checkpoints").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"learning_rate": 1e-3},
        {"prefix": "the "},
        {"prompts": {"confounders": {"style": {"old": "thou", "new": "lol"}}}},
    ],
)
def test_another_run_neither_reads_nor_replaces_a_checkpoint(fine_tune, steps, tmp_path, change):
    fine_tune(checkpoints=tmp_path, group_column="style")
    steps.clear()
    with pytest.warns(DebiasWarning, match="other data or options"):
        fine_tune(checkpoints=tmp_path, group_column="style", **change)
    assert (steps[0], len(list(tmp_path.iterdir()))) == (0, 2)


def test_a_damaged_checkpoint_is_passed_over(fine_tune, tmp_path):
    expected = fine_tune(checkpoints=tmp_path).state_dict()
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.warns(DebiasWarning, match="is damaged"):
        torch.testing.assert_close(fine_tune(checkpoints=tmp_path).state_dict(), expected)


def test_a_full_disk_does_not_end_the_training(fine_tune, steps, tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(checkpoints, "save_file", no_room)
    with pytest.warns(DebiasWarning, match="Going on without checkpoints"):
        fine_tune(checkpoints=tmp_path)
    assert (steps, list(tmp_path.iterdir())) == (list(range(5)), [])


def test_a_file_in_the_folders_place_is_refused_before_encoding(fine_tune, tmp_path, empty_cache):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="not a writable folder"):
        fine_tune(checkpoints=tmp_path / "taken")
    assert not empty_cache.exists()


def test_the_command_goes_on_if_its_own_folder_cannot_be_made(run_cli, write_csv, reviews, deep_encoder, tmp_path):
    (tmp_path / "model-checkpoints").touch()
    command = ["fit", write_csv("train.csv", reviews(32)), "--method", "erm", "--encoder", deep_encoder, "--fine-tune"]
    result = run_cli(*command, "--out", tmp_path / "model")
    assert (result.status, "cannot be resumed" in " ".join(result.stderr.split())) == (0, True)


def test_only_our_files_are_discarded(tmp_path):
    for name in ("notes.txt", f"fine-tuning-{'0' * 32}.safetensors"):
        (tmp_path / name).touch()
    checkpoints.discard_checkpoints(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]
