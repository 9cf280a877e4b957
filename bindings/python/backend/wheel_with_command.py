"""Builds the wheel. maturin builds either a module or a program, and this wheel holds both."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Mapping

import maturin

# pyproject.toml names the folder above this one as the wheel's data.
SCRIPTS = Path("target/wheel-data/scripts")


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Compiles the command, and has maturin pack it with the module."""
    if shutil.which("cargo") is None:
        sys.exit("error: building xclmatch needs Rust\nfix: install Rust, or a wheel of xclmatch")
    subprocess.run(["cargo", "build", "--locked", "--release", "--package=xclmatch"], check=True)
    built = Path(os.getenv("CARGO_TARGET_DIR", "target"), os.getenv("CARGO_BUILD_TARGET", ""))
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    shutil.copy(built / "release" / "xclmatch", SCRIPTS)
    return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
