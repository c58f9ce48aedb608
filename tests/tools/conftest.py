import json

import pytest

from crywolf.tables.exports import read_export


@pytest.fixture
def read(saved):
    """Read text as a file, or records as JSON (or JSON Lines, by the file's name)."""

    def read(content, name="export.json", **options):
        if isinstance(content, list):
            lines = "".join(json.dumps(record) + "\n" for record in content)
            content = lines if name.endswith(".jsonl") else json.dumps(content)
        export = read_export(saved(content, name), **options)
        account = export.account
        assert account.rows == account.used + sum(account.left_out.values())
        assert account.used == (~export.ratings["skipped"]).sum()
        assert export.ratings["key"].is_unique().all()
        return export

    return read


@pytest.fixture
def example(data, read):
    return lambda name, **options: read((data / "formats" / name).read_bytes(), name, **options)


@pytest.fixture
def said():
    """An export's (text, rater, label) rows."""

    def said(export):
        rows = export.ratings.join(export.items, on="item", maintain_order="left")
        return rows.select("text", "rater", "label").rows()

    return said
