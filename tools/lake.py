"""A throwaway object store and REST catalog, for the tests and the benchmarks."""

import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import botocore.config
import botocore.exceptions
import botocore.session

from tools.environments import TOOLS, lake
from tools.serving import HOST, free_ports, listens, serving

BUCKET = "lake"
REGION = "us-east-1"


@dataclass
class ObjectStore:
    """SeaweedFS. The user `owner` may do anything, and `reader` may read and list."""

    endpoint: str
    secret: str

    def properties(self, user: str = "owner") -> dict[str, str]:
        return {
            "s3.endpoint": self.endpoint,
            "s3.region": REGION,
            "s3.access-key-id": user,
            "s3.secret-access-key": self.secret,
        }

    def client(self) -> Any:
        once = botocore.config.Config(retries={"total_max_attempts": 1})
        return botocore.session.get_session().create_client(
            "s3",
            REGION,
            endpoint_url=self.endpoint,
            aws_access_key_id="owner",
            aws_secret_access_key=self.secret,
            config=once,
        )

    def keys(self, folder: str) -> list[str]:
        """Of the objects below s3://lake/..., as locations."""
        pages = self.client().get_paginator("list_objects_v2")
        found = pages.paginate(Bucket=BUCKET, Prefix=folder.removeprefix(f"s3://{BUCKET}/") + "/")
        keys = (item["Key"] for page in found for item in page.get("Contents", []))
        return [f"s3://{BUCKET}/{key}" for key in keys if not key.endswith("/")]


@contextmanager
def object_store() -> Iterator[ObjectStore]:
    parts = ("master", "volume", "filer", "s3")
    ports = dict(
        zip((f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")), free_ports(8), strict=True)
    )
    store = ObjectStore(f"http://{HOST}:{ports['s3.port']}", secrets.token_hex(16))
    rights = {"owner": ["Admin", "Read", "List", "Write"], "reader": ["Read", "List"]}
    identities = [
        {"name": user, "credentials": [{"accessKey": user, "secretKey": store.secret}], "actions": actions}
        for user, actions in rights.items()
    ]

    def takes_objects() -> bool:
        if not listens(ports["s3.port"]):
            return False
        try:
            client = store.client()
            if not client.list_buckets().get("Buckets"):
                client.create_bucket(Bucket=BUCKET)
            client.put_object(Bucket=BUCKET, Key="ready", Body=b"x" * 10000)
        except (botocore.exceptions.ClientError, botocore.exceptions.BotoCoreError):
            return False
        return True

    with tempfile.TemporaryDirectory(prefix="skipstone-s3-") as folder:
        Path(folder, "users.json").write_text(json.dumps({"identities": identities}))
        settings = {
            **ports,
            "dir": folder,
            "ip": HOST,
            "ip.bind": HOST,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 64,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": f"{folder}/filer.sock",
            "s3.localSocket": f"{folder}/s3.sock",
            "s3.port.iceberg": 0,
            "s3.config": "users.json",
        }
        command = [
            f"{lake()}/bin/weed",
            "server",
            "-s3",
            *(f"-{key}={value}" for key, value in settings.items()),
        ]
        with serving(command, {"cwd": folder, "env": {"TMPDIR": folder}}, takes_objects):
            yield store


@contextmanager
def rest_catalog(store: ObjectStore) -> Iterator[str]:
    """Apache Iceberg's own server, with its tables in the store. Gives its uri."""
    [port] = free_ports(1)
    prefix = lake()
    with tempfile.TemporaryDirectory(prefix="skipstone-rest-") as folder:
        properties = {
            **store.properties(),
            "uri": f"jdbc:sqlite:{folder}/catalog.db?synchronous=OFF",
            "clients": 1,
            "jdbc.schema-version": "V1",  # with views
            "warehouse": f"s3://{BUCKET}/rest",
            "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
            "client.region": REGION,
            "s3.path-style-access": "true",
        }
        command = [f"{prefix}/lib/jvm/bin/java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        command += ["-cp", f"{prefix}/jars/catalog/*"]
        command += [
            f"{TOOLS}/java/CatalogServer.java",
            str(port),
            *(f"{key}={value}" for key, value in properties.items()),
        ]
        environment = os.environ | {"AWS_EC2_METADATA_DISABLED": "true", "LC_ALL": "C.UTF-8"}
        with serving(command, {"cwd": folder, "env": environment}, lambda: listens(port)):
            yield f"http://{HOST}:{port}"
