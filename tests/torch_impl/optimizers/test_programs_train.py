"""Methods for finite sums in PyTorch, against the reference interpreter and on data sets."""

import copy
import io
import pickle
from collections import defaultdict

import numpy as np
import pytest
import torch
from interpreter import Problem, Run
from torch import nn
from torch.distributed.checkpoint.state_dict import get_optimizer_state_dict
from torch.nn.functional import cross_entropy, softplus
from torch.utils.data import Dataset, IterableDataset, Subset, TensorDataset

from optaudit import InputError, coin, dot, norm, rule, sqrt, steps, tensor_norm, uniform, where
from theory.catalogue import find_method
from theory.expressions import operations as op
from torch_impl import BSUG, SVRG, RuleOptimizer, VarianceReduced
from torch_impl.optimizers import method_options
from torch_impl.optimizers.draws import Rows

N = 24


@rule(step=0.1, inner=7, tau="1/(s + 3)")
def katyusha(x, f, state, s, step, inner, tau):
    state.y, state.z = where(s == 1, x, state.y), where(s == 1, x, state.z)
    state.mean, full = 0, f.grad(x)
    for _ in steps(inner):
        point, i = tau * state.z + x / 2 + (1 / 2 - tau) * state.y, f.draw(2, replace=True)
        direction = full + f.grad(point, i) - f.grad(x, i)
        state.z -= step / tau * direction
        state.y = point - step * direction
        state.mean += state.y / inner
    state.output = state.y
    return state.mean - x


@rule(step="0.3/sqrt(t)", batch="min(n, ceil(t/3))")
def adaptive_sag(x, f, state, step, batch):
    """A table that starts at 0, a growing batch, totals, and arithmetic that is not linear."""
    i = f.draw(batch)
    state.table[i] = f.grad(x, i)
    mean = f.mean(state.table)
    state.v += mean**2
    state.size += norm(mean) ** 2 + dot(mean, state.table[i]) ** 2
    new = x - step * mean / (0.1 + sqrt(state.v)) / sqrt(1 + state.size)
    state.output += (new - state.output) / 2
    return new - x


@rule()
def polyak(x, f, state):
    """No step, losses, and entries that are copies of others."""
    i, large = f.draw(3), f.draw(13)
    g = where(coin(0.3), f.grad(x, large), f.grad(x, i))
    step = f.loss(x, i) / (10 + norm(g) ** 2) + where(coin(0.2), f.loss(state.older) / 99, 0)
    momentum = (state.old - state.older) / 4
    state.older, state.old = state.old, x
    return -step * g + momentum


@rule(step=0.1)
def table_in_a_loop(x, f, state, step):
    """It reads the last round's table while it writes this round's, and takes rows backwards."""
    before, rows = state.table, f.draw(6)
    some, whole, state.w = f.table(x, rows), f.table(x / 2), x
    for k in steps(6, keep=uniform(6)):
        i = f.draw(2)
        change = before[i] - state.table[i] + some[rows[7 - k]] + whole[i] + some[rows]
        state.table[i] = state.w
        state.w -= step * (change + f.grad(state.w, rows[k]) - f.grad(x, rows[k]))
    return state.w - x


CASES = {
    "bsug": ("bsug", {"batch": 20}),
    "bsug-short": ("bsug", {"batch": 20, "inner": 5, "divisor": "batch", "snapshot": "random"}),
    "bsug-anchored": ("bsug-anchored", {"batch": 10}),
    "gd": ("gd", {}),
    "sgd": ("sgd", {"batch": 5}),
    "svrg": ("svrg", {"inner": 30, "snapshot": "random-before"}),
    "scsg": ("scsg", {"batch": 19, "minibatch": 3, "inner": 12}),
    "saga": ("saga", {}),
    "b-nice-saga": ("b-nice-saga", {}),
    "l-svrg": ("l-svrg", {"p": 0.2}),
    "sarah": ("sarah", {"snapshot": "random"}),
    "page": ("page", {}),
    "schedule-free": ("schedule-free", {"batch": 4}),
    "fista": ("fista", {"l1": 0.05}),
    **{own.name: (own, {}) for own in (katyusha, adaptive_sag, polyak, table_in_a_loop)},
}


def flat(model):
    return torch.cat([p.detach().flatten() for p in model.parameters()])


def made(case, model, **more):
    method, options = CASES[case]
    rate = {"lr": 0.1} if isinstance(method, str) else {}
    return VarianceReduced(model, N, method, **{"seed": 1, **rate, **options, **more})


def replayed(plan):
    """The interpreter's draws, taken from a round's plan."""
    used = defaultdict(int)

    def draw(which, size):
        variable = which.variable
        value = plan.fixed.get(variable) or plan.changing.get(variable, [0])[used[variable]]
        used[variable] += 1
        if isinstance(value, Rows):
            assert value.count == len(value.indices) == size
            return value.indices.tolist()
        return int(value)

    return draw


@pytest.mark.parametrize("layout", ["contiguous", "transposed"])
@pytest.mark.parametrize("case", CASES)
def test_it_follows_the_interpreter(case, layout):
    """Transposed weights take the path of an accelerator. Their little memory makes chunks."""
    torch.manual_seed(0)
    model = nn.Linear(3, 2).double()
    if layout == "transposed":
        model.weight.data = model.weight.data.T.contiguous().T
    a, y = torch.randn(N, 3, dtype=torch.float64), torch.randn(N, 2, dtype=torch.float64)
    holds_tables = case in ("saga", "b-nice-saga", "adaptive_sag", "table_in_a_loop")
    optimizer = made(case, model, memory=2**20 if holds_tables or layout == "contiguous" else 400)
    (group,), method = optimizer.param_groups, optimizer.rule

    def scores(i, w):
        return (w[:6].reshape(2, 3) @ a[i].numpy() + w[6:]) * y[i].numpy()

    def gradient(i, w):
        slopes = y[i].numpy() / (1 + np.exp(-scores(i, w))) / 2
        return np.append(np.outer(slopes, a[i]), slopes)

    def prox(v, step):
        return np.sign(v) * np.maximum(abs(v) - step * group["l1"], 0)

    problem = Problem(N, gradient, lambda i, w: np.logaddexp(0, scores(i, w)).mean(), prox)
    graph = method.graph({name: group[name] for name in method.readings})
    known = method_options.parameters(method, group)
    values = {v.label: value for v, value in known.items() if v.op is op.PARAMETER}
    run = Run(graph, values, problem, flat(model).numpy(), None)
    for s in (1, 2, 3):
        plan = optimizer._plan()
        run.draw, run.s = replayed(plan), s
        run.advance(1 if graph.loop else plan.steps)
        optimizer.step(lambda rows: softplus(model(a[rows]) * y[rows]).mean())
        np.testing.assert_allclose(flat(model), run.x.astype(float), rtol=1e-10, atol=1e-13)
        assert (group["evaluations"], group["t"]) == (run.evaluations, run.t - 1)
        with optimizer.at_output():
            np.testing.assert_allclose(flat(model), run.output.astype(float), rtol=1e-10)


def test_the_draws_have_their_laws():
    @rule(step=1)
    def drawing(x, f, step):
        different, any_rows = f.draw(4), f.draw(4, replace=True)
        both = f.grad(x, different) + f.grad(x, any_rows)
        return -step * where(coin(0.25), uniform(3), 0) * both

    plan = VarianceReduced(nn.Linear(1, 1), 8000, drawing, seed=0)._plan()
    *_, different, _, heads, face = plan.changing.values()
    assert plan.steps == 2000
    assert abs(heads.mean() - 0.25) < 0.04
    assert np.allclose(np.bincount(face.astype(int)) / 2000, [0, 1 / 3, 1 / 3, 1 / 3], atol=0.04)
    assert abs(torch.cat([rows.indices for rows in different]).double().mean() - 4000) < 100
    small = [VarianceReduced(nn.Linear(1, 1), 4, drawing, seed=s)._plan() for s in range(9)]
    distinct = [[len(plan.changing[d.variable][0].indices.unique()) for plan in small]
                for d in drawing.graph({}).draws[:2]]  # fmt: skip
    assert min(distinct[0]) == 4 > min(distinct[1])


def test_a_seed_gives_the_rows_that_it_always_has():
    model, seen = nn.Linear(1, 1), []

    def loss(rows):
        seen.append(rows)
        return model.weight.sum()

    SVRG(model, 10, inner=12, seed=5).step(loss)
    random = np.random.default_rng([5, 0])
    random.choice(10, 10, replace=False)
    assert torch.cat(seen[-11:]).tolist() == random.integers(10, size=12)[1:].tolist()


def classifier(*middle, count=N):
    torch.manual_seed(0)
    x = torch.randn(count, 5, dtype=torch.float64)
    model = nn.Sequential(nn.Linear(5, 8), *middle, nn.Tanh(), nn.Linear(8, 2)).double()
    return model, x, (x[:, 0] * x[:, 1] > 0).long()


@pytest.mark.parametrize("case", ["saga", "l-svrg", "page", "katyusha", "adaptive_sag", "polyak"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_a_run_goes_on_exactly_after_a_checkpoint_or_an_interruption(case, dtype):
    model, x, y = classifier(nn.Dropout())
    model, x, calls = model.to(dtype), x.to(dtype), []
    other, optimizer = copy.deepcopy(model), made(case, model)
    optimizer.step(lambda rows: cross_entropy(model(x[rows]), y[rows]))
    file = io.BytesIO()
    torch.save([model.state_dict(), optimizer.state_dict()], file)
    file.seek(0)
    resumed = made(case, other, seed=9)
    for thing, state in zip((other, resumed), torch.load(file, weights_only=True), strict=True):
        thing.load_state_dict(state)

    def failing(rows):
        calls.append(1)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return cross_entropy(model(x[rows]), y[rows])

    with pytest.raises(KeyboardInterrupt):
        optimizer.step(failing)
    optimizer.step(failing)
    resumed.step(lambda rows: cross_entropy(other(x[rows]), y[rows]))
    assert flat(other).equal(flat(model))


def test_a_state_of_another_size_is_refused_and_a_distributed_checkpoint_finds_its_entries():
    model, *_ = classifier()
    optimizer = made("saga", model)
    assert get_optimizer_state_dict(model, optimizer)["state"]["0.bias"]["table"].shape == (N, 8)
    other = nn.Sequential(nn.Linear(5, 7), nn.Linear(7, 2))
    with pytest.raises(InputError, match="has the shapes"):
        made("saga", other).load_state_dict(optimizer.state_dict())


def test_a_method_with_state_starts_again_when_a_layer_thaws():
    model, x, y = classifier()
    model[0].requires_grad_(False)
    optimizer = made("l-svrg", model)
    optimizer.step(lambda rows: cross_entropy(model(x[rows]), y[rows]))
    other = copy.deepcopy(model.requires_grad_())
    optimizer.step(lambda rows: cross_entropy(model(x[rows]), y[rows]))
    made("l-svrg", other).step(lambda rows: cross_entropy(other(x[rows]), y[rows]))
    assert flat(other).equal(flat(model))


@pytest.mark.parametrize("frozen_at_first", [[], [2]])
def test_so_does_one_with_a_number_for_each_tensor(frozen_at_first):
    @rule(step=0.1)
    def by_tensor(x, f, state, step):
        state.size += tensor_norm(f.grad(x))
        return -step * f.grad(x) / state.size

    model, x, y = classifier()
    optimizer = VarianceReduced(model, N, by_tensor)
    for layer in frozen_at_first:
        model[layer].requires_grad_(False)
    optimizer.step(lambda rows: cross_entropy(model(x[rows]), y[rows]))
    model.requires_grad_()[0].requires_grad_(False)
    before = model[2].bias.detach().clone()
    optimizer.step(lambda rows: cross_entropy(model(x[rows]), y[rows]))
    assert (model[2].bias - before).norm().item() == pytest.approx(0.1)


def test_a_table_follows_the_model_into_another_precision():
    ends = []
    for dtype in (torch.float64, torch.float32):
        model, x, y = classifier()
        optimizer = made("saga", model)
        for inputs in (x, x.to(dtype)):
            model.to(inputs.dtype)
            optimizer.step(lambda rows, m=model, x=inputs, y=y: cross_entropy(m(x[rows]), y[rows]))
        ends.append(flat(model).float())
    torch.testing.assert_close(*ends)


def test_a_round_is_undone_even_while_its_state_is_being_stored(monkeypatch):
    def keep_and_fail(*arguments):
        keep(*arguments)
        raise KeyboardInterrupt

    model, x, y = classifier()
    optimizer, keep = made("adaptive_sag", model), VarianceReduced._keep
    optimizer.step(lambda rows: cross_entropy(model(x[rows]), y[rows]))
    weights, saved = flat(model), copy.deepcopy(optimizer.state_dict())
    monkeypatch.setattr(VarianceReduced, "_keep", keep_and_fail)
    with pytest.raises(KeyboardInterrupt):
        optimizer.step(lambda rows: cross_entropy(model(x[rows]), y[rows]))
    assert flat(model).equal(weights)
    assert optimizer.state_dict()["param_groups"] == saved["param_groups"]
    torch.testing.assert_close(optimizer.state_dict()["state"], saved["state"], rtol=0, atol=0)


def test_a_state_that_shares_only_the_methods_name_is_refused():
    def edited(g, alpha, scale):
        return -alpha * scale * g

    model, *_ = classifier()
    both = VarianceReduced(model, N, "sgdm"), RuleOptimizer(model.parameters(), "sgdm")
    for one, other in (both, both[::-1]):
        with pytest.raises(InputError, match=f"not that of {type(one).__name__} with sgdm"):
            one.load_state_dict(other.state_dict())
    optimizer = RuleOptimizer(model.parameters(), rule(alpha=0.1, scale=2)(edited))
    older = optimizer.state_dict()
    del older["param_groups"][0]["scale"]
    with pytest.raises(InputError, match="lacks scale"):
        optimizer.load_state_dict(older)


def test_a_model_is_not_taken_for_its_parameters_or_its_state_for_the_optimizers():
    model, *_ = classifier()
    with pytest.raises(InputError, match=r"model\.parameters"):
        RuleOptimizer(model, "sgdm")
    for optimizer in (RuleOptimizer(model.parameters(), "sgdm"), BSUG(model, N)):
        with pytest.raises(InputError, match="not what an optimizer's state_dict"):
            optimizer.load_state_dict(model.state_dict())


def test_memory_may_be_without_limit():
    model, x, y = classifier()
    made("saga", model, memory=np.inf).step(lambda rows: cross_entropy(model(x[rows]), y[rows]))


def test_an_own_method_is_pickled_without_its_code():
    @rule(step=0.1)
    def by_tensor(x, f, state, step):
        g = f.grad(x, f.draw(N))
        state.size += tensor_norm(g)
        return -step * g / state.size

    model, x, y = classifier()
    optimizer = pickle.loads(pickle.dumps(VarianceReduced(model, TensorDataset(x, y), by_tensor)))
    optimizer.step(lambda batch: cross_entropy(optimizer.model(batch[0]), batch[1]))
    for p, q in zip(model.parameters(), optimizer.model.parameters(), strict=True):
        assert (p - q).norm().item() == pytest.approx(0.1)


class Augmented(Dataset):
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __len__(self):
        return len(self.x)

    def __getitem__(self, index):
        return {"x": self.x[index] + 0.01 * torch.randn(5), "y": self.y[index]}


@pytest.mark.parametrize("method", ["sarah", "l-svrg", "saga", "page", "svrg", katyusha])
def test_a_network_with_batch_norm_and_dropout_learns_from_a_data_set(method):
    model, x, y = classifier(nn.BatchNorm1d(8), nn.Dropout(0.05), count=150)
    optimizer = VarianceReduced(model, Augmented(x, y), method, lr=0.3, batch_size=32, seed=0)
    for _ in range(60 if method == "page" else 30):
        optimizer.step(lambda batch: cross_entropy(model(batch["x"]), batch["y"]))
    with optimizer.at_output():
        assert (model.eval()(x).argmax(1) == y).double().mean() > 0.85


@pytest.mark.parametrize("count", [21, 24, 3])
@pytest.mark.parametrize("source", ["indices", "tensors", "list", "subset"])
def test_mini_batches_give_the_exact_mean_of_the_examples(count, source):
    model, x, y = classifier(count=count)
    expected, sizes = copy.deepcopy(model), []
    data = {
        "indices": count,
        "tensors": TensorDataset(x, y),
        "list": list(zip(x, y, strict=True)),
        "subset": Subset(TensorDataset(x.repeat(2, 1), y.repeat(2)), range(2, count + 2)),
    }

    def loss(batch):
        inputs, labels = (x[batch], y[batch]) if source == "indices" else batch
        sizes.append(len(labels))
        return cross_entropy(model(inputs), labels)

    SVRG(model, data[source], lr=1, inner=1, batch_size=4).step(loss)
    cross_entropy(expected(x), y).backward()
    torch.optim.SGD(expected.parameters(), lr=1).step()
    torch.testing.assert_close(flat(model), flat(expected))
    assert set(sizes) <= {3, 4}


def test_both_gradients_of_sarahs_pair_see_the_same_buffers():
    """At a rate of 0 their difference is 0, though spectral norm's buffers move in every step."""

    @rule(step=0)
    def differences(x, f, state, step):
        state.w, state.v = x, 0
        for _ in steps(5):
            i, new = f.draw(), state.w - step * state.v
            state.v += f.grad(new, i) - f.grad(state.w, i)
            state.w = new
        return state.v

    model, x, y = classifier(nn.utils.spectral_norm(nn.Linear(8, 8)))
    before, u = flat(model), model[1].weight_u.clone()
    VarianceReduced(model, N, differences).step(lambda rows: cross_entropy(model(x[rows]), y[rows]))
    assert flat(model).equal(before)
    assert not model[1].weight_u.equal(u)


@rule(alpha=0.5)
def with_last_gradient(g, state, alpha):
    state.output = g
    return -alpha * g


@pytest.mark.parametrize(("method", "output"), [("schedule-free", 0.75), (with_last_gradient, 1)])
def test_a_rules_output_is_in_the_model_only_while_it_is_asked_for(method, output):
    w = nn.Parameter(torch.ones(2))
    optimizer = RuleOptimizer([w], method, lr=0.5)
    with optimizer.at_output():
        assert w.tolist() == [1, 1]
    w.grad = torch.ones(2)
    optimizer.step()
    after = w.tolist()
    with optimizer.at_output():
        assert w.tolist() == [output] * 2 != after
        with pytest.raises(InputError, match="Leave `at_output` first"):
            optimizer.step()
    assert w.tolist() == after


class Endless(IterableDataset):
    def __len__(self):
        return 5

    def __iter__(self):
        return iter(range(5))


@rule(step=0.1, size=2, place=1, length=2, weight=1)
def sized(x, f, state, step, size, place, length, weight):
    rows, state.w = f.draw(size), x
    for _ in steps(length):
        state.w -= step * weight * f.grad(state.w, rows[place])
    return state.w - x


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("saga", {"memory": 999}, r"needs memory=25_344(?s:.*)state.table = where"),
        (sized, {"size": 25}, r"from 1 to 24, not 25\n.*f.draw\(size\)"),
        (sized, {"place": 3}, r"asks for row 3\n.*f.draw\(size\)"),
        (sized, {"length": 1.5}, r"1.5 steps.*\n.*steps\(length\)"),
        (sized, {"weight": "1/L"}, "weight is 1/L, which is unknown here"),
        ("l-svrg", {"p": "t/10"}, "p is 1.1, but"),
        ("sarah", {"l1": 0.1}, "never calls prox"),
        ("sarah", {"batch_size": 0}, "batch_size is a number"),
        ("sarah", {"memory": "1GB"}, "memory is a number of bytes"),
        ("sarah", {"seed": -1}, "seed must be at least 0"),
        ("fista", {"l1": "small"}, "l1 must be at least 0"),
        ("sarah", {"lr": torch.ones(2)}, "lr must be one number"),
        ("sarah", {"lr": [0.1]}, "lr: expected a finite number"),
        (polyak, {"lr": 0.1}, "takes no lr"),
    ],
)
def test_what_cannot_be_done_is_refused(method, options, message):
    model, x, y = classifier()
    with pytest.raises(InputError, match=message):
        VarianceReduced(model, N, find_method(method), **options).step(
            lambda rows: cross_entropy(model(x[rows]), y[rows])
        )


def test_data_that_cannot_be_indexed_or_has_changed_is_refused():
    model, x, y = classifier()
    data = TensorDataset(x, y)
    for wrong in (Endless(), torch.utils.data.DataLoader(data), (x, y), 2.5):
        with pytest.raises(InputError, match="or a Dataset"):
            BSUG(model, wrong)
    for given in (data, N):
        with pytest.raises(InputError, match="on 9 examples, and the data set has 24"):
            BSUG(model, given).load_state_dict(BSUG(model, 9).state_dict())
