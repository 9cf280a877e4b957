"""Makes pyxrt's objects for the native module, which loads and launches through them."""

from __future__ import annotations

import ctypes
import errno
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pyxrt

DIRECTIONS = (
    pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE,
    pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_FROM_DEVICE,
)


class Context(NamedTuple):
    """One binary on a device. `hardware` is None where this release of pyxrt has no contexts."""

    hardware: Any
    open_kernel: Callable[[str], Any]


def open_device(address: str | None, index: int) -> Any:
    return pyxrt.device(address or index)


def open_context(device: Any, path: str) -> Context:
    with open(path, "rb") as file:
        is_elf = file.read(4) == b"\x7fELF"
    if is_elf:
        try:
            hardware = pyxrt.hw_context(device, pyxrt.elf(path))
        except (AttributeError, TypeError):
            # Before 2.19 there is no `elf`, and up to 2.21 a context does not take one.
            raise OSError(errno.ENOPKG, "a full ELF needs the pyxrt of XRT 2.23 or later") from None
        return Context(hardware, partial(pyxrt.ext.kernel, hardware))
    if not hasattr(pyxrt, "hw_context"):
        return Context(None, partial(pyxrt.kernel, device, device.load_xclbin(path)))
    binary = pyxrt.xclbin(path)
    device.register_xclbin(binary)
    hardware = pyxrt.hw_context(device, binary.get_uuid())
    return Context(hardware, partial(pyxrt.kernel, hardware))


def open_kernel_with_elf(context: Context, name: str, path: str) -> Any:
    if not hasattr(pyxrt, "ext"):
        raise RuntimeError("this pyxrt takes no instructions in an ELF; use XRT 2.20 or later")
    return pyxrt.ext.kernel(context.hardware, pyxrt.module(pyxrt.elf(path)), name)


def allocate(device: Any, size: int, flags: int, group: int) -> Any:
    return pyxrt.bo(device, size, pyxrt.bo.flags(flags), group)


def mapped_address(buffer: Any) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer.map()))


def errno_and_words(error: BaseException) -> tuple[int, str]:
    """Returns the errno, or 0, and the message. pyxrt passes on only the text that ends that."""
    if isinstance(error, OSError) and error.errno and error.strerror:
        return error.errno, error.strerror
    words = str(error)
    for code in errno.errorcode:
        if words.endswith(f": {os.strerror(code)}"):
            return code, words
    return 0, words
