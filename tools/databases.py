"""Throwaway PostgreSQL and MySQL servers on 127.0.0.1, for the tests and the benchmarks."""

import os
import pwd
import secrets
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tools.environments import servers
from tools.serving import HOST, free_ports, serving

USER = "reader"


@dataclass
class Database:
    scheme: str
    address: str  # host:port/database
    password: str
    client: list[str]  # runs the statements on its standard input, and prints rows with tabs between cells
    environment: dict[str, str]  # the client's

    @property
    def url(self) -> str:
        return f"{self.scheme}://{USER}:{quote(self.password, safe='')}@{self.address}"

    def run(self, statements: str) -> str:
        done = subprocess.run(
            self.client, input=statements, env=self.environment, capture_output=True, encoding="utf-8"
        )
        if done.returncode != 0:
            raise RuntimeError(f"{statements}: {done.stderr}")
        return done.stdout

    @contextmanager
    def session(self) -> Iterator["Session"]:
        pipe = subprocess.PIPE
        with subprocess.Popen(
            self.client, stdin=pipe, stdout=pipe, env=self.environment, text=True
        ) as client:
            yield Session(client)


@dataclass
class Session:
    """One connection, which can hold a transaction open."""

    client: "subprocess.Popen[str]"

    def run(self, statements: str) -> None:
        """Returns once statements that print nothing have ended."""
        assert self.client.stdin and self.client.stdout
        print(f"{statements}; SELECT 'done';", file=self.client.stdin, flush=True)
        if self.client.stdout.readline() != "done\n":
            raise RuntimeError(f"The client failed on: {statements}")


@contextmanager
def postgres(*settings: str) -> Iterator[Database]:
    prefix, [port], password = servers(), free_ports(1), new_password()
    environment = {"PGPASSWORD": password, "PGCLIENTENCODING": "UTF8"}
    client = [
        f"{prefix}/bin/psql",
        "-XqAt",
        "-F\t",
        "-vON_ERROR_STOP=1",
        f"-h{HOST}",
        f"-p{port}",
        f"-U{USER}",
    ]
    database = Database("postgresql", f"{HOST}:{port}/postgres", password, [*client, "postgres"], environment)
    # PostgreSQL refuses to run as root, and another user may not enter root's TMPDIR.
    is_root = os.geteuid() == 0
    with tempfile.TemporaryDirectory(prefix="skipstone-postgres-", dir="/tmp" if is_root else None) as folder:
        account: dict[str, Any] = {"cwd": folder, "env": {}}
        if is_root:
            nobody = pwd.getpwnam("nobody")
            account |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        Path(folder, "password").write_text(password)
        Path(folder, "password").chmod(0o644)
        options = ["--no-sync", "--no-locale", "-EUTF8", f"-U{USER}", "--pwfile=password", "-Ascram-sha-256"]
        prepare([f"{prefix}/bin/initdb", "-Ddata", *options], account)
        fixed = (f"listen_addresses={HOST}", f"port={port}", "unix_socket_directories=", "fsync=off")
        server = [f"{prefix}/bin/postgres", "-Ddata", *(f"--{setting}" for setting in (*fixed, *settings))]
        with serving(server, account, lambda: answers(database), stop=signal.SIGQUIT):
            yield database


@contextmanager
def mysql(*settings: str) -> Iterator[Database]:
    prefix, [port], password = servers(), free_ports(1), new_password()
    client = [f"{prefix}/bin/mysql", "--no-defaults", "-BNn", "--default-character-set=utf8mb4"]
    client += [f"-h{HOST}", f"-P{port}", f"-u{USER}", "shop"]
    database = Database("mysql", f"{HOST}:{port}/shop", password, client, {"MYSQL_PWD": password})
    with tempfile.TemporaryDirectory(prefix="skipstone-mysql-") as folder:
        Path(folder, "setup.sql").write_text(
            f"CREATE DATABASE shop;\nCREATE USER {USER} IDENTIFIED BY '{password}';\n"
            f"GRANT ALL ON *.* TO {USER};\n"
        )
        server = [f"{prefix}/bin/mysqld", "--no-defaults", f"--datadir={folder}/data", "--skip-log-bin"]
        server += ["--mysqlx=OFF", "--performance-schema=OFF", "--innodb-flush-method=nosync"]
        server += ["--user=root"] if os.geteuid() == 0 else []
        prepare([*server, "--initialize-insecure", f"--init-file={folder}/setup.sql"], {"cwd": folder})
        server += [
            f"--bind-address={HOST}",
            f"--port={port}",
            f"--socket={folder}/socket",
            "--skip-name-resolve",
        ]
        server += [f"--{setting}" for setting in settings]
        with serving(server, {"cwd": folder}, lambda: answers(database), stop=signal.SIGKILL):
            yield database


def new_password() -> str:
    return f"p@ss/{secrets.token_hex(8)}"


def prepare(command: Sequence[str], options: dict[str, Any]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {done.stderr}")


def answers(database: Database) -> bool:
    try:
        database.run("SELECT 1;")
    except RuntimeError:
        return False
    return True
