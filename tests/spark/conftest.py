import pytest

from tools.spark import spark_session
from tools.warehouse import Warehouse


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """One for each module, which its Spark session has as its catalog."""
    made = Warehouse(tmp_path_factory.mktemp("spark"))
    made.sql("CREATE SCHEMA other")
    return made


@pytest.fixture(scope="module")
def spark(warehouse):
    with spark_session(warehouse) as session:
        yield session
