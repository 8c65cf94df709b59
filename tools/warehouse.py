"""Drives the built program on a warehouse, and opens the same tables in other engines.

The tests, the benchmarks and the demo share it.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import duckdb
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.sql import SqlCatalog

from tools.environments import ROOT

PROGRAMS = Path(os.environ.get("SKIPSTONE_BUILD", ROOT / "build")).resolve() / "bin"
PACKAGE = PROGRAMS.parent / "python"  # holds the Python package
TEST_DATA = Path(os.environ.get("SKIPSTONE_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()

# Otherwise the AWS SDK, which Arrow loads, asks the cloud's metadata address for credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
sys.path.insert(0, str(PACKAGE))


def quoted(text: str | Path) -> str:
    """The SQL literal for a string."""
    return "'" + str(text).replace("'", "''") + "'"


def connect_duckdb(**config: str | int) -> Any:
    """Stock DuckDB in memory, which downloads no extension."""
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, **config}
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


class Warehouse:
    def __init__(
        self, path: Path, properties: dict[str, str] | None = None, programs: Path = PROGRAMS
    ) -> None:
        self.programs = programs
        self.path = path
        self.properties = properties or {}  # of its catalog, by PyIceberg's names

    def assignments(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.properties.items()]

    def command(self, *arguments: str | Path) -> list[str]:
        """The command line that runs the program on this warehouse."""
        properties = (f"--catalog-property={each}" for each in self.assignments())
        return [str(part) for part in (self.programs / "skipstone", "-w", self.path, *properties, *arguments)]

    def run(self, *arguments: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs the program, whatever its exit status. `options` are those of `subprocess.run`."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run(self.command(*arguments), capture_output=True, encoding="utf-8", **options)

    def rows(self, *arguments: str | Path, **options: Any) -> list[dict[str, Any]]:
        """Runs the program, which must succeed, and returns every row that it printed."""
        done = self.run("--format", "jsonl", *arguments, **options)
        if done.returncode != 0:
            raise RuntimeError(f"{arguments} ended with status {done.returncode}: {done.stderr}")
        return [json.loads(line) for line in done.stdout.split("\n") if line]

    def sql(self, text: str, **options: Any) -> list[dict[str, Any]]:
        return self.rows("sql", input=text, **options)

    def value(self, text: str) -> Any:
        """The answer of a query that gives one row of one column."""
        [row] = self.sql(text)
        [value] = row.values()
        return value

    def files(self, table: str) -> list[str]:
        """The paths of a table's live files."""
        rows = self.sql(f"SELECT file_path FROM table_files({quoted(table)}) ORDER BY 1")
        return [row["file_path"].removeprefix("file://") for row in rows]

    def catalog(self) -> Any:
        """The warehouse's catalog in PyIceberg, which creates it if need be."""
        self.path.mkdir(parents=True, exist_ok=True)
        local = {"uri": f"sqlite:///{self.path}/catalog.db", "warehouse": f"file://{self.path}"}
        kind = RestCatalog if "uri" in self.properties else SqlCatalog
        return kind("warehouse", **local | self.properties)

    def iceberg(self, table: str) -> Any:
        """A table, as it is now, in PyIceberg."""
        return self.catalog().load_table(table if "." in table else f"main.{table}")
