"""The checked launcher, its buffers and its runs. The checks themselves are the library's."""

from __future__ import annotations

import atexit
import math
import operator
import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Iterable, Sequence

from . import _native
from ._arrays import address_of, element_of, is_array, layout_of
from ._errors import Error, error_with_fix, usage_error

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, DTypeLike, NDArray

atexit.register(_native.stop_watchers)


class _Mapping:
    """Shows numpy a buffer's bytes. Each array made from it keeps the view alive."""

    def __init__(self, view: _native.View, size: int, read_only: bool) -> None:
        self.view = view
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (view.address, read_only),
        }


class Buffer(_native.Memory):
    """An array that stays on the card between runs. A launcher makes it, and any kernel of that
    card that is wired to its bank can be given it.

    While a run that was given it has not ended, reaching its elements raises `BusyError`.
    """

    def __init__(
        self, memory: _native.Memory, read_only: bool, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        self._is_read_only = read_only
        self._shape = shape
        self._dtype = dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def array(self) -> NDArray[Any]:
        """Its elements, with no copy. For as long as you keep the array, they are sent before each
        run that is given the buffer, and fetched after it. Leave them alone until such a run has ended.
        """
        import numpy as np

        mapping = _Mapping(self._view(), self.nbytes, self._is_read_only)
        return np.asarray(mapping).view(self.dtype).reshape(self.shape)

    @property
    def read_only(self) -> Buffer:
        """The same buffer, for a kernel that only reads it. Such runs can overlap."""
        return Buffer(self, True, self.shape, self.dtype)

    def write(self, array: ArrayLike) -> None:
        """Replaces all its elements. An array must have its dtype and as many elements."""
        if self._is_read_only:
            raise usage_error(
                "the buffer is read-only", "write to the buffer that it was made from"
            )
        elements = _contiguous(array, None if is_array(array) else self.dtype)
        if elements.dtype != self.dtype or elements.nbytes != self.nbytes:
            raise usage_error(
                f"a buffer of {self.dtype} with the shape {self.shape} got "
                f"an array of {elements.dtype} with the shape {elements.shape}",
                "convert the array first, or assign to a part of the buffer's `array`",
            )
        self._write(address_of(elements), self.nbytes)

    def read(self) -> NDArray[Any]:
        """Returns a copy of its elements."""
        import numpy as np

        elements = np.empty(self.shape, self.dtype)
        self._read(address_of(elements), self.nbytes)
        return elements

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        elements = self.read() if copy else self.array
        return elements if dtype is None else elements.astype(dtype, copy=False)

    def __repr__(self) -> str:
        return f"Buffer(shape={self.shape}, dtype={self.dtype})"


class Run:
    """A kernel that has been started. Dropping this does not stop it, which nothing can."""

    def __init__(self, run: _native.Run, arrays: list[Any], has_streams: bool) -> None:
        self._run = run
        self._arrays = arrays
        self._has_streams = has_streams
        if arrays:
            _runs_with_arrays.append(self)

    def wait(self, timeout: float | None = None) -> None:
        """Waits until the kernel has ended, and puts its results into the arrays that it was given.

        It raises `DeviceError` if the run has failed, or has not ended after `timeout` seconds.
        After a time-out or Ctrl-C it can be called again.
        """
        try:
            self._run.wait(math.inf if timeout is None else timeout)
        except Error:
            # A run that has ended just after a time-out has yet to give its results.
            if self._run.has_ended() and self.duration is None:
                self._forget()
            raise
        self._forget()

    @property
    def duration(self) -> float | None:
        """How many seconds it took on the host's clock, once it has succeeded."""
        return self._run.duration()

    def _forget(self) -> None:
        with suppress(ValueError):
            _runs_with_arrays.remove(self)


_runs_with_arrays: list[Run] = []
"""The runs that may yet write to a caller's arrays, because nobody has waited for them."""


def _wait_for_writers(values: Iterable[object]) -> None:
    """Lets the earlier runs finish with these arrays, so that none is read before it has its result."""
    layouts = [layout_of(value) for value in values if is_array(value)]
    for run in _runs_with_arrays.copy():
        if any(run._run.may_change(layout) for layout in layouts):
            if run._has_streams and not run._run.has_ended():
                # That run may be waiting for this very one.
                fix = "wait for that run first, or give it the array with `flags.writeable` unset"
                cause = "a kernel with streams is still running, and may write this array"
                raise error_with_fix("busy", cause, fix)
            run.wait()
        elif run.duration is not None:
            _finish(run)


def _finish(run: Run) -> None:
    """Waits for a run that has ended. Any error stays with the run, for its own caller to get."""
    with suppress(Error):
        run.wait()
    run._forget()


def forget_ended_runs() -> None:
    """Lets go of the runs that have ended, and so of their cards."""
    for run in _runs_with_arrays.copy():
        if run._run.has_ended():
            _finish(run)


def _contiguous(array: ArrayLike, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    import numpy as np

    _wait_for_writers([array])
    try:
        return np.ascontiguousarray(array, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise usage_error(f"that is no array: {error}", "give a numpy array") from None


class Launcher(_native.Launcher):
    """Makes buffers for one kernel on one card, and runs it. It can be shared between threads.

    An argument is a numpy array, a `Buffer` or a number, by position or by the binary's name for it.
    A struct is `bytes`. On an NPU, pass only the data. Before anything reaches the device, the
    arguments are checked against the binary, and against an NPU's instructions.
    """

    def start(self, /, *args: object, **kwargs: object) -> Run:
        """Starts the kernel once the runs that it follows have ended. Arrays are copied now, and get
        their results from `Run.wait`.
        """
        arrays = [value for value in (*args, *kwargs.values()) if is_array(value)]
        return Run(self._start(args, kwargs), arrays, self._has_streams())

    def buffer(self, name: str, array: ArrayLike) -> Buffer:
        """Returns a buffer with a copy of an array, in the bank that the argument `name` is wired to."""
        if isinstance(array, (list, tuple, range)):
            raise usage_error(
                f"a {type(array).__name__} does not say how wide its elements are",
                "give a numpy array with the kernel's dtype",
            )
        elements = _contiguous(array, None)
        element = element_of(elements.dtype)
        memory = self._filled(name, element, address_of(elements), elements.nbytes)
        return Buffer(memory, False, elements.shape, elements.dtype)

    def zeroed(self, name: str, shape: int | Sequence[int], dtype: DTypeLike) -> Buffer:
        """Like `buffer`, filled with zeros."""
        import numpy as np

        try:
            # This takes no memory, and has numpy check the shape and the dtype.
            model = np.broadcast_to(np.zeros((), dtype), shape)
        except (TypeError, ValueError) as error:
            raise usage_error(
                str(error), "give the shape and the dtype as to `numpy.zeros`"
            ) from None
        memory = self._zeroed(name, element_of(model.dtype), model.size)
        return Buffer(memory, False, model.shape, model.dtype)

    def set_work_size(self, global_size: Sequence[int], local_size: Sequence[int]) -> None:
        """Sets how many work-items each later run of an OpenCL C kernel has, and how they are grouped."""
        sizes = [
            [max(operator.index(size), 0) for size in one] for one in (global_size, local_size)
        ]
        self._set_work_size(*sizes)

    def expect_least_sizes(self, sizes: Sequence[int]) -> None:
        """For generated wrappers. Fails unless an NPU's instructions need just these many bytes."""
        self._expect_least_sizes(list(sizes))


def file_or_bytes(instructions: Any) -> tuple[str | None, bytes | None]:
    """Sorts a launcher's `instructions` into the name of a file, or the instructions themselves."""
    if instructions is None:
        return None, None
    if isinstance(instructions, (str, os.PathLike)):
        return os.fsdecode(instructions), None
    try:
        return None, memoryview(instructions).tobytes()
    except (TypeError, ValueError):
        raise usage_error(
            f"`instructions` got a {type(instructions).__name__}",
            "give a path, a pattern, bytes, or a numpy array of uint32",
        ) from None
