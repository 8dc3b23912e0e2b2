"""The notebooks about a method of one's own run, and show what their prose says."""

_THEOREM = """
figures = found.settings["strongly-convex"].figures
assert 0 <= figures["upper"] - figures["lower"] < 1e-5
best = min((cell for cell in rates.cells if cell["upper"]), key=lambda cell: cell["upper"])
assert (best["alpha"], best["beta"], round(best["upper"], 2)) == (2.5, 0.45, 0.71)
"""

_OPTIMIZER = """
assert all(line.get_ydata()[-1] < line.get_ydata()[0] / 5 for line in axes.lines)
"""

_VARIANT = """
*stalled, kept = runs.values()
assert all(min(run.gaps[15:]) > run.gaps[5] / 3 for run in stalled) and kept.gap < 1e-20
assert runs["90% kept"].gap < runs["BSUG"].gap / 10
"""


def test_from_a_rule_to_a_theorem(execute):
    shown = execute("1-rule-to-theorem", _THEOREM)
    assert "**proved**" in shown["theorem"]
    assert "**refuted**" in shown["failure"]
    assert "def Theorem" in shown["lean"]


def test_your_own_optimizer(execute):
    shown = execute("2-your-own-optimizer", _OPTIMIZER)
    assert ">supported<" in shown["measure"]
    assert "refuted: " in shown["falsify"]


def test_your_own_variant_of_bsug(execute):
    shown = execute("6-your-own-bsug", _VARIANT)
    assert all("refuted: noise floor" in shown[cell] for cell in ("refuted", "batch"))
    assert "**proved**" in shown["theorem"]
