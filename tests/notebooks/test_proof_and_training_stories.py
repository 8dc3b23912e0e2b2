"""The notebooks on proofs and on training run, and show what their prose says."""

_PROOFS = """
stride = 1
assert optaudit.prove(claim).verdicts == {"descent/regret": "proved"}
"""

_NETWORKS = """
found = {o.claim.id: o for o in optaudit.check("sgdmnorm-synthetic").outcomes}
gain, rest = (found[f"sgdmnorm-synthetic/{k}"] for k in ("higher-accuracy", "beats-larger-step"))
assert (gain.judgements[0].verdict, gain.turns_on) == ("supported", ["baseline"])
assert rest.measurements[0].mean < gain.measurements[0].mean / 2
(size,) = optaudit.check("sgdmnorm-batch/size-of-gain").outcomes
assert all(found.mean < 0.94 for found in size.measurements if found.values)
rows = {(row[0], row[1]): row for row in optaudit.exhibit("bsug-table-1").build().rows}
for fit in ("epoch 1's fit", "epoch 7's fit"):
    bsug, sgd, scsg, rmsprop = (rows[fit, name] for name in ("BSUG", "SGD", "SCSG", "RMSProp"))
    assert bsug[3].value > sgd[3].value + 10
    assert bsug[6].value < min(scsg[6].value, rmsprop[6].value) - 5
    assert abs(bsug[-1].value - sgd[-1].value) < 2
ends = [[line.get_ydata()[-1] for line in axes.lines] for axes in panels[0]]
assert [bsug > sgdm for _, sgdm, bsug in ends] == [True, False]
"""


def test_proofs(execute):
    shown = execute("7-proofs", _PROOFS)
    assert all("Verdict: proved" in shown[cell] for cell in ("ogd", "capped"))
    assert shown["own"].count("INVALID") == 1
    assert "-stride" in shown["own"]


def test_neural_networks(execute):
    assert "contradicted" in execute("8-neural-networks", _NETWORKS)["cifar-verdict"]
