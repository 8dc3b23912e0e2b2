"""Parameters that are spread over processes, and totals that must span them all."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, distributed

Spread = tuple[Any, ...]
"""The process groups over which a tensor is cut. Empty for one that each process holds whole."""


def is_distributed(tensor: Tensor) -> bool:
    """Whether it is a DTensor. Asked without the import, which takes a second."""
    return hasattr(tensor, "device_mesh")


def spread_of(parameter: Any) -> Spread:
    if not is_distributed(parameter):
        return ()
    return tuple(
        parameter.device_mesh.get_group(axis)
        for axis, placement in enumerate(parameter.placements)
        if not placement.is_replicate()
    )


def local_part(tensor: Any, parameter: Any) -> Tensor:
    """This process's part of a tensor that is cut as `parameter` is, as real numbers."""
    if is_distributed(tensor):
        if tensor.placements != parameter.placements:
            tensor = tensor.redistribute(placements=parameter.placements)
        tensor = tensor.to_local()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    return real(tensor)


def real(tensor: Tensor) -> Tensor:
    """A complex number counts as two coordinates."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def across(values: Any, spreads: Sequence[Spread], largest: bool) -> Any:
    """Each value's sum or maximum over the processes of its spread, in one exchange a spread."""
    if not isinstance(values, Tensor):
        return across(torch.from_numpy(values), spreads, largest).numpy()
    operation = distributed.ReduceOp.MAX if largest else distributed.ReduceOp.SUM
    results = list(values.unbind())
    for spread in dict.fromkeys(spreads):
        if spread:
            places = [place for place, own in enumerate(spreads) if own == spread]
            shared = torch.stack([results[place] for place in places])
            for group in spread:
                distributed.all_reduce(shared, operation, group)
            for place, value in zip(places, shared.unbind(), strict=True):
                results[place] = value
    return torch.stack(results)
