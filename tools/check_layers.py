"""Refuses includes that break the design: check_layers.py LAYER...

A layer of src/ may include only itself and the layers listed before it. Its folders may not include each
other in a cycle. DuckDB's headers stay in the layers that adapt it, and the programs that users run stay on
the public API.
"""

import graphlib
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)
DUCKDB_LAYERS = ("sql", "session")
# These folders, from the project's root, may include the public headers and their own, and no layer below.
API_CLIENTS = ("src/cli", "python/native")
# The folders of a layer whose order is fixed as well.
FOLDER_ORDER = {"sql": ["workarounds", "convert", "scan", "optimizer", "catalog", "dml", "functions"]}


def includes_under(folder: Path) -> Iterator[tuple[Path, PurePosixPath]]:
    for file in sorted(path for pattern in ("*.h", "*.cpp") for path in folder.rglob(pattern)):
        for name in INCLUDE.findall(file.read_text()):
            yield file, PurePosixPath(name)


def is_later(used: str, user: str, order: list[str]) -> bool:
    return used in order and user in order and order.index(used) > order.index(user)


def problems(root: Path, layers: list[str]) -> Iterator[str]:
    source = root / "src"
    uses: dict[str, dict[str, str]] = defaultdict(dict)  # by folder: each folder it uses, with one example
    for file, header in includes_under(source):
        user = PurePosixPath(file.relative_to(source))
        layer, example = user.parts[0], f"src/{user} includes {header}"
        if layer not in layers:
            yield f"src/{user} is in no layer of CMakeLists.txt"
        if header.parts[0].startswith("duckdb") and layer not in DUCKDB_LAYERS:
            yield f"{example}, but only {' and '.join(DUCKDB_LAYERS)} may use DuckDB"
        if not (source / header).is_file():
            continue
        if header.parts[0] != layer:
            if is_later(header.parts[0], layer, layers):
                yield f"{example}, which is of a later layer"
        elif is_later(header.parts[1], user.parts[1], FOLDER_ORDER.get(layer, [])):
            yield f"{example}, which is of a later folder"
        elif header.parent != user.parent:
            uses[str(user.parent)].setdefault(str(header.parent), example)

    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        examples = (uses[user][used] for used, user in itertools.pairwise(cycle))
        yield "Folders include each other in a cycle: " + "; ".join(examples)

    for client in API_CLIENTS:
        for file, header in includes_under(root / client):
            if (source / header).is_file() and not (source / header).is_relative_to(root / client):
                yield f"{file.relative_to(root)} includes {header}, which is not of the public API"


if __name__ == "__main__":
    sys.exit("\n".join(dict.fromkeys(problems(ROOT, sys.argv[1:]))) or None)
