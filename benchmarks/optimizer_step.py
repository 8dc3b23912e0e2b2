"""A rule's step in PyTorch, against PyTorch's fused optimizers.

`python -m benchmarks.optimizer_step cuda` times one device. By default all are timed.
"""

import sys
from functools import cache

import torch
from torch import nn

from benchmarks.timing import print_table, side_by_side
from torch_impl import RuleOptimizer, SGDMNorm
from torch_impl.networks.models import MODELS


def transformer(width=256, layers=4):
    blocks = (nn.TransformerEncoderLayer(width, 4, 3 * width) for _ in range(layers))
    return nn.ModuleList([nn.Embedding(1000, width), *blocks, nn.Linear(width, 1000)])


def resnet(widths, blocks):
    """The layers of a ResNet with basic blocks. A step needs no forward pass."""
    layers, before = [(3, widths[0], 3)], widths[0]
    for width in widths:
        layers += [(before, width, 1)] * (before != width)
        layers += [(before, width, 3)] + [(width, width, 3)] * (2 * blocks - 1)
        before = width
    normed = (nn.Sequential(nn.Conv2d(*one, bias=False), nn.BatchNorm2d(one[1])) for one in layers)
    return nn.ModuleList([*normed, nn.Linear(before, 10)])


SHAPES = {
    "Small MLP": MODELS["five-layers"],
    "300 tensors of 256": lambda: nn.ParameterList(torch.randn(16, 16) for _ in range(300)),
    "ResNet-56": lambda: resnet((16, 32, 64), 9),
    "Transformer": transformer,
    "ResNet-18": lambda: resnet((64, 128, 256, 512), 2),
    "VGG16": MODELS["vgg16"],
    "VGG16, channels last": lambda: MODELS["vgg16"]().to(memory_format=torch.channels_last),
}


@cache
def weights(name):
    torch.manual_seed(0)
    return [(p.detach(), torch.randn_like(p)) for p in SHAPES[name]().parameters()]


def with_gradients(name, device):
    params = []
    for value, grad in weights(name):
        params.append(nn.Parameter(value.to(device, copy=True)))
        params[-1].grad = grad.to(device, copy=True)
    return params


def seconds(name, steps, device):
    """For one call of each step. An accelerator is waited for after a run of calls."""
    size = sum(value.numel() + 3000 for value, _ in weights(name))
    calls = max(2, 10**7 // size) if device == "cpu" else 10

    def run(step):
        def work():
            for _ in range(calls):
                step()
            if device == "cuda":
                torch.cuda.synchronize()

        return work

    return [time / calls for time in side_by_side(list(map(run, steps)), 15)]


def bare_passes(name, device):
    """The memory traffic that the method cannot avoid, on one flat tensor: the gradient is read
    for its norm, and only then can the momentum and the weights be read and written."""
    size = sum(value.numel() for value, _ in weights(name))
    flat = nn.Parameter(torch.randn(size, device=device))
    flat.grad = torch.randn_like(flat)
    update = torch.optim.SGD([flat], lr=1e-6, momentum=0.9, fused=True)
    return lambda: (flat.grad @ flat.grad, update.step())


def sgdmnorm_row(name, device):
    ours = SGDMNorm(with_gradients(name, device), lr=1e-6)
    params = with_gradients(name, device)
    stock = torch.optim.SGD(params, lr=1e-6, momentum=0.9, dampening=0.9, fused=True)

    def clipped(foreach):
        def step():
            nn.utils.clip_grad_norm_(params, 1e9, foreach=foreach)
            stock.step()

        return step

    steps = [ours.step, clipped(True), clipped(False), stock.step, bare_passes(name, device)]
    own, *clipping, alone, least = seconds(name, steps, device)
    # The gradient never changes, so e nears its norm from below and l stays 1.
    (group,) = ours.param_groups
    norm = nn.utils.get_total_norm([p.grad.double() for p in params]).item()
    expected = norm * (1 - group["gamma"] ** group["step"])
    torch.testing.assert_close(float(group["scalars"]["e"]), expected, rtol=1e-5, atol=0)
    momenta = [ours.state[p]["m"] / (1 - 0.9 ** group["step"]) for p in group["params"]]
    theirs = [stock.state[p]["momentum_buffer"] for p in params]
    torch.testing.assert_close(momenta, theirs, rtol=1e-4, atol=1e-6)
    size = f"{sum(map(torch.numel, params)):,} in {len(params)}"
    return [name, size, *cells(own, min(clipping), alone, least)]


def adam_row(name, device):
    optimizers = [
        RuleOptimizer(with_gradients(name, device), "adam", lr=1e-4),
        torch.optim.Adam(with_gradients(name, device), lr=1e-4),
        torch.optim.Adam(with_gradients(name, device), lr=1e-4, fused=True),
    ]
    times = seconds(name, [optimizer.step for optimizer in optimizers], device)
    ends = [optimizer.param_groups[0]["params"] for optimizer in optimizers]
    torch.testing.assert_close(ends[0], ends[1], rtol=0, atol=1e-3)
    return [name, *cells(*times)]


def cells(own, *peers):
    return [f"{own * 1e6:,.0f}", *(f"{peer * 1e6:,.0f} ({peer / own:.2f}×)" for peer in peers)]


def main(devices=()):
    for device in devices or ["cpu", *["cuda"] * torch.cuda.is_available()]:
        headers = [f"On {device}", "Weights in tensors", "SGDMNorm, µs"]
        headers += ["Clip and fused SGD, µs", "Fused SGD, µs", "Two bare passes, µs"]
        print_table(headers, (sgdmnorm_row(name, device) for name in SHAPES))
        headers = [f"On {device}", "The rule adam, µs", "torch.optim.Adam, µs", "Fused Adam, µs"]
        print_table(headers, (adam_row(name, device) for name in SHAPES))


if __name__ == "__main__":
    main(sys.argv[1:])
