"""Checks all C++ with clang-format and clang-tidy, all Python with ruff, and Python source with mypy.

A file that passed clang-tidy is not checked again until it, a project header that it includes, its flags, the
checks or the toolchain change. The marks of those passes are in the user's cache, so clones share them.
"""

import argparse
import hashlib
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.environments import CACHE, ROOT, locate

TOOLCHAIN = locate("toolchain") / "bin"
PEERS = Path(sys.executable).parent
PASSES = CACHE / "clang-tidy"
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)


def project_files(*patterns: str) -> list[Path]:
    folders = ("bench", "include", "python", "src", "tests", "tools")
    return sorted(path for name in folders for pattern in patterns for path in (ROOT / name).rglob(pattern))


def with_headers(source: Path) -> set[Path]:
    """The file and every project header that it may include, whatever the preprocessor's conditions."""
    found, pending = {source}, [source]
    while pending:
        path = pending.pop()
        folders = (path.parent, ROOT / "src", ROOT / "include", ROOT / "tests", ROOT)
        candidates = {
            (folder / name).resolve() for name in INCLUDE.findall(path.read_text()) for folder in folders
        }
        new = {header for header in candidates - found if header.is_file()}
        found |= new
        pending += new
    return found


def pass_mark(source: Path, command: str) -> Path:
    digest = hashlib.sha256(command.replace(str(ROOT), "").encode())
    settings = {ROOT / ".clang-tidy", ROOT / "tools" / "toolchain.txt", ROOT / "cmake" / "layers.cmake"}
    for path in sorted(with_headers(source) | settings):
        digest.update(f"\0{path.relative_to(ROOT)}\0".encode() + path.read_bytes())
    return PASSES / digest.hexdigest()


def clang_tidy(jobs: int) -> bool:
    database = json.loads((ROOT / "build" / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    marks = {source: pass_mark(source, commands.get(source, "")) for source in project_files("*.cpp")}
    stale = [source for source, mark in marks.items() if not mark.exists()]
    print(
        f"clang-tidy: checking {len(stale)} of {len(marks)} files; the rest have passed as they are",
        flush=True,
    )
    PASSES.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> bool:
        command = (TOOLCHAIN / "clang-tidy", "--quiet", "-p", ROOT / "build", source)
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout, done.stderr, flush=True)
        elif pass_mark(source, commands.get(source, "")) == marks[source]:  # not edited meanwhile
            marks[source].touch()
        return done.returncode == 0

    with ThreadPoolExecutor(jobs) as pool:
        return all(list(pool.map(check, stale)))


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--format", action="store_true", help="rewrite the files' layout, and check nothing")
    arguments = parser.parse_args()
    cpp = project_files("*.cpp", "*.h")
    if arguments.format:
        return (
            0
            if succeeds(TOOLCHAIN / "clang-format", "-i", *cpp) and succeeds(PEERS / "ruff", "format")
            else 1
        )

    outcomes = {
        "clang-format": succeeds(TOOLCHAIN / "clang-format", "--dry-run", "--Werror", *cpp),
        "ruff format": succeeds(PEERS / "ruff", "format", "--check"),
        "ruff check": succeeds(PEERS / "ruff", "check"),
        "mypy": succeeds(PEERS / "mypy", "bench", "tools", "python/skipstone"),
        "clang-tidy": clang_tidy(arguments.jobs),
    }
    for name, passed in outcomes.items():
        print(f"{name}: {'passed' if passed else 'FAILED'}")
    return 0 if all(outcomes.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
