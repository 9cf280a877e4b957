"""Find out which FPGA binaries (.xclbin) run on which Xilinx/AMD cards, and load them.

Every call releases the GIL while it works. Where an argument takes several values, a single one
will do too.
"""

from __future__ import annotations

import os
from typing import List

from . import _native
from ._arguments import Names, Paths, StrPath, query, setting, several
from ._errors import BusyError, DeviceError, Error, InputError, NoFitError, SetupError, UsageError
from ._launch import Buffer, Launcher, Run
from ._list import CardList
from ._native import (
    Argument,
    Binary,
    BufferUse,
    Card,
    Cause,
    Companion,
    Device,
    Explanation,
    Holder,
    Kernel,
    Match,
    Problem,
    Reason,
    Scan,
    Selection,
)

__all__ = [
    "Argument",
    "Binary",
    "Buffer",
    "BufferUse",
    "BusyError",
    "Card",
    "Cards",
    "Cause",
    "Companion",
    "Device",
    "DeviceError",
    "Devices",
    "Error",
    "Explanation",
    "Holder",
    "InputError",
    "Kernel",
    "Launcher",
    "Match",
    "NoFitError",
    "Problem",
    "Reason",
    "Run",
    "Scan",
    "Selection",
    "SetupError",
    "UsageError",
    "devices",
    "explain",
    "find",
    "load",
    "match",
    "scan",
]


class Cards(CardList[Card]):
    """The programmed cards. Leaving a `with` block closes them all."""


class Devices(List[Device]):
    """The devices, usable or not."""

    warnings: list[Problem]
    """Why the list may not be what was expected, as when a saved file could not be read."""


def scan(
    paths: Paths = (),
    *,
    design: Names = (),
    exclude: Names = (),
    archives: bool = False,
    config: StrPath | None = None,
) -> Scan:
    """Finds binaries by content. Without paths, the usual search paths apply."""
    return _native.scan(
        several(paths), several(design), several(exclude), archives, setting(config)
    )


def devices(
    *,
    cards: Paths = (),
    shells: Names = (),
    like: Paths = (),
    config: StrPath | None = None,
    sysroot: StrPath | None = None,
) -> Devices:
    """Lists this host's devices, or else those of saved `cards` files, of catalog `shells`, and
    of the shells that the binaries in `like` were built for.
    """
    listed, warnings = _native.devices(setting(config, sysroot, cards, shells, like))
    found = Devices(listed)
    found.warnings = warnings
    return found


def match(binary: Binary, device: Device, *, config: StrPath | None = None) -> Match:
    """Applies every rule to one binary and one device."""
    return _native.judge(binary, device, setting(config))


def explain(
    text: str | bytes | BaseException | os.PathLike[str],
    *,
    binaries: Paths = (),
    here: bool = False,
    cards: Paths = (),
    shells: Names = (),
    config: StrPath | None = None,
    sysroot: StrPath | None = None,
) -> list[Explanation]:
    """Gives the causes of the errors in a text, in an exception, or in the file at a `pathlib` path.

    The first failure comes first, and the list is empty if none is known. The `binaries` are held
    against the devices. With `here`, and for an exception, this host's state is looked at too.
    """
    file = text if isinstance(text, os.PathLike) else None
    if isinstance(text, BaseException):
        text, here = f"{type(text).__name__}: {text}", True
    if isinstance(text, str):
        text = text.encode(errors="replace")
    data = text if isinstance(text, bytes) else b""
    return _native.explain(
        data, file, several(binaries), here, setting(config, sysroot, cards, shells)
    )


def find(
    kernel: Names | None = None,
    paths: Paths = (),
    *,
    design: Names = (),
    device: Names = (),
    exclude: Names = (),
    archives: bool = False,
    force: bool = False,
    newest: bool = False,
    lease: bool = False,
    wait: float = 0,
    cards: Paths = (),
    shells: Names = (),
    like: Paths = (),
    config: StrPath | None = None,
    sysroot: StrPath | None = None,
) -> Selection:
    """Chooses the best binary that holds every `kernel`, for the best device. Loads nothing.

    The device is one that no other job has leased, waited for up to `wait` seconds. With `lease`,
    it stays leased until the result is closed.
    """
    wanted = query(
        kernel,
        paths,
        design,
        device,
        exclude,
        archives=archives,
        count=1,
        force=force,
        newest=newest,
        lease=lease,
        wait=wait,
        timeout=None,
        switch_app=False,
    )
    return _native.select(wanted, setting(config, sysroot, cards, shells, like))[0]


def load(
    kernel: Names | None = None,
    paths: Paths = (),
    *,
    design: Names = (),
    device: Names = (),
    exclude: Names = (),
    archives: bool = False,
    one: bool = False,
    count: int | None = None,
    force: bool = False,
    newest: bool = False,
    lease: bool = True,
    wait: float = 0,
    timeout: float | None = None,
    switch_app: bool = False,
    config: StrPath | None = None,
    sysroot: StrPath | None = None,
) -> Cards:
    """Leases and programs every card that can run a `kernel`, the best `one`, or `count` of them.

    A kernel is a name or a signature such as "vadd(int*, int*, int)". Kernels in different
    binaries go to different cards. `force` admits pairs whose verdict is "unknown". With
    no kernel, the binaries that fit a card must all hold the same ones. A download fails after
    `timeout` seconds, by default 600. `switch_app` lets an edge board change its firmware app.
    """
    wanted = query(
        kernel,
        paths,
        design,
        device,
        exclude,
        archives=archives,
        count=1 if one else count,
        force=force,
        newest=newest,
        lease=lease,
        wait=wait,
        timeout=timeout,
        switch_app=switch_app,
    )
    loaded, failures = _native.load(wanted, setting(config, sysroot))
    cards = Cards(loaded)
    cards.failures = dict(failures)
    cards.warnings = cards[0].warnings
    return cards
