"""The exceptions. Each message gives the cause and, where there is one, the fix."""


class Error(Exception):
    """The base of every exception that xclmatch raises."""


class InputError(Error, OSError):
    """A binary, folder, inventory or config file cannot be read."""


class UsageError(Error, ValueError):
    """An argument is wrong."""


class NoFitError(Error, LookupError):
    """No binary fits a free device. The message gives the nearest miss."""


class SetupError(Error, RuntimeError):
    """XRT or OpenCL is missing or badly set up."""


class DeviceError(Error, RuntimeError):
    """A card failed."""
