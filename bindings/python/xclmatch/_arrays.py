"""Describes numpy's arrays and numbers to the native module. Only a launcher needs numpy."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, List, Tuple

from ._errors import usage_error

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from typing_extensions import TypeGuard

Element = Tuple[str, int]
"""The kind of an element, as numpy's letter, and its size."""
Layout = Tuple[Element, int, List[Tuple[int, int]], bool]
"""An array's element, its address, the length and stride of each axis, and whether it is writable."""


def is_array(value: object) -> TypeGuard[NDArray[Any]]:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray)


def element_of(dtype: np.dtype[Any]) -> Element:
    if dtype.hasobject or dtype.itemsize == 0 or dtype.kind == "U":
        raise usage_error(
            f"a kernel cannot read elements of type {dtype}", "convert them to numbers"
        )
    if not dtype.isnative:
        raise usage_error(
            f"elements of type {dtype} have their bytes in another order than the card's",
            'convert them with `array.astype(array.dtype.newbyteorder("="))`',
        )
    # The package ml_dtypes adds bfloat16 and the 8-bit floats, which have no letter of their own.
    if dtype.kind == "V" and dtype.name.startswith(("bfloat", "float")):
        return "f", dtype.itemsize
    return "u" if dtype.kind == "b" else dtype.kind, dtype.itemsize


def address_of(array: NDArray[Any]) -> int:
    return array.ctypes.data


def layout_of(array: NDArray[Any]) -> Layout:
    axes = list(zip(array.shape, array.strides))
    return element_of(array.dtype), address_of(array), axes, array.flags.writeable


def describe(value: Any) -> Layout | tuple[Element, bytes]:
    """Returns the layout of an array, or the element and the bytes of one of numpy's numbers."""
    if is_array(value):
        return layout_of(value)
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(value, numpy.generic):
        return element_of(value.dtype), value.tobytes()
    raise usage_error(
        f"a kernel takes numpy arrays, buffers and numbers, and got a {type(value).__name__}",
        "make an array of it with `numpy.asarray`, and keep that array to read any result from",
    )


def bytes_of_integer(value: int) -> bytes:
    return value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True)
