"""Server-side encryption, as the user's properties or a catalog ask for it."""

import base64
import hashlib
import json

import botocore.exceptions
import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tools.lake import BUCKET
from tools.proxy import Request, Response

PREFIX = "x-amz-server-side-encryption"
KEY = base64.b64encode(bytes(range(32))).decode()
CUSTOM = {"s3.sse.type": "custom", "s3.sse.key": KEY}
CUSTOM_HEADERS = {
    "-customer-algorithm": "AES256",
    "-customer-key": KEY,
    "-customer-key-md5": base64.b64encode(hashlib.md5(bytes(range(32))).digest()).decode(),
}
KMS = {"s3.sse.type": "kms", "s3.sse.key": "alias/lake"}
KMS_HEADERS = {"": "aws:kms", "-aws-kms-key-id": "alias/lake"}
IN_PARTS = "SELECT hash(i)::DOUBLE AS a, hash(-i)::DOUBLE AS b FROM range(600000) r(i)"


def encryption_of(request):
    return {
        name.removeprefix(PREFIX): value for name, value in request.headers.items() if name.startswith(PREFIX)
    }


def uploads(s3):
    """The requests that begin an object."""
    return [
        r for r in s3.requests if r.path.endswith("?uploads") or (r.method == "PUT" and "?" not in r.path)
    ]


@pytest.fixture
def any_key(s3, store):
    """The store has no key service, so the proxy takes the keys, and signs what it passes on."""

    def without_keys(request):
        kept = {name: request.headers[name] for name in ("range", "content-md5") if name in request.headers}
        signed = AWSRequest(request.method, store.endpoint + request.path, kept, request.body)
        S3SigV4Auth(Credentials("owner", store.secret), "s3", "us-east-1").add_auth(signed)
        headers = {name.lower(): value for name, value in signed.headers.items()}
        return s3.forward(Request(request.method, request.path, headers, request.body))

    s3.handle = without_keys


@pytest.mark.usefixtures("any_key")
@pytest.mark.parametrize(
    ("properties", "headers"),
    [
        (KMS, KMS_HEADERS),
        (KMS | {"s3.sse.type": "DSSE-KMS"}, KMS_HEADERS | {"": "aws:kms:dsse"}),
        ({"s3.sse.type": "s3"}, {"": "AES256"}),
        ({"s3.sse.type": "none"}, {}),
        ({"s3.server-side-encryption": "aws:kms", "s3.sse-kms-key-id": "alias/lake"}, KMS_HEADERS),
    ],
)
def test_each_new_object_asks_for_the_stores_key(on_s3, s3, properties, headers):
    on_s3.properties |= properties
    on_s3.sql(f"CREATE TABLE t AS {IN_PARTS if properties == KMS else 'SELECT 1'}; FROM t LIMIT 1")
    created = uploads(s3)
    assert {request.method for request in created} == ({"PUT", "POST"} if properties == KMS else {"PUT"})
    assert all(encryption_of(request) == (headers if request in created else {}) for request in s3.requests)


def test_a_customers_key_goes_with_every_request_for_content(on_s3, s3, store):
    on_s3.properties |= CUSTOM
    on_s3.sql(f"CREATE TABLE t AS {IN_PARTS}")
    assert on_s3.value("SELECT count(DISTINCT a) FROM t") == 600000
    for_content = [r for r in s3.requests if r.method != "DELETE" and "list-type" not in r.path]
    assert {request.method for request in for_content} == {"PUT", "POST", "HEAD", "GET"}
    assert all(encryption_of(request) == CUSTOM_HEADERS for request in for_content)
    with pytest.raises(botocore.exceptions.ClientError):
        store.client().get_object(Bucket=BUCKET, Key=on_s3.files("t")[0].removeprefix(f"s3://{BUCKET}/"))

    s3.handle = lambda _: Response(400, f"<Error><Code>Bad</Code><Message>{KEY}</Message></Error>".encode())
    assert "Message: ***" in on_s3.run("sql", "CREATE TABLE u AS SELECT 1").stderr


def test_objects_from_before_a_customers_key_are_still_read(on_s3, s3):
    on_s3.sql("CREATE TABLE t AS SELECT 7 AS i")
    on_s3.properties |= CUSTOM
    s3.handle = lambda request: Response(400) if encryption_of(request) else s3.forward(request)
    assert on_s3.value("FROM t") == 7


@pytest.mark.parametrize(
    ("properties", "words"),
    [
        ({"s3.sse.type": "rot13"}, "must be none, s3, kms, dsse-kms or custom"),
        ({"s3.sse.type": "custom", "s3.sse.key": "short"}, "256-bit key"),
        ({"s3.sse.key": "alias/lake"}, "needs an s3.sse.type"),
    ],
)
def test_what_cannot_be_honoured_refuses_the_write(on_s3, s3, properties, words):
    on_s3.properties |= properties
    assert words in on_s3.run("sql", "CREATE TABLE t AS SELECT 1").stderr
    assert uploads(s3) == []


@pytest.mark.usefixtures("any_key")
@pytest.mark.parametrize("field", ["config", "storage-credentials", "defaults", "overrides"])
def test_a_catalogs_key_is_used_beside_vended_credentials(rest, gateway, store, s3, folder, t, field):
    keys = store.properties() | {"s3.endpoint": s3.address}

    def vending(request):
        response = gateway.forward(request)
        body = json.loads(response.body or "{}")
        if "overrides" in body and field in body:
            body[field] |= KMS
        elif "metadata" in body and field == "storage-credentials":
            body[field] = [{"prefix": body["metadata"]["location"], "config": keys | KMS}]
        elif "metadata" in body:
            body["config"] = keys | (KMS if field == "config" else {})
        response.body = json.dumps(body).encode() if body else response.body
        return response

    gateway.handle = vending
    rest.properties |= keys
    rest.sql(f"""
        CREATE TABLE {t} AS SELECT 1 AS i; ANALYZE {t};
        BEGIN; ALTER TABLE {t} SET ('write.data.path' = '{folder}'); INSERT INTO {t} VALUES (2); COMMIT
    """)
    assert len(store.keys(folder)) == 1
    assert {json.dumps(encryption_of(request), sort_keys=True) for request in uploads(s3)} == {
        json.dumps(KMS_HEADERS)
    }
