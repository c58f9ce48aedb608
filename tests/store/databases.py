"""A place for a new project, on each database in turn."""

import os
import uuid
from contextlib import contextmanager

import psycopg
import pytest

VARIABLE = "CRYWOLF_TEST_POSTGRES"


@contextmanager
def new_schema(server):
    """The URL of an empty schema, which is dropped afterwards."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
        try:
            yield f"{server}?options=-csearch_path%3D{name}"
        finally:
            connection.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture
def postgres():
    if not os.environ.get(VARIABLE):
        pytest.skip(f"set {VARIABLE} to the URL of a PostgreSQL database to test in")
    with new_schema(os.environ[VARIABLE]) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "crywolf.db")
    return request.getfixturevalue("postgres")
