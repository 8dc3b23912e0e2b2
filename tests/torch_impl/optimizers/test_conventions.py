"""What users of `torch.optim` rely on."""

import copy
import gzip
import io
import pickle
import weakref
from functools import partial
from itertools import cycle
from types import SimpleNamespace

import pytest
import torch
from folders import SAMPLES
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.optim import lr_scheduler
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from optaudit import max_norm, mean, norm, rule, tensor_norm
from torch_impl import CappedSGDMNorm, RuleOptimizer, SGDMNorm
from torch_impl.optimizers import rule_optimizer, tensor_steps
from torch_impl.optimizers.rule_optimizer import _beside

KINDS = {
    "sgdmnorm": SGDMNorm,
    "capped": CappedSGDMNorm,
    "per-tensor": partial(SGDMNorm, norm="tensor"),
    "adam": partial(RuleOptimizer, rule="sgdmnorm-adam"),
}
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
PATTERN_LOSSES = [(3, 4), (5,), (), (2, 3, 2, 2), (0,)]

every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
every_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
every_device = pytest.mark.parametrize("device", DEVICES)


def tensors(seed, dtype=torch.float64, device="cpu"):
    random = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=random).to(device, dtype) for shape in PATTERN_LOSSES]


def parameters(dtype=torch.float64, device="cpu"):
    return list(map(nn.Parameter, tensors(0, dtype, device)))


def drive(optimizer, steps=range(30), change=lambda g: g, step=None, after=lambda: None):
    """Gradients whose norms go 10, 1, 1, so that the correction acts. Returns the weights."""
    params = [p for group in optimizer.param_groups for p in group["params"]]
    for i in steps:
        for p, g in zip(params, tensors(i + 1), strict=False):
            p.grad = change((g * (1 if i % 3 else 10)).to(p.device, p.dtype))
        (step or optimizer.step)()
        after()
    return [p.detach().clone() for p in params]


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, weights_only=True, map_location="cpu")


def assert_same(a, b):
    torch.testing.assert_close(a, b, rtol=0, atol=0)


@every_kind
@pytest.mark.parametrize("maximize", [False, True])
def test_a_closure_is_run_with_gradients_and_the_loss_moves_the_right_way(kind, maximize):
    params = parameters()
    optimizer = kind(params, lr=0.01, maximize=maximize)

    def closure():
        optimizer.zero_grad()
        loss = sum(p.square().sum() for p in params)
        loss.backward()
        return loss

    with torch.no_grad():
        losses = [optimizer.step(closure) for _ in range(20)]
    assert (losses[-1] > losses[0]) == maximize
    assert optimizer.step() is None


@every_kind
@every_float
@every_device
@pytest.mark.parametrize("eps", [1e-16, 0])
@pytest.mark.parametrize("size", [1e-6, 1, 1e4])
def test_a_zero_gradient_after_another_gives_no_nan(kind, dtype, device, eps, size):
    params = parameters(dtype, device)
    optimizer = kind(params, eps=eps)
    for value in (size, 0, 0, size, 0):
        drive(optimizer, [0], lambda g, value=value: torch.full_like(g, value))
    assert all(p.isfinite().all() for p in params)


@every_device
@pytest.mark.parametrize(
    ("dtype", "size"),
    [(torch.float16, 6e4), (torch.bfloat16, 1e30), (torch.float32, 1e30), (torch.float32, 1e-30)],
    ids=str,
)
def test_the_norm_neither_overflows_nor_underflows(dtype, size, device):
    p = nn.Parameter(torch.zeros(10_000, dtype=dtype, device=device))
    p.grad = torch.full_like(p, size)
    optimizer = SGDMNorm([p], gamma=0)
    optimizer.step()
    found = float(optimizer.param_groups[0]["scalars"]["e"])
    assert found == pytest.approx(100 * p.grad[0].item(), rel=1e-6, abs=0)
    assert p.isfinite().all()


@given(st.lists(st.sampled_from([0, 1e-30, 1e-12, 1e-3, 1, 1e3, 1e15]), min_size=2, max_size=8))
def test_single_precision_follows_double_at_any_scale(sizes):
    ends = []
    for dtype in (torch.float32, torch.float64):
        p = nn.Parameter(torch.zeros(3, dtype=dtype))
        optimizer = SGDMNorm([p])
        for size in sizes:
            p.grad = torch.full_like(p, size)
            optimizer.step()
        ends.append(p.detach().double())
    torch.testing.assert_close(*ends, rtol=1e-5, atol=1e-36)


@every_kind
@every_float
@every_device
@pytest.mark.parametrize("options", [{}, {"weight_decay": 0.1, "maximize": True}], ids=str)
def test_a_step_leaves_the_gradients_alone(kind, dtype, device, options):
    params, given_ = parameters(dtype, device), []
    drive(kind(params, **options), range(20), lambda g: given_.append((g, g.clone())) or g)
    assert all(g.equal(before) for g, before in given_)
    assert all(p.grad is g for p, (g, _) in zip(params, given_[-len(params) :], strict=True))


@every_kind
@every_float
@every_device
def test_a_resumed_run_matches_bit_for_bit(kind, dtype, device):
    optimizer = kind(parameters(dtype, device), lr="0.1/sqrt(t)", weight_decay=0.01)
    weights = drive(optimizer, range(20))
    state = through_a_file(optimizer.state_dict())
    resumed = kind(list(map(nn.Parameter, weights)), lr=5)
    resumed.load_state_dict(state)
    before = copy.deepcopy(state)
    assert_same(drive(resumed, range(20, 40)), drive(optimizer, range(20, 40)))
    assert_same(state["state"], before["state"])
    assert state["param_groups"] == before["param_groups"]


@pytest.mark.parametrize("name", ["sgdmnorm", "per-tensor"])
def test_a_checkpoint_of_version_1_resumes(name):
    packed = (SAMPLES / f"{name}-v1.pt.gz").read_bytes()
    stored = torch.load(io.BytesIO(gzip.decompress(packed)), weights_only=True)
    resumed = SGDMNorm(list(map(nn.Parameter, stored["weights"])))
    resumed.load_state_dict(stored["optimizer"])
    torch.testing.assert_close(drive(resumed, range(20, 30)), drive(KINDS[name](parameters())))


@every_kind
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda o: pickle.loads(pickle.dumps(o))])
def test_a_copy_goes_on_alike(kind, duplicate):
    optimizer = kind(parameters())
    drive(optimizer, range(20))
    twin = duplicate(optimizer)
    assert_same(drive(twin, range(20, 25)), drive(optimizer, range(20, 25)))
    assert "lr: " in repr(twin)


SCHEDULERS = {
    "one-cycle": partial(lr_scheduler.OneCycleLR, max_lr=0.1, total_steps=41),
    "cyclic": partial(lr_scheduler.CyclicLR, base_lr=0.01, max_lr=0.1, step_size_up=7),
    "cosine": partial(lr_scheduler.CosineAnnealingLR, T_max=30),
    "warm-up from 0": partial(lr_scheduler.LambdaLR, lr_lambda=lambda step: step / 40),
}


@pytest.mark.parametrize("schedule", SCHEDULERS.values(), ids=SCHEDULERS)
@pytest.mark.parametrize("tensor", [False, True])
def test_schedulers_set_the_rate_and_the_momentum_also_after_a_load(schedule, tensor):
    def make(params):
        optimizer = SGDMNorm(params, lr=torch.tensor(0.1, dtype=torch.float64) if tensor else 0.1)
        return optimizer, schedule(optimizer)

    optimizer, scheduler = make(parameters())
    weights = drive(optimizer, range(20), after=scheduler.step)
    states = through_a_file([optimizer.state_dict(), scheduler.state_dict()])
    resumed = make(list(map(nn.Parameter, weights)))
    for thing, state in zip(resumed, states, strict=True):
        thing.load_state_dict(state)
    found = drive(resumed[0], range(20, 40), after=resumed[1].step)

    reference = torch.optim.SGD([torch.zeros(1)], lr=0.1, momentum=0.9)
    scheduler, (group,) = schedule(reference), reference.param_groups
    x, m, e = torch.cat([p.flatten() for p in tensors(0)]), 0, 0
    for i in range(40):
        g = torch.cat([p.flatten() for p in tensors(i + 1)]) * (1 if i % 3 else 10)
        e = 0.95 * e + 0.05 * g.norm()
        m = group["momentum"] * m + (1 - group["momentum"]) * g * max(e / g.norm(), 1) ** (
            1 + 1 / (i + 1)
        )
        x = x - group["lr"] * m
        reference.step()
        scheduler.step()
    torch.testing.assert_close(torch.cat([p.flatten() for p in found]), x, rtol=1e-11, atol=1e-12)


def test_one_cycle_finds_the_betas():
    def run(optimizer):
        return drive(optimizer, after=SCHEDULERS["one-cycle"](optimizer).step)

    ours, theirs = RuleOptimizer(parameters(), "adam"), torch.optim.Adam(parameters())
    torch.testing.assert_close(run(ours), run(theirs))


@every_kind
@pytest.mark.parametrize(
    "change",
    [
        lambda g: g.to_sparse() if g.ndim else g,
        lambda g: g.mT.contiguous().mT if g.ndim > 1 else g,
        lambda g: torch.stack([g, g], -1)[..., 0],
        lambda g: g.contiguous(memory_format=torch.channels_last) if g.ndim == 4 else g,
    ],
    ids=["sparse", "transposed", "strided", "channels-last"],
)
def test_the_layout_of_a_gradient_does_not_matter(kind, change):
    torch.testing.assert_close(drive(kind(parameters()), change=change), drive(kind(parameters())))


@every_kind
def test_the_layout_of_a_parameter_does_not_matter(kind):
    def last(g):
        return g.contiguous(memory_format=torch.channels_last) if g.ndim == 4 else g

    expected = drive(kind(parameters()))
    for layout in (last, lambda g: torch.stack([g, g], -1)[..., 0]):
        found = drive(kind([nn.Parameter(layout(p)) for p in tensors(0)]), change=layout)
        torch.testing.assert_close(found, expected)


def test_a_sparse_gradient_with_repeated_rows():
    ends = []
    for sparse in (False, True):
        torch.manual_seed(0)
        table = nn.Embedding(5, 2, sparse=sparse)
        optimizer = SGDMNorm(table.parameters(), gamma=0.5, weight_decay=0.1)
        for rows in ([1] * 20, [2, 2], [0, 3]):
            optimizer.zero_grad()
            table(torch.tensor(rows)).sum().backward()
            optimizer.step()
        ends.append(table.weight)
    torch.testing.assert_close(*ends)


@every_kind
def test_a_complex_parameter_is_a_pair_of_real_ones(kind):
    pairs = nn.Parameter(torch.ones(4, 2))
    whole = nn.Parameter(torch.view_as_complex(torch.ones(4, 2)))
    optimizers = kind([pairs], gamma=0.5), kind([whole], gamma=0.5)
    for size in (10, 1, 1):
        pairs.grad = size * torch.arange(8.0).view(4, 2)
        whole.grad = torch.view_as_complex(pairs.grad).conj().clone().conj()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(torch.view_as_real(whole), pairs)


@pytest.mark.parametrize("size", [1, 1e30])
def test_large_and_small_tensors_take_the_same_step(size):
    ends = []
    for pieces in (1, 4):
        params = [nn.Parameter(torch.ones(2**18 // pieces)) for _ in range(pieces)]
        optimizer = SGDMNorm([*params, nn.Parameter(torch.ones(3))], gamma=0.5)
        for factor in (10, 1, 0, 1):
            for p in optimizer.param_groups[0]["params"]:
                p.grad = torch.full_like(p, size * factor)
            optimizer.step()
        ends.append(torch.cat(optimizer.param_groups[0]["params"]))
    torch.testing.assert_close(*ends, rtol=1e-5, atol=0)


def test_autograd_notices_a_step_between_forward_and_backward():
    p = nn.Parameter(torch.ones(3))
    loss, p.grad = p.square().sum(), torch.ones(3)
    SGDMNorm([p]).step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@every_kind
def test_mixed_precisions_share_one_norm(kind):
    dtypes = [torch.float32, torch.float64] * 3
    mixed = [nn.Parameter(p.to(dtype)) for p, dtype in zip(tensors(0), dtypes, strict=False)]
    found, expected = drive(kind(mixed)), drive(kind(parameters()))
    torch.testing.assert_close(found, expected, check_dtype=False, rtol=1e-5, atol=1e-5)


@every_kind
def test_no_gradient_and_zero_gradients_move_nothing(kind):
    params = parameters()
    optimizer = kind(params)
    optimizer.step()
    assert not optimizer.state
    assert optimizer.param_groups[0]["step"] == 0
    assert_same(drive(optimizer, range(3), torch.zeros_like), tensors(0))


@every_kind
def test_a_parameter_without_a_gradient_is_skipped(kind):
    params, idle = parameters(), nn.Parameter(torch.ones(2))
    optimizer = kind([{"params": params}, {"params": [idle]}, {"params": []}], weight_decay=0.1)
    assert_same(drive(optimizer), [*drive(kind(parameters(), weight_decay=0.1)), torch.ones(2)])
    assert idle not in optimizer.state


def test_groups_have_their_own_settings_and_share_the_norm():
    params = parameters()
    frozen = {"params": params[2:], "lr": 0.0}
    optimizer = SGDMNorm([{"params": params[:2], "beta": 0.5}, frozen])
    assert optimizer.param_groups[1] is frozen
    assert optimizer.param_groups[0]["momentum"] == 0.5
    found = drive(optimizer)
    torch.testing.assert_close(found[:2], drive(SGDMNorm(parameters(), momentum=0.5))[:2])
    assert_same(found[2:], tensors(0)[2:])


def test_a_group_added_later_trains_and_counts_in_the_norm():
    params = parameters()
    optimizer = SGDMNorm(params[:2], gamma=0)
    drive(optimizer, range(3))
    optimizer.add_param_group({"params": params[2:]})
    assert not drive(optimizer, range(1))[2].equal(tensors(0)[2])
    whole = torch.cat([p.grad.flatten() for p in params]).norm().item()
    assert [g["scalars"]["e"] for g in optimizer.param_groups] == pytest.approx([whole] * 2)


def test_named_parameters_and_hooks():
    model, calls = nn.Linear(2, 2), []
    optimizer = SGDMNorm(model.named_parameters())
    optimizer.register_step_pre_hook(lambda *_: calls.append("before"))
    optimizer.register_step_post_hook(lambda *_: calls.append("after"))
    optimizer.register_load_state_dict_pre_hook(lambda _, state: calls.append("load") or state)
    model(torch.ones(2)).sum().backward()
    optimizer.step()
    optimizer.load_state_dict(optimizer.state_dict())
    assert calls == ["before", "after", "load"]
    assert optimizer.state_dict()["param_groups"][0]["param_names"] == ["weight", "bias"]


@every_kind
@every_device
def test_grad_scaler_unscales_and_skips_an_overflow(kind, device):
    ends = []
    for scaled in (False, True):
        p = nn.Parameter(torch.ones(3, device=device))
        optimizer, scaler = kind([p], gamma=0.5), torch.amp.GradScaler(device, enabled=scaled)
        for size in (10, 1, *[float("inf")] * scaled, 1):
            optimizer.zero_grad()
            scaler.scale((size * p).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
        ends.append(p)
    assert_same(*ends)


@every_kind
@every_device
@pytest.mark.parametrize("tensor", [False, True])
def test_a_compiled_step_is_compiled_once_under_a_scheduler(kind, device, tensor):
    graphs = []

    def run(backend):
        rate = torch.tensor(0.1) if tensor else 0.1
        optimizer = kind(parameters(device=device), lr=rate, weight_decay=0.1)
        scheduler = SCHEDULERS["one-cycle"](optimizer)
        step = torch.compile(optimizer.step, backend=backend) if backend else None
        drive(optimizer, range(1), step=step, after=scheduler.step)
        with torch.compiler.set_stance("fail_on_recompile"):
            return drive(optimizer, range(1, 30), step=step, after=scheduler.step)

    torch.compiler.reset()
    torch.testing.assert_close(run(lambda graph, _: graphs.append(graph) or graph), run(None))
    assert len(graphs) == 1


@every_device
def test_the_default_compiler_gives_the_same_weights(device):
    torch.compiler.reset()
    optimizer = SGDMNorm(parameters(device=device))
    found = drive(optimizer, step=torch.compile(lambda: optimizer.step()))
    torch.testing.assert_close(found, drive(SGDMNorm(parameters(device=device))))


@every_kind
@every_float
def test_a_step_reads_no_value_back_from_the_device(kind, dtype):
    """Tensors on the meta device have no values, so any such read raises."""
    optimizer = kind(parameters(dtype, "meta"), weight_decay=0.1)
    drive(optimizer, range(3))
    assert optimizer.param_groups[0]["step"] == 3


@every_kind
@pytest.mark.skipif("cuda" not in DEVICES, reason="needs a GPU")
def test_cuda_agrees_with_the_cpu_and_never_waits(kind):
    optimizer = kind(parameters(device="cuda"))

    def step():
        torch.cuda.set_sync_debug_mode("error")
        try:
            optimizer.step()
        finally:
            torch.cuda.set_sync_debug_mode("default")

    found = drive(optimizer, step=step)
    torch.testing.assert_close(found, drive(kind(parameters())), check_device=False)


@pytest.mark.parametrize(("device", "allowed"), [("cuda", True), ("mps", False), ("cpu", False)])
def test_only_cuda_copies_a_temporary_without_waiting(device, allowed, monkeypatch):
    """MPS would read the temporary after it is freed."""
    seen = []
    monkeypatch.setattr(torch.Tensor, "to", lambda _, __, non_blocking: seen.append(non_blocking))
    like = SimpleNamespace(dtype=torch.float32, device=device, is_cuda=device == "cuda")
    _beside(like, [0.1, 0.9])
    assert seen == [allowed]


@every_kind
@pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs Apple's GPU")
def test_mps_agrees_with_the_cpu(kind):
    found, expected = (drive(kind(parameters(torch.float32, device))) for device in ("mps", "cpu"))
    torch.testing.assert_close(found, expected, check_device=False, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lr": -1}, "lr >= 0"),
        ({"lr": float("nan")}, "lr"),
        ({"lr": torch.ones(2)}, "one number"),
        ({"momentum": 1}, r"momentum \(beta\) is 1"),
        ({"gamma": -0.1}, "gamma is -0.1"),
        ({"eps": -1}, "eps >= 0"),
        ({"weight_decay": -1}, "weight_decay"),
        ({"norm": "layer"}, "global, tensor"),
        ({"nesterov": True}, "unknown option"),
        ({"beta": 0.5}, "set the same thing"),
        ({"eta": "__import__('os')"}, "eta"),
    ],
    ids=str,
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        SGDMNorm(parameters(), **options)


def test_bad_parameters_raise_as_in_pytorch():
    p = nn.Parameter(torch.ones(1))
    with pytest.raises(TypeError, match="iterable of Tensors"):
        SGDMNorm(p)
    with pytest.raises(ValueError, match="empty parameter list"):
        SGDMNorm([])
    with pytest.raises(ValueError, match="more than one parameter group"):
        SGDMNorm([{"params": p}, {"params": p}])
    with pytest.raises(ValueError, match="all groups must agree"):
        SGDMNorm([{"params": p}, {"params": [], "norm": "tensor"}])


def test_a_schedule_that_leaves_its_range_stops_before_the_step():
    optimizer = SGDMNorm(parameters(), momentum="t/3")
    weights = drive(optimizer, range(2))
    with pytest.raises(ValueError, match="is 1 at step 3"):
        optimizer.step()
    assert_same(drive(optimizer, []), weights)


def test_a_state_that_does_not_fit_is_refused_and_nothing_is_lost():
    optimizer, twin = SGDMNorm(parameters()), SGDMNorm(parameters())
    others = {
        "another optimizer": torch.optim.SGD(parameters()),
        "sgdmnorm-capped": CappedSGDMNorm(parameters()),
        "shape": SGDMNorm([nn.Parameter(torch.ones(7)) for _ in PATTERN_LOSSES]),
    }
    drive(optimizer, range(5)), drive(twin, range(5))
    for message, other in others.items():
        for p in other.param_groups[0]["params"]:
            p.grad = torch.ones_like(p)
        other.step()
        with pytest.raises(ValueError, match=message):
            optimizer.load_state_dict(other.state_dict())
    newer = optimizer.state_dict()
    newer["param_groups"][0]["version"] = 99
    with pytest.raises(ValueError, match="version 99"):
        optimizer.load_state_dict(newer)
    assert_same(drive(optimizer), drive(twin))


def test_a_group_that_thaws_late_starts_as_in_pytorch():
    ends = []
    for make in (torch.optim.Adam, partial(RuleOptimizer, rule="adam")):
        early, late = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))
        optimizer = make([{"params": [early]}, {"params": [late]}])
        for step in range(60):
            early.grad, late.grad = torch.ones(1), torch.ones(1) if step >= 50 else None
            optimizer.step()
        ends.append([early, late])
    torch.testing.assert_close(*ends)


def test_a_gradient_of_zeros_without_memory():
    p = nn.Parameter(torch.ones(3))
    p.sgn().sum().backward()
    SGDMNorm([p]).step()
    assert p.equal(torch.ones(3))


def test_a_sparse_parameter_is_refused():
    with pytest.raises(ValueError, match="must be dense"):
        SGDMNorm([nn.Parameter(torch.eye(3).to_sparse())])


@rule(alpha=0.01)
def every_total(g, x, state, alpha):
    state.m = 0.5 * state.m + g / (max_norm(g) + tensor_norm(g + x))
    return -alpha * (state.m + mean(g * x) + g / norm(g))


@pytest.mark.parametrize(
    "method", ["sgdmnorm", "adam", every_total], ids=["momentum", "adam", "all"]
)
@pytest.mark.parametrize("options", [{}, {"weight_decay": 0.1, "maximize": True}], ids=str)
def test_threads_and_bundles_take_the_step_of_one_tensor_after_another(
    method, options, monkeypatch
):
    """Three threads' shares end within tensors, and the small tensors fill several bundles."""

    def run(threads):
        monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
        torch.manual_seed(0)
        sizes = [5, 70_001, 0, 40_000, 17, 30_000, 100_003, 1]
        params = [nn.Parameter(torch.randn(size, dtype=torch.float64)) for size in sizes]
        optimizer = RuleOptimizer(params, method, **options)
        for size in (100, 1, 1):
            for p in params:
                p.grad = size * torch.randn_like(p)
            optimizer.step()
        return params

    found = [run(1), run(3)]
    monkeypatch.setattr(rule_optimizer, "_HOST_NUMBERS", False)
    found.append(run(1))
    monkeypatch.setattr(tensor_steps, "_CPU_BUNDLE", 0)
    torch.testing.assert_close(found, [run(1)] * 3, rtol=1e-11, atol=1e-13)


def test_the_largest_coordinate_is_nan_if_any_is():
    p = nn.Parameter(torch.zeros(100))
    p.grad = torch.ones(100).index_fill(0, torch.tensor(40), -torch.nan)
    RuleOptimizer([p], rule(alpha=1)(lambda g, alpha: -alpha * g / max_norm(g))).step()
    assert p.isnan().all()


@every_kind
def test_a_layout_may_change_from_step_to_step(kind):
    changes = cycle([torch.clone] * 7 + [lambda g: g.mT.contiguous().mT if g.ndim > 1 else g])
    found = drive(kind(parameters()), change=lambda g: next(changes)(g))
    torch.testing.assert_close(found, drive(kind(parameters())))


def test_a_step_keeps_no_gradient_alive():
    optimizer = SGDMNorm(params := parameters())
    drive(optimizer, range(2))
    gradient = weakref.ref(params[0].grad)
    optimizer.zero_grad()
    assert gradient() is None


def test_global_hooks_and_the_profiler_see_a_step():
    optimizer, calls = SGDMNorm(parameters()), []
    for register in (register_optimizer_step_pre_hook, register_optimizer_step_post_hook):
        with register(lambda *_: calls.append(1)):
            optimizer.step()
    assert len(calls) == 2
    with torch.autograd.profiler.profile() as profile:
        optimizer.step()
    assert "Optimizer.step#SGDMNorm.step" in [event.name for event in profile.function_events]
