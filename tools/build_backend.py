"""Lets pip and uv build whlfit from a checkout, by way of `./dev package`."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    wheel = Path(subprocess.check_output(["./dev", "package"], text=True).splitlines()[-2])
    shutil.copy(wheel, wheel_directory)
    return wheel.name


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    """An isolated build has no pip of its own, with which ./dev could fetch py-rattler."""
    return [] if any(map(shutil.which, ["micromamba", "mamba", "conda"])) else ["pip"]
