import json

import polars as pl
import pytest

from tests.jobs.search.pools import messages
from tests.learn.test_hidden import TABLE, TRUTH
from tests.learn.test_suspects import LABELS, NAMED, NAMES, WRONG


def test_suspects_writes_its_files(run, tmp_path):
    NAMED.with_columns(label=NAMES[LABELS]).write_csv(tmp_path / "t.csv")
    done = run("suspects t.csv --out o.csv --noise n.csv --report r.html")
    assert 'about "dog" on items that look like "cat"' in done.out
    assert WRONG[pl.read_csv(tmp_path / "o.csv")["item"][:50]].all()
    assert "<svg" in (tmp_path / "r.html").read_text()
    assert "is for a project" in run("suspects t.csv --queue 5").err


def test_hidden_hands_out_a_check_and_takes_it_back(run, tmp_path):
    TABLE[:800].write_csv(tmp_path / "t.csv")
    done = run("hidden t.csv --positive ill --to-check c.csv --check-size 90")
    assert "lower bound" in done.out
    assert "--checked c.csv" in done.err
    sample = pl.read_csv(tmp_path / "c.csv")
    labels = ["ill" if TRUTH[item] else "well" for item in sample["item"]]
    sample.with_columns(label=pl.Series(labels)).write_csv(tmp_path / "c.csv")
    done = run("hidden t.csv --positive ill --checked c.csv --json --chart c.svg")
    assert json.loads(done.out)["checked"] == 90


def test_the_lists_come_with_their_texts(run, tmp_path):
    texts, labels = messages()
    pl.DataFrame({"text": texts, "label": labels}).write_csv(tmp_path / "t.csv")
    for command in ("suspects", "hidden"):
        assert run(f"{command} t.csv --out o.csv").code == 0
        saved = pl.read_csv(tmp_path / "o.csv")
        assert saved["text"].to_list() == [texts[item] for item in saved["item"]]


def test_both_queue_work_in_a_project(run, tmp_path):
    TABLE[:500].with_row_index("item").write_csv(tmp_path / "t.csv")
    for line in ("init --classes ill,well --positive ill", "add items t.csv", "add ratings t.csv"):
        assert run(line).code == 0
    assert "second-look-1 is queued" in run("suspects --queue 10 --overlap 2").err
    assert "hidden-check-1 is queued" in run("hidden --queue 25").err
    assert [job["waiting"] for job in json.loads(run("status --json").out)["jobs"]] == [20, 25]


@pytest.mark.parametrize("command", ["suspects", "hidden --positive да", "classes"])
def test_a_named_encoding_is_used_and_the_columns_are_told(run, tmp_path, command):
    table = TABLE[:600].select(
        "a", "b", label=pl.col("label").replace({"ill": "да", "well": "нет"})
    )
    (tmp_path / "t.csv").write_bytes(table.write_csv().encode("cp866"))
    [account] = json.loads(run(f"{command} t.csv --encoding cp866 --json").out)["inputs"]
    assert account["roles"] == {"label": "label", "features": "a, b"}
    assert account["sampling"]
    assert "is not text in the encoding" in run(f"{command} t.csv --encoding ascii").err
    assert "no file is named" in run(f"{command.split()[0]} --encoding cp866").err
