"""Lets pip install from a checkout or a git URL, by running `make package`."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip's isolation would hide their own packages from the toolchain's Python.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(["make", "package"], cwd=ROOT, env=environment, check=True)
    [wheel] = (ROOT / "build" / "dist").glob("*.whl")
    shutil.copy(wheel, wheel_directory)
    return wheel.name
