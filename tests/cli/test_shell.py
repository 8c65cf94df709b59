"""The shell and the progress bar, on a pseudo-terminal."""

import os

import pexpect
import pytest

PROMPT = "skipstone> "
ENDLESS = "SELECT max(hash(i)) FROM range(1000000000000) r(i);"


@pytest.fixture
def terminal(warehouse, tmp_path):
    """Starts the program on a terminal."""
    started = []

    def start(*arguments):
        program, *rest = warehouse.command(*arguments)
        env = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state"), "TERM": "xterm", "LC_ALL": "C"}
        started.append(pexpect.spawn(program, rest, env=env, encoding="utf-8", timeout=60))
        return started[-1]

    yield start
    for process in started:
        process.close(force=True)


@pytest.fixture
def shell(terminal):
    process = terminal("sql")
    process.expect_exact(PROMPT)
    return process


def enter(shell, line, prompt=PROMPT):
    """Types a line, and returns what is printed before the next prompt."""
    shell.sendline(line)
    shell.expect_exact(prompt)
    return shell.before


def status(process):
    process.expect(pexpect.EOF)
    return process.wait()


def test_a_statement_runs_at_its_semicolon(shell):
    enter(shell, "SELECT upper('é;", "... ")
    enter(shell, "b') AS a", "... ")

    assert "É;\r\nB" in enter(shell, ";")
    shell.sendeof()
    assert status(shell) == 0


def test_the_shell_outlives_errors_and_keeps_its_session(shell):
    enter(shell, "SET VARIABLE x = 6 * 7;")

    assert "error: " in enter(shell, "SELEC 1;")
    assert "error: " in enter(shell, ".nope")
    assert "42" in enter(shell, "SELECT getvariable('x');")


def test_dot_commands(shell):
    assert ".timer" in enter(shell, ".help")
    enter(shell, ".format jsonl")
    enter(shell, ".timer on")

    assert '{"a":1}\r\nTime: ' in enter(shell, "SELECT 1 AS a;")
    shell.sendline(".quit")
    assert status(shell) == 0


def test_history_is_private_and_lasts_to_the_next_shell(terminal, shell, tmp_path):
    enter(shell, "SELECT 6 * 7;")
    shell.sendeof()
    assert status(shell) == 0

    again = terminal("sql")
    again.expect_exact(PROMPT)
    assert "42" in enter(again, "\x10")  # Ctrl-P recalls the last entry
    assert (tmp_path / "state/skipstone/history").stat().st_mode & 0o077 == 0


def test_ctrl_c_drops_what_was_typed_or_stops_the_statement(shell):
    enter(shell, "SELECT 'never", "... ")
    shell.sendintr()
    shell.expect_exact(PROMPT)

    shell.sendline(ENDLESS)
    shell.expect(r"\d s")
    shell.sendintr()
    shell.expect_exact("error: Interrupted")
    shell.expect_exact(PROMPT)

    assert "42" in enter(shell, "SELECT 6 * 7;")


def test_progress_is_drawn_and_then_erased(warehouse, terminal):
    # A table knows how far it has been read, and range() does not.
    warehouse.sql("CREATE TABLE t AS FROM range(1000000) r(i)")
    process = terminal("sql", "SELECT max(hash(a.i, b.i)) FROM t a, t b")
    process.expect(r"\d+% \d+ s")
    process.sendintr()

    process.expect_exact("\r\x1b[Kerror: Interrupted")
    assert status(process) == 1
