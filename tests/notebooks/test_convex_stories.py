"""The notebooks on SGDMNorm's and BSUG's claims run, and show what their prose says."""

_REGRET = """
from theory.methods.rules import RULES
built_in = RULES["sgdmnorm"]
assert sgdmnorm.to_sympy()["step"] == built_in.to_sympy()["step"]
assert all(str(built_in.defaults[k]) == str(v) for k, v in sgdmnorm.defaults.items())
assert run.findings["sgdmnorm/corollary-1"].verdict == "supported"
assert run.findings["sgdmnorm/theorem-1"].reason.startswith("vacuous")
assert all(found.exponent < 0.55 for found in generated.values())
assert real["breast-cancer", "sgdmnorm"].exponent > 0.9
assert real["breast-cancer", "sgdm"].exponent < 0.5
for method, rises in (("sgdmnorm", True), ("sgdm", False)):
    scaled = real["diabetes", method].regrets / np.sqrt(real["diabetes", method].horizons)
    assert (scaled[-1] > scaled[-2]) == rises
"""

_COUNTEREXAMPLE = """
assert runs["SGDMNorm"].iterate[0] > 0.9 and runs["Capped"].iterate[0] < -0.9
assert (theorem.verdict, repaired.verdict) == ("contradicted", "supported")
assert worst_sgdm.upper < 0.6 * rounds < 0.9 * rounds < worst.lower
first, second, *later = worst.to_json()["gradient_norms"]
assert second < 1e-3 < min(first, *later)
table = optaudit.exhibit("cap-study-decision").build()
place = [column.heading for column in table.columns].index("Against SGDM: Better")
assert not any(row[place] for row in table.rows)
"""

_FLOOR = """
assert [key for key, found in race.items() if found.gap > 1e-10] == [("ridge", "bsug")]
def cost(method):
    found = race["ridge-interpolating", method]
    return found.checkpoints[np.argmax(found.gaps < 1e-10)] * found.gradient_evaluations
assert cost("bsug") < cost("svrg")
assert predicted == sorted(predicted)
assert np.allclose([found.gap for found in runs], predicted, rtol=0.2)
assert descend("bsug", at_optimum, 5, step=step, inner=1).gap < 1e-20
"""


def test_sgdmnorm_regret(execute):
    execute("3-sgdmnorm-regret", _REGRET)


def test_counterexample_and_repair(execute):
    shown = execute("4-counterexample-and-repair", _COUNTEREXAMPLE)
    (row,) = [row for row in shown["faults"].splitlines() if "The first sum" in row]
    assert "INVALID" in row


def test_bsug_floor(execute):
    shown = execute("5-bsug-floor", _FLOOR)
    assert (shown["verdicts"].count("**refuted**"), shown["verdicts"].count("**proved**")) == (1, 4)
    assert "We infer this claim" in shown["verdicts"]
