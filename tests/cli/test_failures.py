"""Each failure gives one message that names its cause, and leaves the table as it was."""

import resource
import signal
import subprocess
from pathlib import Path

import pytest

ENDLESS = "SELECT i, md5(i::VARCHAR) FROM range(100000000000) r(i) WHERE hash(i) % 1000 = 0"


@pytest.fixture
def loaded(warehouse):
    """A warehouse with table `t` in two files. The test must leave its snapshots and files as they are."""
    warehouse.sql("""
        CREATE TABLE t AS SELECT i, md5(i::VARCHAR) AS s FROM range(20000) r(i);
        INSERT INTO t SELECT -i, md5(s) FROM t""")

    def state():
        files = {path for path in warehouse.path.rglob("*") if path.suffix in (".parquet", ".avro", ".json")}
        return warehouse.sql("FROM table_snapshots('t'); SHOW TABLES"), files

    before = state()
    yield warehouse
    assert state() == before


def assert_fails_naming(done, *words):
    assert done.returncode == 1
    assert done.stderr.startswith("error: ")
    assert done.stderr.count("error: ") == 1
    for word in words:
        assert word in done.stderr


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("SELEC 1", "SELEC"),
        ("SELECT 'unclosed", "unterminated"),
        ("SELECT nope FROM t", "nope"),
        ("INSERT INTO nope VALUES (1)", "nope"),
        ("INSERT INTO t SELECT if(i < 300000, i::VARCHAR, 'oops'), 's' FROM range(300001) r(i)", "oops"),
        (
            "CREATE TABLE u AS SELECT if(i < 300000, i, error('too far')) AS a FROM range(300001) r(i)",
            "too far",
        ),
        ("CREATE TABLE t (a INT)", "already exists"),
        ("OPTIMIZE t ZORDER BY (i, nope)", "nope"),
        ("OPTIMIZE t ZORDER (i)", "Expected BY"),
    ],
)
def test_bad_sql(loaded, statement, words):
    assert_fails_naming(loaded.run("sql", statement), words)


@pytest.mark.parametrize(
    "arguments",
    [
        ["sql", "-f", "absent.file"],
        ["sql", "INSERT INTO t FROM read_parquet('absent.file')"],
        ["load", "t", "absent.file"],
        ["optimize", "t", "--workload", "absent.file"],
    ],
    ids=" ".join,
)
def test_a_missing_input(loaded, arguments):
    assert_fails_naming(loaded.run(*arguments), "absent.file")


def test_a_folder_for_a_script(loaded, tmp_path):
    assert_fails_naming(loaded.run("sql", "-f", tmp_path), str(tmp_path), "Is a directory")


def test_a_damaged_input(loaded, tmp_path):
    whole = Path(loaded.files("t")[0]).read_bytes()
    (tmp_path / "a-whole.parquet").write_bytes(whole)
    (tmp_path / "b-cut.parquet").write_bytes(whole[:-100])

    done = loaded.run("load", "t", tmp_path / "a-whole.parquet", tmp_path / "b-cut.parquet")

    assert_fails_naming(done, "b-cut.parquet")


DAMAGES = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-40]),
    "overwritten": lambda path: path.write_bytes(b"\xff" * 200 + path.read_bytes()[200:]),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("kind", ["data", "manifest", "manifest list", "metadata"])
def test_a_damaged_file_of_the_table(loaded, kind, damage):
    table = loaded.iceberg("t")
    location = {
        "data": loaded.files("t")[0],
        "manifest": table.current_snapshot().manifests(table.io)[0].manifest_path,
        "manifest list": table.current_snapshot().manifest_list,
        "metadata": table.metadata_location,
    }[kind]
    path = Path(location.removeprefix("file://"))
    whole = path.read_bytes()
    DAMAGES[damage](path)

    outcomes = [
        loaded.run("sql", "SELECT sum(hash(i, s)) FROM t"),
        loaded.run("optimize", "t", "--sort", "s"),
    ]

    path.write_bytes(whole)
    for done in outcomes:
        assert_fails_naming(done, path.name)


def leave_no_room():
    """A limit on the size of files fails a write part-way as a full disk does, and needs no privilege."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))


@pytest.mark.parametrize(
    "statement", ["INSERT INTO t FROM t", "CREATE TABLE u AS FROM t", "OPTIMIZE t HILBERT BY (i, s)"]
)
def test_a_disk_with_no_room(loaded, statement):
    assert_fails_naming(loaded.run("sql", statement, preexec_fn=leave_no_room), "File too large")


@pytest.mark.parametrize("rows", [30_000, 300_000], ids=["at the end", "part-way"])
def test_no_room_for_a_copy_of_standard_input(loaded, tmp_path, rows):
    (tmp_path / "temp").mkdir()
    text = "i,s\n" + "1,a\n" * rows

    done = loaded.run("load", "t", "--temp-dir", tmp_path / "temp", input=text, preexec_fn=leave_no_room)

    assert_fails_naming(done, "File too large")
    assert not list((tmp_path / "temp").iterdir())


def test_a_full_disk_under_standard_output(loaded):
    with open("/dev/full", "w") as full:
        done = subprocess.run(loaded.command("sql", "FROM t"), stdout=full, stderr=subprocess.PIPE, text=True)

    assert_fails_naming(done, "standard output", "No space left on device")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_statement_and_the_script(loaded, number):
    command = loaded.command(
        "sql", f"SELECT 'started'; INSERT INTO t {ENDLESS}; DROP TABLE t", "--format=jsonl"
    )
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    try:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        process.send_signal(number)
        output, errors = process.communicate(timeout=60)
    finally:
        process.kill()

    assert_fails_naming(
        subprocess.CompletedProcess(command, process.returncode, output, errors), "Interrupted"
    )
