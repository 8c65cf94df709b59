"""Gathers the shared libraries that programs need, so that they run from any folder with no toolchain.

Each library gets a name of its own, and shares no symbol with the rest of a process. Another Arrow, DuckDB or
C++ runtime, such as PyPI's, can then be loaded beside them.

`python -m tools.bundle PROGRAM FOLDER` does so for one program of a build, and keeps its debugging symbols.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from elftools.elf.elffile import ELFFile

from tools.environments import locate

TOOLCHAIN = locate("toolchain")
NAME_PREFIX = "skipstone-"
# A process can have only one unwinder, which every system has, and one runtime of a sanitizer.
NOT_BUNDLED = ("libgcc_s.so", "libclang_rt.")

GNU_UNIQUE, WEAK = 10, 2
BINDING_OFFSET = 4  # of a symbol's binding and type, in its entry


def tool(name: str, *arguments: str | Path) -> None:
    subprocess.run([TOOLCHAIN / "bin" / name, *arguments], check=True)


def needed_libraries(programs: Iterable[Path]) -> dict[str, Path]:
    """Those of the toolchain, at any remove, by the name that they are asked for."""
    listing = subprocess.run(["ldd", *programs], check=True, capture_output=True, text=True).stdout
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing)}
    ours = {name: path for name, path in found.items() if path.is_relative_to(TOOLCHAIN.resolve())}
    return {name: path for name, path in ours.items() if not name.startswith(NOT_BUNDLED)}


def keep_symbols_apart(path: Path) -> None:
    """The loader merges "unique" symbols across the whole process, however a library was opened."""
    with path.open("r+b") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym")
        table = bytearray(symbols.data())
        for at in range(BINDING_OFFSET, len(table), symbols["sh_entsize"]):
            if table[at] >> 4 == GNU_UNIQUE:
                table[at] = WEAK << 4 | table[at] & 0xF
        file.seek(symbols["sh_offset"])
        file.write(table)


def bundle(root: Path, programs: dict[str, Path], strip: bool = True) -> set[Path]:
    """Copies each program to its place under `root`, and their libraries to lib/. Returns those libraries."""
    # MariaDB's client loads its ways of signing in from a folder beside it.
    plugins = {f"lib/plugin/{path.name}": path for path in (TOOLCHAIN / "lib/mariadb/plugin").glob("*.so")}
    libraries = needed_libraries([*programs.values(), *plugins.values()])
    renames = [word for name in libraries for word in ("--replace-needed", name, NAME_PREFIX + name)]
    renamed = {f"lib/{NAME_PREFIX}{name}": path for name, path in libraries.items()}

    def place_copy(place: str, source: Path) -> None:
        """A copy bears its source's time, by which a later run knows that it is up to date."""
        target, stamp = root / place, source.stat().st_mtime_ns
        if target.exists() and target.stat().st_mtime_ns == stamp:
            return
        # Under another name until it is whole, and so never over a file that a process has loaded.
        copy = target.with_name(target.name + ".new")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
        copy.chmod(0o755)
        if strip:
            tool("strip", "--strip-unneeded", copy)
        keep_symbols_apart(copy)
        tool("patchelf", *renames, *(("--set-soname", target.name) if place in renamed else ()), copy)
        tool("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/" + "../" * place.count("/") + "lib", copy)
        os.utime(copy, ns=(stamp, stamp))
        copy.replace(target)

    sources = programs | plugins | renamed
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(place_copy, sources, sources.values()))
    return set(libraries.values())


if __name__ == "__main__":
    program, folder = map(Path, sys.argv[1:])
    bundle(folder, {program.name: program}, strip=False)
