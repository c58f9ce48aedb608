import json
import subprocess
import sys

import polars as pl
import pytest

import crywolf as cw
from crywolf.metrics.binned import BinnedCounts
from tests.cli.conftest import run  # noqa: F401
from tests.data.engines.pools import table


@pytest.fixture
def large(monkeypatch):
    """Makes any file a large one, read in blocks of a few dozen rows."""
    for name, value in {
        "files.LARGE_ROWS": 0,
        "files.LARGE_BYTES": 0,
        "files._BLOCK": 3000,
    }.items():
        monkeypatch.setattr(f"crywolf.data.engines.{name}", value)


def posts(size=900):
    return table(size).with_columns(
        pl.format("00{}", "item").alias("item"),
        text=pl.format('Post 00{}: "so,\nthen"; é', "item"),
        score=pl.col("score").round(5),
    )


def in_days(frame, folder, write):
    for day, part in enumerate(frame.iter_slices(len(frame) // 3)):
        (folder / f"day={day}").mkdir(parents=True)
        write(part, folder / f"day={day}" / "part")
    (folder / "_SUCCESS").touch()


def as_saved_in_europe(part, path):
    text = part.rename(str.title).write_csv(separator=";", decimal_comma=True)
    path.with_suffix(".csv").write_text(f"Scores, März\n\n{text}", "cp1252", newline="\r\n")


WRITERS = {
    "parquet": lambda part, path: part.write_parquet(path.with_suffix(".parquet")),
    "csv": lambda part, path: part.write_csv(path.with_suffix(".csv")),
    "csv from a spreadsheet": as_saved_in_europe,
}


@pytest.mark.parametrize("form", WRITERS)
def test_large_files_give_the_results_of_small_ones(run, large, tmp_path, form):  # noqa: F811
    in_days(frame := posts(), tmp_path / "scores", WRITERS[form])
    assert isinstance(cw.curve("scores").counts, BinnedCounts)
    wanted = cw.threshold(frame, precision=0.7)
    for source in ("scores", "'scores/*/part.*'"):
        done = run(f"threshold {source} --precision 0.7 --policy rule.json --json")
        assert json.loads(done.out)["summary"] == wanted.sentences()
    for command, rows in (
        ("apply rule.json scores", wanted.policy().apply(frame).items),
        ("split scores", cw.split(frame).items),
    ):
        assert run(f"{command} --out out.parquet").code == 0
        assert pl.read_parquet("out.parquet").equals(rows)
    assert set(cw.split("scores", group="day").items.collect()["group"]) == {"0", "1", "2"}


def test_a_bad_cell_deep_in_a_large_file_is_named_by_its_row(large, tmp_path):
    frame = posts().with_columns(pl.col("score").cast(pl.String))
    frame[700, "score"] = "0.5 or so"
    frame.write_csv(tmp_path / "scores.csv")
    with pytest.raises(cw.CrywolfError, match=r"scores\.csv, row 702 has '0\.5 or so'"):
        cw.curve(tmp_path / "scores.csv")


def test_large_files_with_other_columns_are_refused(large, tmp_path):
    for form, message in (("csv", "has the column 'label'"), ("parquet", "label")):
        (folder := tmp_path / form).mkdir()
        WRITERS[form](posts(), folder / "a")
        WRITERS[form](posts().drop("label"), folder / "b")
        with pytest.raises(cw.CrywolfError, match=message):
            cw.curve(folder)


def answer_all(frame):
    truth = dict(frame.select("item", "label").iter_rows())
    with cw.Project.open("crywolf.db") as project:
        project.invite("ann")
        while cards := project.claim("ann", 99) or (project.refill() and project.claim("ann", 99)):
            for card in cards:
                project.answer("ann", card.task, str(truth[card.text.split()[1][:-1]]))


def test_a_project_audits_a_pool_and_stores_only_the_drawn_items(run, tmp_path, monkeypatch):  # noqa: F811
    frame = posts(30_000)
    in_days(frame.drop("label"), tmp_path / "pool", WRITERS["parquet"])
    run("init --classes 0,1 --positive 1")
    assert run("audit pool --precision 0.6 --budget 150").code == 0
    answer_all(frame)
    status = json.loads(run("status --json").out)
    assert 60 < status["items"] == status["ratings"] <= 150
    assert (tmp_path / "crywolf.db").stat().st_size < 500_000
    (tmp_path / "pool").rename(tmp_path / "gone")  # The answer no longer needs the pool.
    decision = json.loads(run("threshold --json").out)
    assert decision["verdict"] == "met"
    assert frame.filter(pl.col("score") >= decision["threshold"])["label"].mean() > 0.6
    assert run("check").code == run("report").code == run("export all.xlsx").code == 0


def test_a_pool_that_has_changed_gives_no_more_items(run, tmp_path):  # noqa: F811
    frame = posts(3000)
    frame.write_parquet("pool.parquet")
    run("init --classes 0,1 --positive 1")
    run("audit pool.parquet --threshold 0.7")
    frame[1:].write_parquet("pool.parquet")
    with pytest.raises(cw.CrywolfError, match="no longer has the items and scores"):
        answer_all(frame)
    assert run("stop").code == 0
    assert json.loads(run("status --json").out)["ratings"] == 20


def test_a_pool_with_training_items_or_a_token_is_refused(run):  # noqa: F811
    posts().write_parquet("pool.parquet")
    for command in ("init --classes 0,1 --positive 1", "add items pool.parquet", "split"):
        run(command)
    assert "training side" in run("audit pool.parquet --threshold 0.7").err
    refused = run("audit 'sc://127.0.0.1:1/;token=hush#pool' --threshold 0.7").err
    assert "may hold no token" in refused
    assert "hush" not in refused


def test_commands_take_a_spark_table_by_its_url(run, spark, spark_url, tmp_path):  # noqa: F811
    (frame := posts()).write_parquet(tmp_path / "posts.parquet")
    name = tmp_path.name.lower() + tmp_path.parent.name.replace("-", "_")
    spark.read.parquet(str(tmp_path / "posts.parquet")).write.saveAsTable(name)
    url, shown = f"{spark_url}/;user_agent=hush#{name}", f"{spark_url}#{name}"
    done = run(f"threshold '{url}' --precision 0.7 --policy rule.json --report r.html --json")
    assert json.loads(done.out)["threshold"] == cw.threshold(frame, precision=0.7).threshold
    assert shown in done.err
    assert "hush" not in done.out + done.err + (tmp_path / "r.html").read_text()
    assert run(f"apply rule.json {shown} --out {shown}_routes").code == 0
    assert spark.table(f"{name}_routes").count() == len(frame)
    assert "already exists" in run(f"apply rule.json {shown} --out {shown}_routes").err
    assert "cannot be found" in run(f"curve {shown}_absent").err
    assert run(f"band {shown} --precision 0.7 --recall 0.9").code == 0
    run("init --classes 0,1 --positive 1")
    assert json.loads(run(f"audit {shown} --threshold 0.7 --json").out)["items"] == 20


def test_a_classic_spark_session_gives_the_results_of_memory(spark_url, tmp_path):
    script = """if True:
        import sys, crywolf as cw
        from tests.data.engines.pools import same, table
        from tests.data.engines.spark_server import local_session
        frame = table(500)
        native = local_session(sys.argv[1]).createDataFrame(frame.to_arrow())
        same(cw.threshold(native, precision=0.7), cw.threshold(frame, precision=0.7))
        assert sorted(cw.split(native).test) == sorted(cw.split(frame).test)
    """
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
