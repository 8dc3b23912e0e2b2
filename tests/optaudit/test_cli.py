"""The command line: its JSON, its exit status, and its refusals."""

import json
import signal
import subprocess
import sys

import pytest
from commands import run

import optaudit

FALSE_THEOREM = """from optaudit import Claim
false = Claim(id="false", method="ogd", bound="0.001*sqrt(T)", proof=lambda p: p.conclude())
"""


def test_regret_prints_one_json_object(tmp_path):
    plot = tmp_path / "regret.png"
    settings = "--set alpha=0.5/sqrt(t) --set beta=0.9**t --rounds 1e5"
    status, out, _ = run(f"regret sgdmnorm --losses three-cycle {settings} --json --plot {plot}")
    found = json.loads(out)
    assert (status, found["rounds"], found["version"]) == (0, 100_000, 1)
    assert (
        found["learner_loss"] - found["best_loss"] == found["regret"] == pytest.approx(66_973.335)
    )
    assert found["bounds"]["sgdmnorm/theorem-1"] == pytest.approx(57_363.9924)
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_converge_prints_one_json_object(tmp_path):
    plot = tmp_path / "gap.pdf"
    status, out, _ = run(f"converge bsug --problem mean --set step=0.1 --json --plot {plot}")
    found = json.loads(out)
    assert (status, found["optimum"], found["behaviour"]) == (0, 0.5, "plateau")
    assert found["gap"] == pytest.approx(found["bounds"]["bsug/noise-floor"], rel=0.15)
    assert "We infer this claim" in found["claims"][0]["caveat"]
    assert plot.read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    "command", ["regret sgdm --losses random --rounds 50", "converge bsug --problem ridge"]
)
def test_the_printed_parameters_repeat_the_run(command):
    assert "the default step" in " ".join(run(command)[1].split())
    found = json.loads(run(f"{command} --json")[1])
    settings = " ".join(f"--set '{name}={value}'" for name, value in found["parameters"].items())
    assert json.loads(run(f"{command} {settings} --json")[1]) == found


def test_a_table_with_options(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("y;a;note;b\n1;0,5;x;2\n0;1,5;y;1\n1;-2;z;0\n0;3;w;-1\n")
    _, out, _ = run(
        f"regret ogd --data {file} --loss hinge --radius 1 --target y --drop note --json"
    )
    rows = [[0.5, 2], [1.5, 1], [-2, 0], [3, -1]], [1, -1, 1, -1]
    assert (
        json.loads(out)["regret"]
        == optaudit.regret("ogd", data=rows, loss="hinge", radius=1).regret
    )


@pytest.mark.parametrize(
    "command",
    [
        "regret ogd --losses random --loss squared --domain space --set alpha=1e9",
        "converge sgd --problem ridge --set step=99",
    ],
)
def test_a_diverged_run_is_an_answer(command, tmp_path):
    status, out, _ = run(f"{command} --plot {tmp_path / 'plot.svg'}")
    assert status == 0
    assert "diverged at round" in out
    assert json.loads(run(f"{command} --json")[1])["diverged_at"] >= 1


def test_only_a_broken_theorem_gives_status_1(tmp_path):
    (tmp_path / "claim.py").write_text(FALSE_THEOREM)
    command = "regret ogd --losses adversary --rounds 100"
    assert run(f"{command} --bound 0.001*sqrt(T)")[0] == 0
    assert run(f"{command} --claim {tmp_path}/claim.py:false")[0] == 1


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (
            "regret sgdm --losses random --set beta=1",
            "beta is 1, but the method needs 0 <= beta < 1",
        ),
        ("regret sgdm --losses random --set beta=t/500", "beta is 1 at t = 500"),
        ("regret sgdm --losses periodic --set beta=t==54321", "beta is 1 at t = 54321"),
        ("regret ogd --losses random --set alpha=-0.1", "alpha is -0.1"),
        ("regret ogd --losses random --set alpha=0", "alpha is 0"),
        ("regret ogd --losses random --set alpha=1/(t-3)**2", "alpha is inf at t = 3"),
        ("regret ogd --losses random --set alpha", "NAME=VALUE"),
        ("regret sgdm --losses random --set betta=0.5", "'betta'. Did you mean 'beta'"),
        ("regret sgdmnorm --losses random --set norm=layer", "norm must be one of global, tensor"),
        ("regret sgdmnrom --losses random", "Did you mean 'sgdmnorm'"),
        ("regret svrg --losses random", "run it with `converge`"),
        ("regret missing.py:rule --losses random", "no file missing.py"),
        ("regret ogd --losses three-cylce", "Did you mean 'three-cycle'"),
        ("regret ogd --losses random --loss logistc", "Did you mean 'logistic'"),
        ("regret ogd --losses diabetes --loss hinge", "needs two classes"),
        ("regret ogd", "give either --losses"),
        ("regret ogd --data rows.csv", "--data needs --loss"),
        ("regret ogd --losses random --target y", "--target applies only to --data"),
        ("regret ogd --losses random --rounds 0", "rounds must be a whole number"),
        ("regret ogd --losses random --radius -1", "radius must be positive"),
        ("regret ogd --losses random --start 5", "start must lie in the ball"),
        ("regret ogd --losses random --l2 -1", "l2 must be"),
        ("regret ogd --losses random --bound H*T", "unknown name 'H'"),
        ("regret ogd --losses random --bound g", "a vector stands where"),
        ("regret ogd --losses random --plot out.bmp", ".png, .pdf or .svg"),
        (
            "converge bsug --problem mean --set batch=10 --set inner=10",
            "batch is 10 and inner is 10",
        ),
        ("converge bsug --problem mean --set batch=101", "batch is 101 and n is 100"),
        ("converge bsug --problem mean --set inner=0", "inner is 0"),
        ("converge sgd --problem mean --set batch=2.5", "a whole number"),
        ("converge sgd --problem mean --set batch=t", "batch is too large"),
        ("converge svrg --problem mean --set step=-1", "step is -1"),
        ("converge svrg --problem mean --set inner=1e12", "inner is too large"),
        ("converge svrg --data rows.csv --loss hinge", "needs a smooth"),
        ("check sgdmnorm/theorem", "Did you mean 'sgdmnorm/theorem-1'"),
    ],
)
def test_bad_input_is_refused_by_name(command, cause):
    status, out, error = run(command)
    assert (status, out) == (2, "")
    assert cause in error


@pytest.mark.parametrize(
    ("words", "status", "sign"), [(["list"], 0, "√"), (["recheck", "β.json"], 2, "β")]
)
def test_a_pipe_gets_utf8_whatever_the_systems_code_page(words, status, sign, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = subprocess.run([sys.executable, "-m", "optaudit", *words], capture_output=True)
    assert done.returncode == status
    assert sign in (done.stdout + done.stderr).decode("utf-8")


def test_list_names_everything():
    listed = json.loads(run("list --json")[1])
    assert {"sgdmnorm", "sgdmnorm-adam", "lion"} < set(listed["online_methods"])
    assert all(
        name in run("list")[1] for name in ("b-nice-saga", "three-cycle-huber", "ogd/regret")
    )


def test_help_imports_nothing_heavy():
    script = (
        "import sys, optaudit.cli; print(*{'sympy', 'numba', 'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize(
    "line",
    ["regret ogd --losses three-cycle --rounds 1e12 --runs 2", "worst-case sgdmnorm --rounds 50"],
)
def test_a_long_run_shows_progress_and_stops_on_ctrl_c(line):
    with subprocess.Popen(
        [sys.executable, "-m", "optaudit", *line.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert "% after " in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) == 130
        finally:
            process.kill()


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_files_are_saved_although_nobody_reads_the_output(options, tmp_path):
    file = tmp_path / "gd.json"
    words = ["analyze", "gd", "--on", "strongly-convex", "--out", str(file), *options]
    with subprocess.Popen(
        [sys.executable, "-m", "optaudit", *words], stdout=subprocess.PIPE
    ) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert run(f"recheck {file}")[0] == 0


def test_a_users_theory_py_is_named(tmp_path):
    (tmp_path / "theory.py").touch()
    done = subprocess.run(
        [sys.executable, "-c", "import optaudit"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "theory.py hides optaudit's own package" in done.stderr


def test_a_users_paper_py_stops_only_what_needs_our_package(tmp_path):
    (tmp_path / "paper.py").write_text(
        "import optaudit\n"
        "print(optaudit.regret('ogd', 'random', rounds=10)._repr_html_()[:1])\n"
        "optaudit.check()\n"
    )
    done = subprocess.run(
        [sys.executable, "paper.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout
    assert "paper.py hides optaudit's own package 'paper'" in done.stderr


def test_a_users_paper_folder_hides_nothing(tmp_path):
    (tmp_path / "paper").mkdir()
    script = "import optaudit; print(optaudit.check('sgdmnorm-synthetic').verdicts)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert b"same-loss" in done.stdout, done.stderr
