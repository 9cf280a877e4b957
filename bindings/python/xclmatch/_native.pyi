from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, final

from _typeshed import StrPath
from typing_extensions import Buffer, Self, TypeAlias, disjoint_base

from . import _launch
from ._arrays import Element, Layout

__all__ = [
    "Argument",
    "Binary",
    "BufferUse",
    "Card",
    "Cause",
    "Companion",
    "Device",
    "Explanation",
    "Holder",
    "Kernel",
    "Launcher",
    "Match",
    "Memory",
    "Problem",
    "Reason",
    "Run",
    "Scan",
    "Selection",
    "View",
    "XrtCard",
    "devices",
    "explain",
    "judge",
    "load",
    "load_xrt",
    "scan",
    "select",
    "stop_watchers",
]

_Verdict: TypeAlias = Literal["compatible", "blocked", "unknown", "incompatible"]
_Instructions: TypeAlias = StrPath | Buffer

@final
class Argument:
    """A kernel's argument."""

    @property
    def name(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def index(self) -> int: ...
    @property
    def qualifier(self) -> str: ...
    @property
    def size(self) -> int: ...

@final
class Kernel:
    """A kernel in a binary."""

    @property
    def name(self) -> str: ...
    @property
    def signature(self) -> str:
        """Its declaration, in the form that `find` and `load` take."""
    @property
    def placeholder(self) -> bool:
        """Set on the dummy `vadd` of NPU binaries."""
    @property
    def compute_units(self) -> list[str]: ...
    @property
    def args(self) -> list[Argument]: ...
    @property
    def buffers(self) -> dict[str, list[BufferUse]]:
        """In a full ELF, the buffers that each instance uses, where those are known."""

@final
class Binary:
    """What a binary says about itself. The attributes are those of the JSON output."""

    @property
    def path(self) -> Path: ...
    @property
    def uuid(self) -> str: ...
    @property
    def platform(self) -> str: ...
    @property
    def family(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def part(self) -> str | None: ...
    @property
    def interface_uuids(self) -> list[str]: ...
    @property
    def rom_timestamp(self) -> int: ...
    @property
    def built(self) -> int: ...
    @property
    def design(self) -> str | None:
        """The mark that `scan` shows, and that `design=` takes."""
    @property
    def generation(self) -> str | None:
        """`aie2` or `aie2p`, for an NPU."""
    @property
    def columns(self) -> int | None:
        """The width of the partition that it asks of an NPU."""
    @property
    def columns_used(self) -> int | None: ...
    @property
    def cores_used(self) -> int | None: ...
    @property
    def kernels(self) -> list[Kernel]: ...
    @property
    def companions(self) -> list[Companion]: ...

@final
class BufferUse:
    """How many bytes of one buffer an NPU's instructions read and write. The first has index 0."""

    @property
    def index(self) -> int: ...
    @property
    def read(self) -> int: ...
    @property
    def written(self) -> int: ...

@final
class Companion:
    """A file that goes with a binary: its NPU instructions, or a Vitis AI model."""

    @property
    def kind(self) -> str: ...
    @property
    def path(self) -> Path: ...
    @property
    def fault(self) -> str | None: ...
    @property
    def buffers(self) -> list[BufferUse] | None:
        """The buffers that instructions use, where those are known."""
    @property
    def buffers_unknown(self) -> str | None:
        """Why they are not known."""
    @property
    def takes_parameters(self) -> bool:
        """Whether the instructions take parameters from a scratchpad, which the host must fill."""

@final
class Device:
    """A device that takes xclbins. The attributes are those of the JSON output."""

    @property
    def id(self) -> str: ...
    @property
    def host(self) -> str | None: ...
    @property
    def name(self) -> str: ...
    @property
    def family(self) -> str: ...
    @property
    def board(self) -> str | None: ...
    @property
    def app(self) -> str | None: ...
    @property
    def state(self) -> str: ...
    @property
    def interface_uuids(self) -> list[str]: ...
    @property
    def rom_timestamp(self) -> int | None: ...
    @property
    def loaded_uuids(self) -> list[str]: ...
    @property
    def banned(self) -> str | None: ...
    @property
    def lease(self) -> Holder | None: ...

@final
class Holder:
    """Who has leased a device. What this process may not see of that is None."""

    @property
    def pid(self) -> int | None: ...
    @property
    def user(self) -> str | None: ...
    @property
    def command(self) -> str | None:
        """The name of its program, without any argument."""
    @property
    def name(self) -> str | None: ...
    @property
    def binary(self) -> str | None: ...
    @property
    def since(self) -> int | None: ...
    @property
    def waiting(self) -> int: ...

@final
class Reason:
    """What one rule found."""

    @property
    def rule(self) -> str: ...
    @property
    def verdict(self) -> _Verdict: ...
    @property
    def message(self) -> str: ...
    @property
    def fix(self) -> str | None: ...

@final
class Match:
    """A verdict and its grounds, the deciding one first."""

    @property
    def verdict(self) -> _Verdict: ...
    @property
    def reasons(self) -> list[Reason]: ...

@final
class Problem:
    """Something wrong with a file or folder."""

    @property
    def path(self) -> Path: ...
    @property
    def message(self) -> str: ...
    @property
    def fix(self) -> str | None: ...

@final
class Cause:
    """One thing that makes a program print a message."""

    @property
    def cause(self) -> str: ...
    @property
    def fix(self) -> str: ...

@final
class Explanation:
    """One failure in a text. The attributes are those of the JSON output."""

    @property
    def name(self) -> str: ...
    @property
    def line(self) -> str: ...
    @property
    def file(self) -> str | None: ...
    @property
    def line_number(self) -> int: ...
    @property
    def source(self) -> str: ...
    @property
    def causes(self) -> list[Cause]:
        """The likeliest comes first."""
    @property
    def settled(self) -> bool: ...
    @property
    def notes(self) -> list[str]: ...

@final
class Scan:
    """What a scan found, sorted by path."""

    @property
    def binaries(self) -> list[Binary]: ...
    @property
    def problems(self) -> list[Problem]: ...
    @property
    def warnings(self) -> list[Problem]: ...

@disjoint_base
class Selection:
    """A binary chosen for a device. As a context manager, it ends any lease on leaving."""

    @property
    def device(self) -> Device: ...
    @property
    def binary(self) -> Binary: ...
    @property
    def reason(self) -> str: ...
    @property
    def warnings(self) -> list[Problem]:
        """The warnings of the call that made it."""
    @property
    def path(self) -> Path: ...
    @property
    def address(self) -> str:
        """The device's id: its PCI address where it has one."""
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...

@final
class Card(Selection):
    """A programmed card. Its OpenCL handles are addresses, valid until it is closed."""

    def launcher(
        self,
        kernel: str | None = None,
        *,
        design: str | None = None,
        instructions: _Instructions | None = None,
    ) -> _launch.Launcher:
        """Returns the checked launcher for a kernel. What is left out must be the only choice."""
    @property
    def cl_device(self) -> int: ...
    @property
    def cl_context(self) -> int: ...
    @property
    def cl_program(self) -> int: ...
    @property
    def cl_kernels(self) -> dict[str, int]:
        """The wanted kernels that this card serves, by name."""

@final
class XrtCard(Selection):
    def launcher(
        self, kernel: str | None, design: str | None, instructions: _Instructions | None
    ) -> _launch.Launcher: ...
    def design(self, name: str) -> XrtCard: ...
    def design_names(self) -> list[str]: ...
    def xrt_device(self) -> Any: ...
    def xrt_handles(self) -> tuple[Any, list[tuple[str, Any]]]: ...

@disjoint_base
class Memory:
    def __new__(cls, other: Memory, read_only: bool, *_more: object) -> Self: ...
    def _view(self) -> View: ...
    def _write(self, address: int, size: int) -> None: ...
    def _read(self, address: int, size: int) -> None: ...

@final
class View:
    @property
    def address(self) -> int: ...

@disjoint_base
class Launcher:
    def __new__(cls, other: Launcher) -> Self: ...
    def run(self, /, *args: object, **kwargs: object) -> None:
        """Runs the kernel and waits for it. The arrays then hold its results."""
    def _start(self, by_position: tuple[object, ...], by_name: dict[str, object] | None) -> Run: ...
    def _zeroed(self, argument: str, dtype: Element, length: int) -> Memory: ...
    def _filled(self, argument: str, dtype: Element, address: int, size: int) -> Memory: ...
    def _set_work_size(self, global_size: list[int], local_size: list[int]) -> None: ...
    def _expect_least_sizes(self, sizes: list[int]) -> None: ...
    def _has_streams(self) -> bool: ...

@final
class Run:
    def wait(self, seconds: float) -> None: ...
    def has_ended(self) -> bool: ...
    def duration(self) -> float | None: ...
    def may_change(self, array: Layout) -> bool: ...

def scan(
    paths: list[StrPath],
    designs: list[StrPath],
    exclude: list[StrPath],
    archives: bool,
    setting: SimpleNamespace,
) -> Scan: ...
def devices(setting: SimpleNamespace) -> tuple[list[Device], list[Problem]]: ...
def explain(
    text: bytes, file: StrPath | None, binaries: list[StrPath], here: bool, setting: SimpleNamespace
) -> list[Explanation]: ...
def judge(binary: Binary, device: Device, setting: SimpleNamespace) -> Match: ...
def select(query: SimpleNamespace, setting: SimpleNamespace) -> list[Selection]: ...
def load(
    query: SimpleNamespace, setting: SimpleNamespace
) -> tuple[list[Card], list[tuple[str, str]]]: ...
def load_xrt(
    query: SimpleNamespace, setting: SimpleNamespace
) -> tuple[list[XrtCard], list[tuple[str, str]]]: ...
def stop_watchers() -> None: ...
