"""Random tables, as SQL that gives the same rows in any DuckDB, and random ways to store them."""

from dataclasses import dataclass

import pyarrow.parquet as pq

from tools.warehouse import quoted

ROWS = 6000


@dataclass
class Column:
    name: str
    type: str
    values: list[str]  # ascending, as text that casts to the type
    terms: tuple[str, ...] = ()  # expressions of it, monotone or not
    transforms: tuple[str, ...] = ("{}", "bucket(3, {})")

    def literal(self, rng):
        return f"{quoted(rng.choice(self.values))}::{self.type}"


def instants(suffix=""):
    days = ["1899-12-31", "1969-12-31", "1970-01-01", "2021-01-31", "2021-02-28", "2021-03-14", "2021-11-07"]
    times = ["00:00:00", "05:30:00", "06:30:00", "07:00:00.000001", "23:59:59.999999"]
    return [f"{day} {time}{suffix}" for day in [*days, "2021-12-31", "2500-06-01"] for time in times]


REALS = [
    "-inf",
    "-1e30",
    "-2.5",
    "-1e-30",
    "-0.0",
    "0.0",
    "0.1",
    "0.5",
    "1",
    "2.5",
    "7",
    "1e30",
    "inf",
    "nan",
]
LONG = "a prefix longer than a bound "
TEXTS = ["", " ", "%", "A", "Zoo", "a", LONG, LONG + "1", LONG + "2", "a_", "ab", "abc", "car", "cargo"]
TEXTS += ["carpet", "x" + "ß" * 20, "Åsa", "日本語", "\U0010ffff" * 17]
OF_NUMBERS = ("{} + 1", "3 - {}", "{} * -2", "{} / 4", "abs({})", "-{}", "round({})", "{}::DOUBLE")
OF_TIMES = ("year({})", "month({})", "{}::DATE", "date_trunc('month', {})", "{} + INTERVAL 1 MONTH")
OF_TIMES += ("date_trunc('day', {})", "{} - INTERVAL 90 MINUTE", "epoch({})")
BY_TIME = ("year({})", "month({})", "day({})", "bucket(3, {})")
BY_NUMBER = ("bucket(3, {})", "truncate(200, {})")

COLUMNS = [
    Column("i", "INT", [str(n) for n in range(-300, 300)], (*OF_NUMBERS, "{} // 7", "{} % 5"), BY_NUMBER),
    Column("few", "INT", ["-1", "0", "2", "3"], OF_NUMBERS),
    Column("l", "BIGINT", [str(n) for n in (-(2**63), -(2**53) - 1, -1, 0, 2**31, 2**53 + 1, 2**63 - 1)],
           ("{}::DOUBLE", "{} // 3", "TRY_CAST({} AS INT)")),
    Column("f", "FLOAT", REALS, OF_NUMBERS, ()),
    Column("x", "DOUBLE", REALS, (*OF_NUMBERS, "floor({})", "isnan({})"), ()),
    Column("price", "DECIMAL(4,2)", [f"{n / 100:.2f}" for n in range(-750, 750, 7)], (*OF_NUMBERS, "{}::INT"),
           BY_NUMBER),
    Column("wide", "DECIMAL(24,3)", ["-99999999999999999999.5", "-0.001", "0", "0.4", "41.5", "1e19"],
           OF_NUMBERS),
    Column("s", "VARCHAR", TEXTS, ("upper({})", "length({})", "left({}, 3)", "substr({}, 1, 2)", "{} || 'x'"),
           ("{}", "truncate(3, {})", "bucket(3, {})")),
    Column("b", "BLOB", ["", r"\x00", r"\x00\x9C", "a", r"\x80", r"\xFF" * 17], (), ("bucket(3, {})",)),
    Column("d", "DATE", sorted({text[:10] for text in instants()}), (*OF_TIMES, "{} + 3"), BY_TIME),
    Column("ts", "TIMESTAMP", instants(), (*OF_TIMES, "{}::TIMESTAMPTZ"), BY_TIME),
    Column("tz", "TIMESTAMPTZ", instants("+00"), (*OF_TIMES, "{}::TIMESTAMP"), BY_TIME),
    Column("tm", "TIME", ["00:00:00", "09:00:00.0004", "12:00:00", "23:59:59.999999"], ("hour({})",)),
    Column("flag", "BOOLEAN", ["false", "true"], ("NOT {}",), ("{}",)),
    Column("u", "UUID", [f"{digit}0000000-0000-0000-0000-00000000000{digit}" for digit in "0278ef"]),
    Column("p.n", "INT", [str(n) for n in range(40)], OF_NUMBERS, ()),
    Column("p.q.w", "DOUBLE", REALS, (), ()),
]  # fmt: skip


def value_of(rng, column):
    """Values follow the row number more or less closely, so that blocks of every size can be ruled out."""
    count, salt = len(column.values), rng.randrange(1000)
    period = rng.choice([ROWS, ROWS, ROWS // 3, 200])
    noise = rng.choice([1, 1, 2, count])
    place = f"(id % {period} * {count} // {period} + (hash(id, {salt}) % {noise})::INT) % {count}"
    is_null = rng.choice(["false", "false", f"hash({salt}, id) % 9 = 0", f"(id + {salt}) // 700 % 3 = 0"])
    values = ", ".join(map(quoted, column.values))
    return f"CASE WHEN NOT {is_null} THEN ([{values}]::{column.type}[])[1 + {place}] END"


def random_rows(rng):
    value = {column.name: value_of(rng, column) for column in COLUMNS}
    inner = f"CASE WHEN id % 11 > 0 THEN {{w: {value.pop('p.q.w')}}} END"
    value["p"] = f"CASE WHEN id // 150 % 7 > 0 THEN {{n: {value.pop('p.n')}, q: {inner}}} END"
    value["items"] = (
        "CASE WHEN id % 13 > 0 THEN [{k: k, s: nullif(k, 2)::VARCHAR} FOR k IN range(id % 4)] END"
    )
    return (
        f"SELECT id, {', '.join(f'{sql} AS {name}' for name, sql in value.items())} FROM range({ROWS}) r(id)"
    )


def stored_by_us(rng, _duck, _folder):
    """The statements that make table t of the temporary table `plain`."""
    flat = [column for column in COLUMNS if column.transforms]
    keys = [
        rng.choice(column.transforms).format(column.name) for column in rng.sample(flat, rng.randrange(2))
    ]
    properties = {
        "format-version": rng.choice([2, 3]),
        "write.delete.mode": "merge-on-read",
        "write.parquet.page-row-limit": rng.choice([64, 300]),
        "write.parquet.dict-size-bytes": rng.choice([200, 100_000]),
        f"write.metadata.metrics.column.{rng.choice(flat).name}": rng.choice(["none", "counts", "full"]),
        **{f"write.parquet.bloom-filter-enabled.column.{c.name}": "true" for c in rng.sample(COLUMNS, 8)},
    }
    clauses = f"PARTITIONED BY ({keys[0]})" if keys else ""
    clauses += f" WITH ({', '.join(f'{quoted(key)} = {quoted(value)}' for key, value in properties.items())})"
    order = (
        f"{rng.choice(['SORT', 'ZORDER', 'HILBERT'])} BY ({', '.join(c.name for c in rng.sample(flat, 2))})"
    )
    return [
        f"CREATE TABLE t {clauses} AS FROM plain WHERE id < 4000",
        f"OPTIMIZE t {rng.choice([order, 'SORT BY (id)'])} WITH (row_group_rows = 500, page_rows = 64)",
        *(f"INSERT INTO t FROM plain WHERE id // 1000 = {part}" for part in (4, 5)),
    ]


def stored_by_pyarrow(rng, duck, folder):
    duck.execute("SET arrow_lossless_conversion = true")
    rows = duck.sql("FROM plain ORDER BY id").to_arrow_table()
    duck.execute("RESET arrow_lossless_conversion")
    flags = duck.sql("SELECT flag FROM plain ORDER BY id").to_arrow_table()["flag"]
    rows = rows.set_column(rows.schema.get_field_index("flag"), "flag", flags)
    folder.mkdir()
    for part in range(3):
        pq.write_table(
            rows.slice(part * ROWS // 3, ROWS // 3),
            folder / f"{part}.parquet",
            row_group_size=rng.choice([450, 2000]),
            # Pages end by their bytes, and so at different rows in each column.
            data_page_size=rng.choice([100, 900]),
            write_batch_size=rng.choice([17, 50]),
            write_page_index=rng.random() < 0.8,
            write_statistics=rng.random() < 0.9,
            use_dictionary=rng.random() < 0.6,
            dictionary_pagesize_limit=rng.choice([150, 100_000]),
            data_page_version=rng.choice(["1.0", "2.0"]),
            compression=rng.choice(["none", "snappy", "zstd"]),
        )
    return [
        "CREATE TABLE t WITH ('write.delete.mode' = 'merge-on-read') AS FROM plain LIMIT 0",
        f"CALL add_files('t', {quoted(folder)})",
    ]
