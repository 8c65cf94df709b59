"""table_clustering and the page of `skipstone report`."""

import json
from html.parser import HTMLParser
from pathlib import Path

import pyarrow.parquet as pq
import pytest

GRID = "SELECT range % 100 AS x, range // 100 AS y, NULL::INT AS nothing FROM range(10000)"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text = path.read_text()
        self.tags = []
        self.feed(self.text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.tags and self.tags[-1][1].get("id") == "data" and data.strip():
            self.data = json.loads(data)

    def ranges(self, level, column):
        axis = self.data[level]["axes"][self.data["charted"].index(column)]
        return [pair and [axis["labels"][rank] for rank in pair] for pair in axis["ranges"]]


@pytest.fixture
def report(warehouse, tmp_path):
    def make(*arguments, table="t"):
        done = warehouse.run("report", table, "-o", tmp_path / "report.html", *arguments)
        assert done.returncode == 0, done.stderr
        return Page(tmp_path / "report.html")

    return make


def depths(warehouse, level):
    return {row["column_name"]: row[level] for row in warehouse.sql("FROM table_clustering('t')")}


def test_depth_follows_the_layout(warehouse):
    warehouse.sql(f"CREATE TABLE t AS {GRID} WHERE y < 50; INSERT INTO t {GRID} WHERE y >= 50")
    assert depths(warehouse, "file_depth") == {"x": 2, "y": 1, "nothing": None}

    warehouse.sql("OPTIMIZE t SORT BY (x) WITH (row_group_rows = 625)")
    [path] = warehouse.files("t")
    groups = pq.read_metadata(path).num_row_groups
    assert depths(warehouse, "row_groups")["x"] == groups
    assert depths(warehouse, "row_group_depth") == {"x": 1, "y": groups, "nothing": None}

    warehouse.sql("OPTIMIZE t HILBERT BY (x, y) WITH (row_group_rows = 625)")
    curved = depths(warehouse, "row_group_depth")
    assert 1 < curved["x"] < groups / 2
    assert 1 < curved["y"] < groups / 2


def test_boxes_and_shares_are_those_of_the_files(warehouse, report, tmp_path):
    warehouse.sql(
        f"CREATE TABLE t AS {GRID}; OPTIMIZE t SORT BY (x) WITH (row_group_rows = 2000, page_rows = 250)"
    )
    queries = tmp_path / "queries.sql"
    queries.write_text("FROM t WHERE x = 3; FROM t WHERE x = 500; FROM t WHERE y >= 7")
    page = report("--workload", queries, "--columns", "Y,x")

    [path] = warehouse.files("t")
    footer = pq.read_metadata(path)
    groups = [footer.row_group(i) for i in range(footer.num_row_groups)]
    bounds = [group.column(0).statistics for group in groups]
    assert page.data["charted"][:2] == ["y", "x"]
    assert page.ranges("rowGroups", "x") == [[str(each.min), str(each.max)] for each in bounds]
    assert page.ranges("files", "nothing") == [None]
    assert page.data["fileSizes"]["total"] == (tmp_path / path).stat().st_size

    lookup, scan = page.data["shapes"]
    assert (lookup["text"], lookup["weight"], lookup["files"]) == ("x = ?", 2, 0.5)
    assert lookup["rowGroups"] == pytest.approx(groups[0].num_rows / 10000 / 2)
    assert 100 / 10000 / 2 <= lookup["pages"] < lookup["rowGroups"] / 2
    assert (scan["files"], scan["rowGroups"]) == (1, 1)


def test_the_recorded_workload_is_the_default(warehouse, report):
    warehouse.sql(f"CREATE TABLE t AS {GRID}")
    assert report().data["shapes"] == []
    warehouse.sql("SELECT sum(x) FROM t WHERE y = 5")
    page = report()
    assert [shape["text"] for shape in page.data["shapes"]] == ["y = ?"]
    assert page.data["charted"][0] == "y"


def test_text_from_the_table_stays_text(warehouse, report):
    markup = "</script><!--<img src=x>{data}"
    warehouse.sql(
        f"CREATE TABLE t AS SELECT 'plain' AS s; CREATE TABLE \"<b>\" AS SELECT '{markup}' AS \"{markup}\""
    )
    plain, page = report(), report(table="<b>")
    assert page.tags == plain.tags
    assert (page.data["title"], page.data["charted"]) == ("<b>", [markup])
    assert page.ranges("rowGroups", markup) == [[markup, markup]]
    assert not [attributes for _, attributes in page.tags if {"src", "href"} & attributes.keys()]


@pytest.mark.parametrize("mode", ["none", "counts"])
def test_a_column_without_bounds_leaves_no_value(warehouse, report, tmp_path, mode):
    """The mode is set late, so manifests, footers, folders and recorded queries all hold the value."""
    warehouse.sql("""
        CREATE TABLE t (id INT, name VARCHAR) PARTITIONED BY (name);
        INSERT INTO t VALUES (1, 'Secret');
        FROM t WHERE name = 'Secret' AND id = 1;
    """)
    assert "Secret" in report().text
    warehouse.sql(f"ALTER TABLE t SET ('write.metadata.metrics.column.name' = '{mode}')")
    assert "Secret" not in report().text
    done = warehouse.run("report", "t", "-o", tmp_path / "refused.html", "--columns", "name,id")
    assert done.returncode == 1
    assert "metrics mode" in done.stderr


def test_an_empty_table_has_a_report(warehouse, report):
    warehouse.sql("CREATE TABLE t (x INT, tags VARCHAR[])")
    assert report().data["rows"] == 0
    assert warehouse.sql("FROM table_clustering('t')") == [
        {"column_name": "x", "files": 0, "file_depth": None, "row_groups": 0, "row_group_depth": None}
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["missing", "-o", "old.html"], 1, "missing"),
        (["t", "-o", "old.html", "--columns", "x,z"], 1, "z"),
        (["t", "-o", "old.html", "--columns", "x"], 2, "two columns"),
        (["t", "-o", "old.html", "--workload", "absent.sql"], 1, "absent.sql"),
        (["t", "-o", "no-folder/new.html"], 1, "no-folder/new.html"),
        (["t"], 2, "--output"),
    ],
)
def test_a_mistake_is_named_and_spares_an_older_report(warehouse, tmp_path, arguments, status, words):
    warehouse.sql("CREATE TABLE t AS SELECT 1 AS x")
    (tmp_path / "old.html").write_text("old")
    done = warehouse.run("report", *arguments, cwd=tmp_path)
    assert done.returncode == status
    assert words in done.stderr
    assert (tmp_path / "old.html").read_text() == "old"


def test_the_page_replaces_neither_its_input_nor_a_file_of_any_table(warehouse, duck, tmp_path):
    elsewhere = type(warehouse)(tmp_path / "elsewhere")
    elsewhere.sql("CREATE TABLE theirs AS SELECT 1 AS x")
    duck.execute(f"COPY (SELECT 1 AS x) TO '{tmp_path}/adopted.html' (FORMAT parquet)")
    warehouse.sql("CREATE TABLE t AS SELECT 1 AS x; CREATE TABLE u AS FROM t; FROM t WHERE x = 1")
    queries = tmp_path / "queries.html"
    queries.write_text("FROM t WHERE x = 1")
    (tmp_path / "link.html").symlink_to(queries)
    (tmp_path / "twin.html").hardlink_to(queries)
    metadata = Path(warehouse.iceberg("u").metadata_location.removeprefix("file://"))
    (tmp_path / "metadata.html").symlink_to(metadata)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    kept = [path for path in files if path.parent != elsewhere.path or path.name == "catalog.db"]
    before = [path.read_bytes() for path in files]

    for path in kept:
        done = warehouse.run("report", "t", "--workload", queries, "-o", path)
        assert (done.returncode, "would overwrite" in done.stderr) == (2, True), path

    (tmp_path / "backup.json").hardlink_to(metadata)
    (tmp_path / "old.txt").write_text("old")
    for path in [tmp_path / "backup.json", tmp_path / "old.txt", *[warehouse.path / "page"] * 2]:
        assert warehouse.run("report", "t", "-o", path).returncode == 0
        assert Page(path).data["title"] == "t"
    assert [path.read_bytes() for path in files] == before
