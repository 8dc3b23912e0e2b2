"""`optaudit reproduce` stops and resumes anywhere."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from commands import run
from folders import SAMPLES
from torch.nn.utils import parameters_to_vector

import optaudit
import torch_impl
from paper.experiments import fitting, jobs, records, resources, running
from paper.experiments.arms import EXPERIMENTS, LEVELS, MNIST_FITS, Fit, Steps, epochs_of
from torch_impl.networks import datasets, training

NAME = "sgdmnorm-synthetic"
SUPPORT = SAMPLES.parent / "support"
CPU = torch.device("cpu")


def contents(folder):
    found = {}
    for path in folder.glob("quick/[!.]*/*"):
        found[path.name] = json.loads(gzip.decompress(path.read_bytes()))
    return found


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return optaudit.reproduce(NAME, out=folder, quick=True, seeds=2, progress=False), folder


def start(folder, workers=1):
    command = f"-m optaudit reproduce {NAME} --quick --seeds 2 --json --workers {workers} --out"
    # The threads that the caller allows make no difference.
    environment = os.environ | {"OMP_NUM_THREADS": "3"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *command.split(), folder], env=environment, **pipes)


def wait_for_a_run(process, folder):
    while not list(folder.glob("quick/*/*.json.gz")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


@pytest.mark.parametrize(("stop", "workers"), [(signal.SIGINT, 1), (signal.SIGKILL, 2)])
def test_it_resumes_and_repeats_no_finished_run(stop, workers, unbroken, tmp_path):
    process = start(tmp_path, workers)
    wait_for_a_run(process, tmp_path)
    process.send_signal(stop)
    _, error = process.communicate()
    if stop == signal.SIGINT:
        assert (process.returncode, "Traceback" in error) == (130, False)
    finished = {p: p.stat().st_mtime_ns for p in tmp_path.glob("quick/*/*.json.gz")}
    found = optaudit.reproduce(NAME, out=tmp_path, quick=True, seeds=2, progress=False)
    assert 0 < found.trained == 8 - len(finished)
    assert finished == {p: p.stat().st_mtime_ns for p in finished}
    assert contents(tmp_path) == contents(unbroken[1])


def test_two_processes_share_the_runs(unbroken, tmp_path):
    process = start(tmp_path)
    wait_for_a_run(process, tmp_path)
    here = optaudit.reproduce(NAME, out=tmp_path, quick=True, seeds=2, progress=False)
    assert here.trained + json.loads(process.communicate()[0])["trained"] == 8
    assert contents(tmp_path) == contents(unbroken[1])


@pytest.fixture
def digits(monkeypatch):
    """Random rows in MNIST's shape."""
    random = torch.Generator().manual_seed(0)
    rows = datasets.Examples(
        torch.rand(300, 784, generator=random), torch.randint(10, (300,), generator=random)
    )
    monkeypatch.setitem(datasets.DATASETS, "mnist", lambda: (rows[:250], rows[250:]))


def small(name):
    if name == "sgdmnorm":
        arm = EXPERIMENTS[NAME].arms[0]
        return replace(arm, settings=arm.settings | {"steps": 40})
    return epochs_of(name, 0.1, Steps(0.01, 40), 6, n=200)


@pytest.mark.parametrize("name", ["bsug", "svrg", "scsg"])
def test_compiled_rounds_are_those_of_the_optimizers(name, digits):
    settings = small(name).settings
    compiled, general = (training.start(settings, 3, CPU) for _ in range(2))
    kind = getattr(torch_impl, name.upper())
    general.optimizer = kind(general.model, 200, seed=3, **settings["options"])
    first = parameters_to_vector(general.model.parameters()).detach()
    for step in range(3):
        ours, theirs = compiled.advance(step), general.advance(step)
        assert ours["evaluations"] == theirs["evaluations"]
        assert ours["loss"] == pytest.approx(theirs["loss"], rel=1e-4, nan_ok=True)
    ours, theirs = (parameters_to_vector(run.model.parameters()) for run in (compiled, general))
    assert (theirs - first).abs().max() > 0.01
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)


def test_both_fits_give_bsug_the_same_weights_and_rate():
    assert len({(fit.deviation, fit.steps("bsug").rate) for fit in MNIST_FITS.values()}) == 1


def test_the_fit_is_the_one_closest_to_the_baselines_and_never_runs_bsug(monkeypatch):
    planted = Fit(1, Steps(0.025, 200), Steps(0.01, 300), Steps(0.003, 1000))

    def accuracies(method, deviation, steps):
        assert method != "bsug"
        own = planted.steps(method)
        ratios = [deviation, steps.rate / own.rate, steps.size / own.size]
        return {7: LEVELS[7][method] + sum(abs(ratio - 1) for ratio in ratios)}

    monkeypatch.setattr(fitting, "accuracies", accuracies)
    assert fitting.fitted(7) == planted


@pytest.mark.parametrize("name", [NAME, "sgdmnorm-batch"])
def test_each_variant_trains_what_it_says(name, monkeypatch):
    monkeypatch.setitem(datasets.DATASETS, "cifar-10", datasets.synthetic)
    variants = EXPERIMENTS[name].variants
    assert len({str(variant) for variant in variants}) == 8
    for variant in variants:
        case = "" if name == NAME else "_batch-64"
        ours, baseline = (
            training.start(variant.arms[arm + case].settings, 0, CPU)
            for arm in ("sgdmnorm", "sgdm")
        )
        torch.testing.assert_close(ours.model.state_dict(), baseline.model.state_dict())
        normalised = any("BatchNorm" in type(layer).__name__ for layer in ours.model)
        assert normalised == (variant.choices["normalisation"] == "batch norm")
        weights = ours.model[0].weight
        variance = 2 if variant.choices["initialisation"] == "He's weights" else 1 / 3
        assert weights.var().item() * weights[0].numel() == pytest.approx(variance, rel=0.15)
        as_it_comes = type(baseline.optimizer) is torch.optim.SGD
        assert as_it_comes == (variant.choices["baseline"] == "torch.optim.SGD")


def test_new_seeds_join_recorded_ones_of_another_precision(tmp_path):
    name = "sgdmnorm-rate"
    (tmp_path / name).mkdir()
    for path in (records.RECORDED / name).glob("*_seed-0.*"):
        shutil.copy(path, tmp_path / name)
    (tmp_path / name / "sgdm_lr-0.01_seed-0.json.gz").unlink()
    wanted = jobs.jobs_of(EXPERIMENTS[name], tmp_path, None, False, None)
    left = [(job.seed, job.arm.settings["precision"]) for job in wanted if not job.finished()]
    arms = len(EXPERIMENTS[name].arms)
    assert left == [(0, "bfloat16"), *[(1, "float32")] * arms, *[(2, "float32")] * arms]
    with pytest.raises(optaudit.InputError, match="precision = bfloat16"):
        jobs.jobs_of(EXPERIMENTS[name], tmp_path, None, False, "float32")[0].finished()


def legs(folder, arm, most):
    """How many steps were made in at most so many legs."""
    job, shares = jobs.Job(folder, "x", arm, 0, "cpu"), []
    while most and not job.finished():
        job.keep(running.train(job.next_leg(), shares.append))
        most -= 1
    return len(shares)


def finished(folder, arm):
    steps = legs(folder, arm, 100)
    (path,) = (folder / "x").iterdir()
    series = records.load(path).series
    return {k: list(values) for k, values in series.items() if k != "seconds"}, steps


@pytest.mark.parametrize("name", ["sgdmnorm", "bsug", "rmsprop"])
def test_a_run_goes_on_from_its_checkpoint(name, digits, tmp_path, monkeypatch):
    arm = small(name)
    whole, steps = finished(tmp_path / "whole", arm)
    monkeypatch.setattr(running, "CHECKPOINT_SECONDS", 0)
    legs(tmp_path, arm, 3)
    assert finished(tmp_path, arm) == (whole, steps - 3)


def test_a_checkpoint_of_version_1_resumes(tmp_path):
    (tmp_path / "x").mkdir()
    content = gzip.decompress((SAMPLES / "run-v1.checkpoint.gz").read_bytes())
    (tmp_path / "x" / ".sgdmnorm_seed-0.checkpoint").write_bytes(content)
    series, steps = finished(tmp_path, small("sgdmnorm"))
    assert steps == 10
    whole = finished(tmp_path / "whole", small("sgdmnorm"))[0]
    assert series["loss"] == pytest.approx(whole["loss"], rel=1e-4)


def test_a_damaged_checkpoint_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "CHECKPOINT_SECONDS", 0)
    legs(tmp_path, small("sgdmnorm"), 1)
    (path,) = (tmp_path / "x").iterdir()
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(optaudit.InputError, match="checkpoint is damaged"):
        finished(tmp_path, small("sgdmnorm"))


def test_runs_with_one_seed_are_paired_and_the_control_is_scaled(unbroken):
    runs = {(record.arm, record.seed): record for record in unbroken[0].records}
    first_losses = {key: record.series["loss"][0] for key, record in runs.items()}
    assert len({loss for (_, seed), loss in first_losses.items() if seed == 0}) == 1
    assert first_losses["sgdm", 0] != first_losses["sgdm", 1]
    mean = runs["sgdmnorm", 1].series["l"].mean()
    assert mean > 1
    assert runs["sgdm-scaled", 1].settings["options"]["lr"] == pytest.approx(0.001 * mean)


def test_training_leaves_the_callers_generator_alone():
    state = torch.get_rng_state()
    training.start(small("sgdmnorm").settings, 0, CPU).advance(0)
    assert torch.get_rng_state().equal(state)


def test_progress_counts_only_what_is_left(unbroken, tmp_path):
    shutil.copytree(unbroken[1] / "quick", tmp_path, dirs_exist_ok=True)
    (tmp_path / NAME / "sgdm_seed-1.json.gz").unlink()
    seen = []
    wanted = jobs.jobs_of(EXPERIMENTS[NAME], tmp_path, 2, True, "float32")
    assert jobs.complete(wanted, "cpu", lambda done, total: seen.append(done / total)) == 1
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == pytest.approx((0, 1), abs=0.01)


def test_processes_are_as_many_as_the_cores_the_memory_and_the_work_allow(monkeypatch):
    monkeypatch.setattr(resources, "cores", lambda: 8)
    monkeypatch.setattr(resources, "free_memory", lambda: 8e9)
    mnist, cifar = EXPERIMENTS["bsug-comparison"].arms * 20, EXPERIMENTS["sgdmnorm-rate"].arms
    cases = EXPERIMENTS[NAME].arms * 100, mnist, cifar, EXPERIMENTS[NAME].quick
    assert [resources.processes(arms, "cpu", None) for arms in cases] == [8, 6, 2, 1]
    monkeypatch.setattr(resources, "choose_device", torch.device)
    assert resources.processes(mnist, "cuda", None) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sgdmnorm-bach", "Did you mean 'sgdmnorm-batch'"),
        (f"{NAME} --seeds 0", "seeds is a count"),
        (f"{NAME} --device gpu", "cannot use the device 'gpu'"),
        (f"{NAME} --device cuda:99", "cannot use the device"),
        (f"{NAME} --precision half", "float32, bfloat16"),
        (f"{NAME} --out file", "cannot write file/"),
        ("bsug-inner", "Put train-images-idx3-ubyte.gz"),
    ],
)
def test_bad_input_is_named(line, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPTAUDIT_DATA", "none")
    datasets.mnist.cache_clear()
    Path("file").write_text("mine")
    status, _, error = run(f"reproduce {line}")
    assert status == 2
    assert message in error


def test_with_pytorch_alone_only_a_download_needs_the_rest_of_the_extra(tmp_path):
    script = f"""
import os, pathlib, sys, platformdirs
sys.modules["pooch"] = None
os.environ.pop("OPTAUDIT_DATA", None)
platformdirs.user_cache_path = lambda name: pathlib.Path("{tmp_path}")
from commands import run
status, _, error = run("reproduce sgdmnorm-synthetic --quick --workers 1 --out {tmp_path}")
assert status == 0, error
status, _, error = run("reproduce bsug-inner --quick --out {tmp_path}")
assert status == 2 and "needs pooch" in error and "'.[torch]'" in error, error
"""
    subprocess.run([sys.executable, "-c", script], cwd=SUPPORT, check=True)


def test_without_pytorch_the_extra_is_named_and_the_rest_works(tmp_path):
    script = f"""
import sys
sys.modules["torch"] = sys.modules["pooch"] = sys.modules["filelock"] = None
from commands import run
assert run("list")[0] == run("check bsug-inner --out {tmp_path}")[0] == 0
status, _, error = run("reproduce")
assert status == 2 and "'.[torch]'" in error, error
import torch_impl
"""
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=SUPPORT, capture_output=True, text=True
    )
    assert "MissingExtra: torch_impl needs PyTorch" in result.stderr, result.stderr
