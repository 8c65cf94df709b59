"""Installs what the build, the tests and the benchmarks need, once, into the user's cache folder.

    python3 tools/environments.py toolchain|peers|servers    prints the folder, having set it up

A folder is named after a hash of its list of packages, so clones share it and a changed list makes a new one.
Environments hold their own path and cannot be moved into place. So an install holds a lock, and leaves a mark
when it is whole; a folder without the mark is removed and installed again.

This file runs on the system's Python, 3.9 or later, with its standard library alone.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

TOOLS = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "skipstone"

RATTLER = "py-rattler==0.30.0"
DUCKDB_SOURCE_SHA256 = "b370d1620a34a4538ef66524fcee9de8171fa263c701036a92bc0b4c1f2f9c6d"


def toolchain() -> Path:
    """The compiler, the build tools, Python and the C++ libraries."""

    def install(prefix: Path, packages: Path) -> None:
        install_conda_packages(prefix, packages)
        install_duckdb_headers(prefix, packages)

    return environment("toolchain", install)


def peers() -> Path:
    """Other engines and Python's tools. They are apart, so that their Arrow never meets ours."""

    def install(prefix: Path, packages: Path) -> None:
        run(toolchain() / "bin" / "python", "-m", "venv", prefix)
        run(prefix / "bin" / "python", "-m", "pip", "install", "--quiet", "--requirement", packages)

    return environment("peers", install)


def servers() -> Path:
    """The databases that the tests fetch from."""
    return environment("servers", install_conda_packages)


def environment(name: str, install: Callable[[Path, Path], None]) -> Path:
    packages = TOOLS / f"{name}.txt"
    prefix = CACHE / f"{name}-{hashlib.sha256(packages.read_bytes()).hexdigest()[:12]}"
    mark = prefix / ".installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.set_inheritable(lock.fileno(), True)
        if not mark.exists():
            print(f"Installing tools/{packages.name} into {prefix}", file=sys.stderr)
            if prefix.exists():
                shutil.rmtree(prefix)
            install(prefix, packages)
            mark.touch()
    return prefix


def run(*command: str | Path, env: dict[str, str] | None = None) -> None:
    # The installer inherits the lock's file, so one that outlives us still keeps others out.
    subprocess.run(command, check=True, stdout=sys.stderr, env=env, close_fds=False)


def listed(packages: Path) -> list[str]:
    return [line for line in packages.read_text().splitlines() if line and not line.startswith("#")]


def install_conda_packages(prefix: Path, packages: Path) -> None:
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer:
        channel = ("--override-channels", "--channel", "conda-forge")
        run(installer, "create", "--yes", "--quiet", "--prefix", prefix, *channel, *listed(packages))
        return
    with tempfile.TemporaryDirectory() as folder:
        python = Path(folder, "bin", "python")
        run(sys.executable, "-m", "venv", folder)
        run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", RATTLER)
        run(python, TOOLS / "rattler_install.py", prefix, *listed(packages))


def install_duckdb_headers(prefix: Path, packages: Path) -> None:
    """conda-forge has DuckDB's library. The internal headers that match it are in its source package."""
    [version] = [line.partition("=")[2] for line in listed(packages) if line.startswith("libduckdb=")]
    with tempfile.TemporaryDirectory() as folder:
        requirement = Path(folder, "requirement.txt")
        requirement.write_text(f"duckdb=={version} --hash=sha256:{DUCKDB_SOURCE_SHA256}")
        # pip reads the package's metadata with CMake, which must be on PATH.
        env = {**os.environ, "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        download = ("-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", "duckdb")
        run(prefix / "bin" / "python", *download, "--dest", folder, "--requirement", requirement, env=env)
        headers = f"duckdb-{version}/external/duckdb/src/include/"
        with tarfile.open(Path(folder, f"duckdb-{version}.tar.gz")) as archive:
            archive.extractall(folder, (member for member in archive if member.name.startswith(headers)))
        shutil.copytree(Path(folder, headers), prefix / "include", dirs_exist_ok=True)


def main() -> None:
    environments = {"toolchain": toolchain, "peers": peers, "servers": servers}
    if len(sys.argv) != 2 or sys.argv[1] not in environments:
        sys.exit(f"usage: {sys.argv[0]} {'|'.join(environments)}")
    try:
        print(environments[sys.argv[1]]())
    except subprocess.CalledProcessError as error:
        sys.exit(f"Set-up failed, and will start afresh next time: {error}")


if __name__ == "__main__":
    main()
