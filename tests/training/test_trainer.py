import os
import signal
import socket
import subprocess
import sys
import time

import pytest

torch = pytest.importorskip("torch")

from roadsight import InputError
from roadsight.training import trainer
from roadsight.training.checkpoint import Checkpoint
from roadsight.training.trainer import Batch, Schedule, Task, drawn, fit

# Trains without the export, which takes longer than these runs do.
TRAIN = """
import sys
from dataclasses import replace
from pathlib import Path
from roadsight.training.paper_recipe import Data, Hardware, PaperRecipe
from roadsight.training.presets import load_preset
preset = replace(load_preset(sys.argv[1]), epochs=12)
PaperRecipe(preset, Data([Path(sys.argv[2])]), Path(sys.argv[3]), hardware=Hardware("cpu", "float32")).train()
"""


def start(tiny, pairs, out, **variables):
    return subprocess.Popen(
        [sys.executable, "-c", TRAIN, tiny, pairs, out], env=os.environ | {"OMP_NUM_THREADS": "1"} | variables
    )


@pytest.fixture(scope="module")
def alone(tiny, pairs, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    assert start(tiny, pairs, out).wait() == 0
    return Checkpoint.load(out / "tiny.safetensors")


def test_two_processes_train_as_one_does_with_their_whole_batch(tiny, pairs, tmp_path, alone):
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    both = [
        start(tiny, pairs, tmp_path, RANK=rank, LOCAL_RANK=rank, GLOO_SOCKET_IFNAME="lo", **shared) for rank in "01"
    ]
    assert [process.wait(300) for process in both] == [0, 0]
    together = Checkpoint.load(tmp_path / "tiny.safetensors")
    assert len(together.history) == len(alone.history) == 10
    for ours, theirs in zip(together.history, alone.history, strict=True):
        assert ours == pytest.approx(theirs, rel=1e-4)


def test_a_run_that_is_killed_resumes_to_the_same_weights(tiny, pairs, tmp_path, alone):
    process = start(tiny, pairs, tmp_path)
    while not (tmp_path / "tiny.safetensors").exists() and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert Checkpoint.load(tmp_path / "tiny.safetensors").step < 12
    assert start(tiny, pairs, tmp_path).wait() == 0
    resumed = Checkpoint.load(tmp_path / "tiny.safetensors")
    assert resumed.history == alone.history
    assert all(torch.equal(value, resumed.tensors["model"][name]) for name, value in alone.tensors["model"].items())


def identity_task(errors, spoil=lambda step: 1.0):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.BatchNorm1d(16))

    def losses(x):
        errors.append(spoil(len(errors)) * (network(x) - x).square().mean())
        return {"error": errors[-1]}

    def batch(rng, count):
        return Batch((torch.from_numpy(rng.normal(size=(count, 16))).float(),), ["label_2/000007.txt"])

    return Task(network, network, drawn(batch), losses)


def test_a_loss_that_is_not_finite_stops_the_run_and_leaves_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "write_curves", lambda *_: None)
    schedule, errors = Schedule(80, 32, 0.2), []
    fit(whole := identity_task(errors), schedule, tmp_path / "whole.safetensors")
    assert errors[-1] < 0.3 * errors[0]

    with pytest.raises(InputError, match="error loss is not finite at step 31, on label_2/000007.txt"):
        fit(identity_task([], lambda step: float("nan") if step == 30 else 1.0), schedule, tmp_path / "cut.safetensors")
    fit(resumed := identity_task(rest := []), schedule, tmp_path / "cut.safetensors")
    assert len(rest) == 56
    assert all(torch.equal(value, resumed.model.state_dict()[name]) for name, value in whole.model.state_dict().items())
    with pytest.raises(InputError, match="another seed"):
        fit(identity_task([]), schedule, tmp_path / "cut.safetensors", seed=1)


def test_the_papers_rate_drops_at_epochs_125_and_165():
    schedule = Schedule(19500, 16, 2e-4, "adam", drops=(125 / 195, 165 / 195))
    assert [schedule.factor(100 * epoch + 50) for epoch in (1, 124, 125, 164, 165)] == pytest.approx(
        [1, 1, 0.1, 0.1, 0.01]
    )
