import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import evaluate
import pytest

from hf_debias.auditing.spaces import write_space
from hf_debias.data import paths
from hf_debias.hub.registration import METRICS, metric_folder

F = {"references": [1, 1, 0, 0, 1, 1, 0, 0], "predictions": [1, 1, 0, 0, 1, 0, 1, 1], "groups": list("aaaabbbb")}
EXPECTED = {"worst_group_accuracy": 0.0, "equal_opportunity_gap": 0.5, "equalized_odds_gap": 1.5}


def test_by_name_from_any_folder_without_a_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("used the network"))
    assert evaluate.combine(list(EXPECTED)).compute(**F).items() >= EXPECTED.items()


@pytest.mark.parametrize("name", EXPECTED)
def test_by_path(name):
    metric = evaluate.load(str(metric_folder(name)))
    assert (metric.name, metric.compute(**F)[name]) == (name, EXPECTED[name])


def test_several_processes_pool_their_rows(tmp_path):
    options = {"num_process": 2, "experiment_id": "pooled", "cache_dir": str(tmp_path)}
    metrics = [evaluate.load("equalized_odds_gap", process_id=rank, **options) for rank in (0, 1)]
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda rank: metrics[rank].compute(**{k: v[rank::2] for k, v in F.items()}), (0, 1))
    assert (first["equalized_odds_gap"], second) == (1.5, None)


def test_a_checkout_wins_over_the_packaged_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "__file__", str(tmp_path / "hf_debias" / "data" / "packaged.py"))
    (tmp_path / "metrics" / "m").mkdir(parents=True)
    assert metric_folder("m") == tmp_path / "hf_debias" / "metrics" / "m"
    (tmp_path / "pyproject.toml").touch()
    assert metric_folder("m") == tmp_path / "metrics" / "m"


def test_spaces_need_no_package_and_the_libraries_may_be_imported_first(tmp_path):
    """One process for both, since it is slow to start. The other import order is this process's."""
    for name in METRICS:
        write_space(name, tmp_path / "spaces" / name)
    script = f"""
import gc, sys
gc.disable()
from evaluate import load
sys.modules["hf_debias"] = None
print([load(f"spaces/{{name}}").compute(**{F})[name] for name in {list(EXPECTED)}])
assert tuple(load(f"spaces/{{name}}").name for name in {METRICS}) == {METRICS}
del sys.modules["hf_debias"]
import hf_debias
print([load(name).compute(**{F})[name] for name in {list(EXPECTED)}])
assert tuple(load(name).name for name in {METRICS}) == {METRICS}
from transformers import AutoConfig
assert type(AutoConfig.for_model("prift")) is hf_debias.PriftConfig
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == [str(list(EXPECTED.values()))] * 2
