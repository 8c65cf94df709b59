"""What upkeep may remove in a REST catalog, and on S3."""

import json
import shutil

import pytest
import requests

from tools.proxy import Response
from tools.warehouse import Warehouse

EXPIRE = "CALL expire_snapshots('{}', older_than => now())"
ORPHANS = "CALL remove_orphan_files('{}', older_than => now() + INTERVAL 1 HOUR, force => true)"


@pytest.fixture
def changed(rest, t):
    """The folder of the table t, which has a snapshot to expire."""
    rest.sql(f"CREATE TABLE {t} AS SELECT 1 AS i; UPDATE {t} SET i = 2")
    return rest.iceberg(t).location()


def test_expiry_leaves_the_metadata_files_that_the_server_lists(rest, store, t, changed):
    [result] = rest.sql(EXPIRE.format(t))
    assert (result["data_files_removed"], result["metadata_files_removed"]) == (1, 0)
    rest.sql(ORPHANS.format(t))
    logged = {entry.metadata_file for entry in rest.iceberg(t).metadata.metadata_log}
    assert len(logged) == 2 and logged <= set(store.keys(changed))


@pytest.mark.parametrize(
    ("hidden", "status"), [("/tables/{}_theirs", 403), ("/tables/{}_theirs", 404), ("/views?", 403)]
)
def test_what_the_user_may_not_see_refuses_every_removal(rest, gateway, store, t, changed, hidden, status):
    rest.catalog().create_table(f"{t}_theirs", rest.iceberg(t).schema(), location=changed)
    before = store.keys(changed)
    gateway.handle = lambda request: (
        Response(status) if hidden.format(t[5:]) in request.path else gateway.forward(request)
    )
    for statement in (EXPIRE, ORPHANS, "DROP TABLE {} PURGE"):
        assert "another table may need the files" in rest.run("sql", statement.format(t)).stderr
    assert store.keys(changed) == before

    gateway.handle = gateway.forward
    rest.sql(f"DROP TABLE {t} PURGE")
    assert store.keys(changed) == [rest.iceberg(f"{t}_theirs").metadata_location]


def test_a_view_in_the_tables_folder_outlives_a_purge(rest, rest_uri, store, t, changed):
    query = {"type": "sql", "sql": "SELECT 1", "dialect": "spark"}
    version = {"version-id": 1, "timestamp-ms": 1, "schema-id": 0, "summary": {}}
    view = {
        "name": f"{t[5:]}_view",
        "location": changed,
        "schema": {"type": "struct", "schema-id": 0, "fields": []},
        "view-version": version | {"default-namespace": ["main"], "representations": [query]},
        "properties": {},
    }
    made = requests.post(f"{rest_uri}/v1/namespaces/main/views", json=view, timeout=30)
    assert made.ok, made.text
    assert f"{t}_view also uses" in rest.run("sql", ORPHANS.format(t)).stderr
    rest.sql(f"DROP TABLE {t} PURGE")
    assert store.keys(changed) == [made.json()["metadata-location"]]


@pytest.mark.parametrize("field", ["config", "defaults", "overrides"])
def test_a_catalog_that_deletes_softly_is_left_to_do_so(rest, gateway, store, s3, t, changed, field):
    drops = []

    def softly(request):
        if request.method == "DELETE":
            drops.append(request.path)
            request.path = request.path.replace("purgeRequested=true", "purgeRequested=false")
        response = gateway.forward(request)
        if (b'"metadata"' if field == "config" else b'"overrides"') in response.body:
            body = json.loads(response.body)
            body[field] = body.get(field, {}) | {"s3.delete-enabled": "false"}
            response.body = json.dumps(body).encode()
        return response

    gateway.handle = softly
    rest.properties["s3.endpoint"] = s3.address
    before = set(store.keys(changed))
    [expired] = rest.sql(EXPIRE.format(t))
    assert (expired["snapshots_removed"], expired["data_files_removed"]) == (1, 0)
    assert "s3.delete-enabled" in rest.run("sql", ORPHANS.format(t)).stderr
    rest.sql(f"DROP TABLE {t} PURGE")
    assert [path.partition("?")[2] for path in drops] == ["purgeRequested=true"]
    assert before <= set(store.keys(changed))
    assert "DELETE" not in {request.method for request in s3.requests}


def test_a_copy_of_a_local_catalog_only_reads_its_tables_on_s3(on_s3, store, folder, tmp_path):
    on_s3.sql("CREATE TABLE t AS SELECT 1 AS i")
    copy = Warehouse(shutil.copytree(on_s3.path, tmp_path / "copy"), on_s3.properties)
    before = store.keys(folder)
    assert [row["writable"] for row in copy.sql("CALL relocate_warehouse()")] == [False]
    for statement in ("INSERT INTO t VALUES (2)", "DROP TABLE t PURGE"):
        assert "relocate_warehouse(take_ownership => true)" in copy.run("sql", statement).stderr
    assert copy.value("FROM t") == 1 and store.keys(folder) == before
    copy.sql("CALL relocate_warehouse(take_ownership => true); INSERT INTO t VALUES (2)")
    assert len(copy.iceberg("t").scan().to_arrow()) == 2
