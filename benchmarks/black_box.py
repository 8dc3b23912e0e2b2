"""`falsify` on a PyTorch optimizer, against a plain loop that takes as many of its steps."""

import time

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

import optaudit
from benchmarks.timing import fastest, print_table

TIMED_STEPS = 5000


def row(kind):
    steps = []
    with register_optimizer_step_post_hook(lambda *_: steps.append(1)):
        optaudit.falsify(kind)
    start = time.perf_counter()
    found = optaudit.falsify(kind)
    own = time.perf_counter() - start
    assert found.verdict == "contradicted"

    x = torch.zeros(1, dtype=torch.float64, requires_grad=True)
    x.grad, optimizer = torch.ones_like(x), kind([x])
    seconds, _ = fastest(lambda: [optimizer.step() for _ in range(TIMED_STEPS)])
    alone = seconds / TIMED_STEPS * len(steps)
    return [kind.__name__, f"{len(steps):,}", f"{own:.1f}", f"{alone:.1f}"]


def main():
    headers = ["Optimizer", "Steps", "`falsify`, s", "Those steps alone, s"]
    print_table(headers, map(row, (torch.optim.Adam, torch.optim.RMSprop)))


if __name__ == "__main__":
    main()
