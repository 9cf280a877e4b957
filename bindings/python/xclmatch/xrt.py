"""Loads through XRT's native API, which serves cards, NPUs, edge boards and emulated devices.

It needs XRT's own `pyxrt`, and gives each device's pyxrt handles besides its launchers.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import Names, Paths, StrPath, query, setting
from ._errors import error_with_fix, usage_error
from ._launch import Launcher
from ._list import CardList
from ._native import Binary

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._native import _Instructions

__all__ = ["Card", "Cards", "load"]


class Card:
    """A device that holds its binary, and stays leased until it is closed or dropped.

    Where an NPU has several designs, `path`, `binary` and `reason` are those of the first.
    """

    def __init__(self, selection: _native.XrtCard) -> None:
        self.selection = selection
        """What was chosen, with xclmatch's own description of the device."""

    def launcher(
        self,
        kernel: str | None = None,
        *,
        design: str | None = None,
        instructions: _Instructions | None = None,
    ) -> Launcher:
        """Returns the checked launcher for a kernel. What is left out must be the only choice.

        `instructions` is the name of a file, its path, a pattern, or the instructions themselves.
        """
        return self.selection.launcher(kernel, design, instructions)

    @property
    def designs(self) -> list[str]:
        """The names that `load` was given for its designs."""
        return self.selection.design_names()

    def design(self, name: str) -> Card:
        """Returns the same card with one of its designs chosen. They all share buffers."""
        return Card(self.selection.design(name))

    @property
    def device(self) -> Any:
        """The `pyxrt.device`."""
        return self.selection.xrt_device()

    @property
    def context(self) -> Any:
        """The `pyxrt.hw_context`; None where this release of pyxrt has none.

        A design whose context or kernels you have taken is never closed to make room for another.
        """
        return self.selection.xrt_handles()[0].hardware

    @property
    def kernel(self) -> Any:
        """The `pyxrt.kernel` of the first wanted kernel that this device serves."""
        for kernel in self.kernels.values():
            return kernel
        raise usage_error(
            f"{self.address} has only free-running or user-managed kernels",
            "ask `load` for a kernel that XRT starts",
        )

    @property
    def kernels(self) -> dict[str, Any]:
        """All the wanted kernels that this device serves and that XRT can start, by name."""
        return dict(self.selection.xrt_handles()[1])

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
        """Releases its launchers, buffers, handles and lease. Drop your own pyxrt objects first."""
        self.selection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return repr(self.selection)


class Cards(CardList[Card]):
    """The loaded devices. Leaving a `with` block closes them all."""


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
    """Like `xclmatch.load`, through pyxrt. An NPU gets each `design` that is named, all or none."""
    try:
        from . import _pyxrt  # noqa: F401
    except ImportError as error:
        fix = "install python3-xrt, or add XRT's python folder to PYTHONPATH"
        raise error_with_fix("setup", f"pyxrt cannot be imported: {error}", fix) from error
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
    loaded, failures = _native.load_xrt(wanted, setting(config, sysroot))
    cards = Cards(map(Card, loaded))
    cards.failures = dict(failures)
    cards.warnings = cards[0].selection.warnings
    return cards
