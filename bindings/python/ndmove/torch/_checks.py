"""Checks of arguments that the functions share."""

from collections.abc import Collection

import torch
from torch import Tensor


def check_choice(name: str, given: str, choices: Collection[str]) -> None:
    if given not in choices:
        raise ValueError(f"{name} is {given!r}, not one of {', '.join(choices)}")


def check_device(name: str, tensor: Tensor, rows: Tensor) -> None:
    if tensor.device != rows.device:
        raise RuntimeError(f"{name} is on {tensor.device}, but the data is on {rows.device}")


def check_index(name: str, index: Tensor, rows: Tensor) -> None:
    if index.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"{name} has dtype {index.dtype}, but must be int32 or int64")
    check_device(name, index, rows)


def check_weight(name: str, weight: Tensor | None, rows: Tensor, *shapes: tuple[int, ...]) -> None:
    if weight is None:
        return
    check_device(name, weight, rows)
    if not any(weight.shape == shape for shape in shapes):
        wanted = " or ".join(str(tuple(shape)) for shape in shapes)
        raise ValueError(f"{name} has shape {tuple(weight.shape)}, but must have {wanted}")
