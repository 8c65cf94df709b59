"""Random queries on a table of random_tables, which between them take every path of the scan."""

from random_tables import COLUMNS, ROWS, TEXTS

from tools.warehouse import quoted

COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]
TOP_LEVEL = [column.name for column in COLUMNS if "." not in column.name] + ["p", "p.q", "items"]


def leaf(rng):
    column = rng.choice(COLUMNS)
    form = f"({rng.choice(column.terms)})" if column.terms and rng.random() < 0.4 else "{}"
    term = form.format(column.name)

    def constant():
        return "NULL" if rng.random() < 0.02 else form.format(f"({column.literal(rng)})")

    maybe_not = rng.choice(["", "", "NOT "])
    kind = rng.randrange(12)
    if kind == 0:
        return f"{rng.choice([term, term, 'p', 'items'])} IS {maybe_not}NULL"
    if kind == 1:
        return f"{term} {maybe_not}BETWEEN {constant()} AND {constant()}"
    if kind in (2, 3):
        return f"{term} {maybe_not}IN ({', '.join(constant() for _ in range(rng.choice([1, 3, 8, 40])))})"
    if kind == 4:
        pattern = rng.choice(TEXTS)[: rng.choice([1, 2, 4, 30])] + rng.choice(["%", "%", "", "_", "%t"])
        return f"s {maybe_not}LIKE {quoted(pattern)}"
    if kind == 5:
        low = rng.randrange(ROWS)
        return rng.choice([f"id BETWEEN {low} AND {low + 900}", f"id = {low}", "i < few", "len(items) = 2"])
    return f"{term} {rng.choice(COMPARISONS)} {constant()}"


def predicate(rng, depth=2):
    if depth == 0 or rng.random() < 0.45:
        return leaf(rng)
    parts = [f"({predicate(rng, depth - 1)})" for _ in range(2)]
    return rng.choice(["{} AND {}", "{} AND {}", "{} OR {}", "NOT ({} AND {})", "NOT ({} OR {})"]).format(
        *parts
    )


def fingerprint(query):
    return f"SELECT count(*) AS count, sum(hash(r))::VARCHAR AS sum FROM ({query}) r"


def random_query(rng):
    """Statements of which just the last gives a row."""
    where = predicate(rng)
    maybe_where = rng.choice(["true", where])
    column, other = rng.sample(COLUMNS, 2)
    name = column.name
    order = f"{name} {rng.choice(['ASC', 'DESC'])} NULLS {rng.choice(['FIRST', 'LAST'])}"
    limit = f"LIMIT {rng.choice([1, 5, 700])} OFFSET {rng.choice([0, 0, 3])}"
    few_rows = f"id % 997 = {rng.randrange(997)} AND id < {rng.randrange(ROWS)}"
    keys = f"SELECT DISTINCT {name} AS key FROM t WHERE {few_rows}"
    if rng.random() < 0.05:
        query = fingerprint(f"SELECT id FROM t WHERE {name} {rng.choice(COMPARISONS)} $1 AND ({maybe_where})")
        return [f"PREPARE query AS {query}", f"EXECUTE query({column.literal(rng)})"]
    query = rng.choice(
        [
            *[f"SELECT id, {', '.join(rng.sample(TOP_LEVEL, 3))} FROM t WHERE {where}"] * 5,
            f"FROM t WHERE {where}",
            f"SELECT count(*) FROM t WHERE {where}",
            f"SELECT count(*), count({other.name}), min({name}), max({name}) FROM t WHERE {maybe_where}",
            f"SELECT {other.name}, count(*), max({name}) FROM t WHERE {maybe_where} GROUP BY 1",
            f"SELECT id, {other.name} FROM t WHERE {maybe_where} ORDER BY {order}, id {limit}",
            f"SELECT {name} FROM t WHERE {maybe_where} ORDER BY {order} {limit}",
            f"SELECT count(*) FROM (FROM t WHERE {where} {limit})",
            f"SELECT id FROM t {rng.choice(['', 'SEMI', 'ANTI', 'LEFT'])} JOIN ({keys}) ON {name} = key"
            f" WHERE {maybe_where}",
            f"SELECT id, n FROM (FROM t WHERE {where}) JOIN range(3) r(n) ON id % 4 = n",
            f"SELECT id FROM (FROM t WHERE {where} AND floor(id * 3) > 9000) JOIN range(5000) ON id = range",
            f"SELECT id FROM (FROM t ORDER BY id {limit}) WHERE {name} IN ({keys})",
        ]
    )
    return [fingerprint(query)]
