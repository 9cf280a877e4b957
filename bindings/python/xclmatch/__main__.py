"""`python -m xclmatch` becomes the native command that was installed with this package."""

from __future__ import annotations

import os
import signal
import sys
from importlib import metadata
from pathlib import Path


def _command() -> Path:
    site = Path(__file__).parents[1]
    # `pip install --target` puts the command here, and records another place for it.
    places = [site / "bin" / "xclmatch"]
    for package in metadata.distributions(name="xclmatch", path=[str(site)]):
        places += [site / file for file in package.files or [] if file.name == "xclmatch"]
    for place in places:
        if place.is_file():
            return place
    sys.exit(f"error: the package in {site} has lost its command\nfix: install the wheel again")


def _main() -> None:
    # Python ignores these two, and the command and its jobs would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    command = str(_command())
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    _main()
