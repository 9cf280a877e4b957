"""Gathers the arguments of a call for the native module."""

from __future__ import annotations

import os
from types import SimpleNamespace
from typing import Iterable, Union

StrPath = Union[str, "os.PathLike[str]"]
Paths = Union[StrPath, Iterable[StrPath]]
Names = Union[str, Iterable[str]]


def several(value: Paths) -> list[StrPath]:
    """Returns a list, whether the caller has passed one value or several."""
    if isinstance(value, (str, os.PathLike)):
        return [value]
    return list(value)


def setting(
    config: StrPath | None,
    sysroot: StrPath | None = None,
    cards: Paths = (),
    shells: Names = (),
    like: Paths = (),
) -> SimpleNamespace:
    return SimpleNamespace(
        config=config,
        sysroot=sysroot,
        cards=several(cards),
        shells=several(shells),
        like=several(like),
    )


def query(
    kernel: Names | None,
    paths: Paths,
    design: Names,
    device: Names,
    exclude: Names,
    **options: float | None,
) -> SimpleNamespace:
    kernels = None if kernel is None else several(kernel)
    return SimpleNamespace(
        kernels=kernels,
        paths=several(paths),
        designs=several(design),
        selectors=several(device),
        exclude=several(exclude),
        **options,
    )
