"""Fixtures of the tests that run the built program, most of them beside another engine."""

import os

import pytest

from tools.warehouse import TEST_DATA, Warehouse, connect_duckdb


@pytest.fixture
def warehouse(tmp_path):
    """A warehouse whose folder does not exist yet."""
    return Warehouse(tmp_path / "warehouse")


@pytest.fixture
def duck():
    with connect_duckdb() as connection:
        yield connection


@pytest.fixture(scope="session")
def test_data():
    """The folder of files that others wrote."""
    if not TEST_DATA.exists():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{TEST_DATA} is missing: set SKIPSTONE_TEST_DATA")
    return TEST_DATA


@pytest.fixture(scope="session")
def server_programs():
    """The bin folder of PostgreSQL and MySQL, which are installed on first use."""
    from tools.environments import servers

    return servers() / "bin"
