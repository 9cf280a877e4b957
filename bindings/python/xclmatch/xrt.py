"""Loads through XRT's native API: one call gives each fitting device's pyxrt handles.

It serves cards, NPUs, edge boards and emulated devices, and needs XRT's own `pyxrt`.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native
from ._arguments import Names, Paths, StrPath, query, setting
from ._errors import UsageError, exception_for
from ._list import CardList
from ._native import Binary, Selection

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["Card", "Cards", "load"]


class _Handles(NamedTuple):
    """A tuple releases its items from the last to the first, which is the order that XRT wants."""

    device: Any
    context: Any
    kernels: dict[str, Any]


class Card:
    """A device that holds its binary, and stays leased until it is closed or dropped."""

    def __init__(self, handles: _Handles, selection: Selection) -> None:
        self._handles: _Handles | None = handles
        self.selection = selection
        """What was chosen, with xclmatch's own description of the device."""

    def _live_handles(self) -> _Handles:
        if self._handles is None:
            raise UsageError("the card is closed")
        return self._handles

    @property
    def device(self) -> Any:
        """The `pyxrt.device`."""
        return self._live_handles().device

    @property
    def context(self) -> Any:
        """The `pyxrt.hw_context`; None where this release of pyxrt has none."""
        return self._live_handles().context

    @property
    def kernel(self) -> Any:
        """The `pyxrt.kernel` of the first wanted kernel that this device serves."""
        if not self.kernels:
            raise UsageError(f"{self.address} has only free-running or user-managed kernels")
        return next(iter(self.kernels.values()))

    @property
    def kernels(self) -> dict[str, Any]:
        """All the wanted kernels that this device serves and that XRT can start, by name."""
        return dict(self._live_handles().kernels)

    @property
    def address(self) -> str:
        """The device's id: its PCI address where it has one."""
        return self.selection.address

    @property
    def path(self) -> Path:
        return self.selection.path

    @property
    def binary(self) -> Binary:
        return self.selection.binary

    @property
    def reason(self) -> str:
        return self.selection.reason

    def close(self) -> None:
        """Releases the kernels, the context, the device and the lease. Drop your own copies first."""
        self._handles = None
        self.selection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return repr(self.selection)


class Cards(CardList[Card]):
    """The loaded devices. Leaving a `with` block closes them all."""


def _errno_in(words: str) -> int:
    """Returns the errno whose text ends XRT's message, or 0. pyxrt passes on only that message."""
    for code in errno.errorcode:
        if words.endswith(f": {os.strerror(code)}"):
            return code
    return 0


def _is_elf(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def _load_device(
    pyxrt: ModuleType, place: str | int, path: str, names: list[str]
) -> tuple[_Handles, None] | tuple[None, tuple[str, int, str]]:
    """Gives one device's handles, or else the step that failed, its errno and XRT's words."""
    step = "open"
    try:
        device = pyxrt.device(place)
        step = "download"
        create_kernel: Callable[[str], Any]
        if _is_elf(path):
            try:
                context = pyxrt.hw_context(device, pyxrt.elf(path))
            except (AttributeError, TypeError):
                # Before 2.19 there is no `elf`, and up to 2.21 a context does not take one.
                return None, (step, errno.ENOPKG, "a full ELF needs the pyxrt of XRT 2.23 or later")
            create_kernel = partial(pyxrt.ext.kernel, context)
        elif hasattr(pyxrt, "hw_context"):
            binary = pyxrt.xclbin(path)
            device.register_xclbin(binary)
            context = pyxrt.hw_context(device, binary.get_uuid())
            create_kernel = partial(pyxrt.kernel, context)
        else:
            context = None
            create_kernel = partial(pyxrt.kernel, device, device.load_xclbin(path))
        step = "kernel"
        return _Handles(device, context, {name: create_kernel(name) for name in names}), None
    except (RuntimeError, TypeError, ValueError, IndexError, MemoryError) as error:
        return None, (step, _errno_in(str(error)), str(error))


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
    """Like `xclmatch.load`, but each card has pyxrt's `device`, `context` and `kernel`."""
    try:
        import pyxrt
    except ImportError as error:
        fix = "install python3-xrt, or add XRT's python folder to PYTHONPATH"
        message = f"pyxrt cannot be imported: {error}\nfix: {fix}"
        raise exception_for("setup", message, fix) from error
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
    loaded, failures = _native.load_with(
        wanted, setting(config, sysroot), partial(_load_device, pyxrt)
    )
    cards = Cards(Card(handles, selection) for handles, selection in loaded)
    cards.failures = dict(failures)
    cards.warnings = cards[0].selection.warnings
    return cards
