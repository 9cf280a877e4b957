"""The exceptions. Each message gives the cause and, where there is one, the fix."""

from __future__ import annotations


class Error(Exception):
    """The base of every exception that xclmatch raises."""

    kind: str
    """What failed: "input", "usage", "no-fit", "busy", "setup" or "device"."""
    fix: str | None = None
    """What to do about it, where that is known. The message has it too."""


class InputError(Error, OSError):
    """A binary, folder, inventory or config file cannot be read."""

    kind = "input"


class UsageError(Error, ValueError):
    """An argument is wrong."""

    kind = "usage"


class NoFitError(Error, LookupError):
    """No binary fits. The message gives the nearest miss."""

    kind = "no-fit"


class SetupError(Error, RuntimeError):
    """XRT or OpenCL is missing or badly set up."""

    kind = "setup"


class DeviceError(Error, RuntimeError):
    """A card failed."""

    kind = "device"


class BusyError(Error, RuntimeError):
    """A device would serve, and somebody else has it. A later try may succeed."""

    kind = "busy"


def exception_for(kind: str, message: str, fix: str | None) -> Error:
    """Returns the exception for an error of the Rust library."""
    classes = (InputError, UsageError, NoFitError, SetupError, BusyError)
    error = next((one for one in classes if one.kind == kind), DeviceError)(message)
    error.fix = fix
    return error


def error_with_fix(kind: str, cause: str, fix: str) -> Error:
    return exception_for(kind, f"{cause}\nfix: {fix}", fix)


def usage_error(cause: str, fix: str) -> Error:
    return error_with_fix("usage", cause, fix)
