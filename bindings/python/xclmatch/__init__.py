"""Find out which FPGA binaries (.xclbin) run on which Xilinx/AMD cards, and load them.

Every call releases the GIL while it works. Where an argument takes several values, a single one
will do too.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from types import SimpleNamespace
from typing import TYPE_CHECKING

from . import _native
from ._errors import DeviceError, Error, InputError, NoFitError, SetupError, UsageError
from ._native import (
    Argument,
    Binary,
    Card,
    Device,
    Kernel,
    Match,
    Problem,
    Reason,
    Scan,
    Selection,
)

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = [
    "Argument",
    "Binary",
    "Card",
    "Cards",
    "Device",
    "DeviceError",
    "Error",
    "InputError",
    "Kernel",
    "Match",
    "NoFitError",
    "Problem",
    "Reason",
    "Scan",
    "Selection",
    "SetupError",
    "UsageError",
    "devices",
    "find",
    "load",
    "match",
    "scan",
]

_Path = str | os.PathLike[str]
_Paths = _Path | Iterable[_Path]
_Names = str | Iterable[str]


def _several(value: _Paths) -> list[_Path]:
    return [value] if isinstance(value, (str, os.PathLike)) else list(value)


def _setting(
    config: _Path | None, sysroot: _Path | None = None, cards: _Paths = (), shells: _Names = ()
) -> SimpleNamespace:
    return SimpleNamespace(
        config=config, sysroot=sysroot, cards=_several(cards), shells=_several(shells)
    )


def _wish(kernel: _Names, paths: _Paths, device: _Names, **options: float) -> SimpleNamespace:
    return SimpleNamespace(
        kernels=_several(kernel), paths=_several(paths), selectors=_several(device), **options
    )


class Cards(list[Card]):
    """The programmed cards. Leaving a `with` block closes them all."""

    failures: dict[str, str]
    """By address, the cards that failed while others served every kernel."""

    def close(self) -> None:
        """Releases each card's kernels, program, context and lease."""
        for card in self:
            card.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def scan(paths: _Paths = (), *, config: _Path | None = None) -> Scan:
    """Finds binaries by content. Without paths, the usual search paths apply."""
    return _native.scan(_several(paths), _setting(config))


def devices(
    *,
    cards: _Paths = (),
    shells: _Names = (),
    config: _Path | None = None,
    sysroot: _Path | None = None,
) -> list[Device]:
    """Lists this host's devices, or else those of saved `cards` files and catalog `shells`."""
    return _native.devices(_setting(config, sysroot, cards, shells))


def match(binary: Binary, device: Device, *, config: _Path | None = None) -> Match:
    """Applies every rule to one binary and one device."""
    return _native.judge(binary, device, _setting(config))


def find(
    kernel: _Names,
    paths: _Paths = (),
    *,
    device: _Names = (),
    force: bool = False,
    lease: bool = False,
    wait: float = 0,
    cards: _Paths = (),
    shells: _Names = (),
    config: _Path | None = None,
    sysroot: _Path | None = None,
) -> Selection:
    """Chooses the best binary that holds every `kernel`, for the best device. Loads nothing.

    With `lease`, the device is a free one, waited for up to `wait` seconds, and stays leased
    until the result is closed.
    """
    wish = _wish(kernel, paths, device, one=True, force=force, lease=lease, wait=wait)
    return _native.select(wish, _setting(config, sysroot, cards, shells))[0]


def load(
    kernel: _Names,
    paths: _Paths = (),
    *,
    device: _Names = (),
    one: bool = False,
    force: bool = False,
    lease: bool = True,
    wait: float = 0,
    config: _Path | None = None,
    sysroot: _Path | None = None,
) -> Cards:
    """Leases and programs every card that can run a `kernel`, or only the best `one`.

    A kernel is a name or a signature such as "vadd(int*, int*, int)". Kernels in different
    binaries go to different cards. `force` admits pairs whose verdict is "unknown".
    """
    wish = _wish(kernel, paths, device, one=one, force=force, lease=lease, wait=wait)
    loaded, failures = _native.load(wish, _setting(config, sysroot))
    cards = Cards(loaded)
    cards.failures = dict(failures)
    return cards
