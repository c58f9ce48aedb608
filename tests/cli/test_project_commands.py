import io
import json
import sys
from pathlib import Path

import polars as pl
import pytest

import crywolf as cw
from tests.project.scenes import RATERS, population, work
from tests.store.databases import postgres  # noqa: F401

START = (
    "init --classes spam,ok --positive spam",
    "add items items.csv",
    "add scores labelled.csv",
    "add ratings history.csv",
)


@pytest.fixture
def truth(run, tmp_path):
    table = population()
    table.select("item", "text").write_csv(tmp_path / "items.csv")
    table.select("item", "score", label="truth").write_csv(tmp_path / "labelled.csv")
    table.select("item", "rater", label="past").write_csv(tmp_path / "history.csv")
    return dict(table.select("item", "truth").iter_rows())


def succeed(run, *lines):
    for line in lines:
        done = run(line)
        assert done.code == 0, (line, done.err)
    return done


def test_status_leads_from_nothing_to_a_report(run, truth, tmp_path):
    assert "crywolf init" in run("status").err
    for line, advice in zip(START, ("add items", "add scores", "audit", "study"), strict=True):
        step = succeed(run, line).err.splitlines()[-1]
        assert f"crywolf {advice}" in step
        assert run("status").out.splitlines()[-1] == step
    status = json.loads(run("status --json").out)
    assert (status["items"], status["raters"], status["ratings"]) == (600, 3, 600)
    assert "crywolf serve" in succeed(run, "split --test 90%", "audit --precision 0.8").out
    assert run("check").code == 3
    with cw.Project.open() as project:
        work(project, "ann", truth.get)
    assert run("check").code == 0
    found = json.loads(run("threshold --json").out)
    assert run(f"check --threshold {found['threshold']} --precision 80%").code == 0
    assert "0.5" in succeed(run, "curve --at 0.5").out
    assert "audit-1" in succeed(run, "curve --out every.csv").err
    assert "Goal met" in succeed(run, "report").out
    assert "Goal met" in (tmp_path / "report.html").read_text("utf-8")
    succeed(run, "export --to copy.db", "check --project copy.db")
    succeed(run, "export everything", "stop", "resume --add-budget 5")
    assert pl.read_csv(tmp_path / "everything" / "items.csv").height == 600


def test_a_sheet_of_decisions_leads_to_a_threshold_and_a_saving(run, tmp_path):
    table = population(1500)
    names = {"item": "Ticket #", "text": "The post", "rater": "Handled by", "past": "Result?"}
    table.select(*names, "score").rename(names).write_csv(tmp_path / "log.csv")
    refusal = run("init log.csv --positive spam")
    assert (refusal.code, list(tmp_path.glob("*.db"))) == (2, [])
    columns = refusal.err.splitlines()[-1].split(": ")[-1]
    succeed(run, f"init log.csv --positive spam --title 'Our <log>' {columns}")
    succeed(run, "study --per-rater 250")
    back = succeed(run, "export --batch sheets/study.csv").err.split("crywolf ")[-1]
    truth = dict(table.select("text", "truth").iter_rows())
    for file in (tmp_path / "sheets").iterdir():
        sheet = pl.read_csv(file, infer_schema=False)
        assert not {"score", "Result?", "Handled by"} & set(sheet.columns)
        sheet.with_columns(label=pl.col("text").replace_strict(truth)).write_csv(file)
    assert "--volume" in succeed(run, back).err
    succeed(run, "settings --volume 10 --per month --review-cost 2", "settings --volume 1000")

    answer = json.loads(run("status --json").out)["jobs"][0]["answer"]
    saved = answer["savings"]["at"]["safe"]["money"]["value"]
    assert saved == pytest.approx(2000 * answer["safe"]["share"]["value"])
    printed = [" ".join(succeed(run, line).out.split()) for line in ("status", "report", "parity")]
    page = (tmp_path / "report.html").read_text("utf-8")
    for text in (*printed, page):
        assert str(answer["safe"]["threshold"]) in text
    for text in printed:
        assert f"1,000 items a month, the safe threshold saves {saved:,.0f}" in text
    assert f">{saved:,.0f} (" in page  # A report's sentences do not repeat its tables.
    assert "<title>Our &lt;log&gt;" in page


@pytest.mark.parametrize(("typed", "code"), [("Yes\n", 0), ("no\n", 2), ("", 2)])
def test_a_terminal_asks_about_the_columns(run, tmp_path, monkeypatch, typed, code):
    population(50).select("item", "rater", Call="past").write_csv(tmp_path / "log.csv")
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    assert run("init log.csv --positive spam").code == code
    assert (tmp_path / "crywolf.db").exists() == (code == 0)


def test_a_study_feeds_the_analysis_commands(run, truth):
    succeed(run, *START, "add gold labelled.csv", "study --per-rater 15 --gold 4", "adjudicate dee")
    with cw.Project.open() as project:
        for rater in RATERS:
            work(project, rater, truth.get)
    assert json.loads(succeed(run, "parity --json").out)["items"] == 45
    assert json.loads(succeed(run, "threshold --recall 0.5 --json").out)["labels"] == 45
    succeed(run, "raters --using study-1 --out labels.csv", "curve --at 0.5 --out curve.csv")
    assert run("check --threshold 0 --precision 0.9").code == 1


@pytest.mark.parametrize(("floor", "code"), [(0.8, 0), (0.999, 1), (0.97, 3)])
def test_check_reads_a_file_with_no_project(run, truth, floor, code):
    assert (
        run(f"check labelled.csv --positive spam --threshold 0.5 --precision {floor}").code == code
    )


def test_links_and_settings(run, truth, tmp_path):
    (tmp_path / "rules.txt").write_text("Café rules: spam is any advert.", "utf-16")
    succeed(run, "init --classes a,b --blur", "settings --guidelines rules.txt --no-blur")
    settings = json.loads(run("settings --json").out)
    assert (settings["guidelines"][:4], settings["blur"]) == ("Café", False)
    links = json.loads(succeed(run, "invite ann bob --lead --json").out)["links"]
    succeed(run, "revoke bob")
    with cw.Project.open() as project:
        ann, bob, lead = (project.identify(each["link"].rsplit("#")[-1]) for each in links)
    assert (ann.rater, bob, lead.is_lead) == ("ann", None, True)
    assert "1 with a link" in run("team").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("init", "already holds"),
        ("audit", "nothing to find out"),
        ("audit --precision 0.9 --likely 'x=('", "regular expression"),
        ("audit --precision 0.9 --model absent", "no model"),
        ("threshold --precision 0.9", "no random sample"),
        ("threshold --precision 0.9 --positive ok", "no file is named"),
        ("threshold labelled.csv --precision 0.9 --using sample", "a file is named"),
        ("parity labelled.csv", "ratings are missing"),
        ("export", "Say what to export"),
        ("export .", "not empty"),
        ("export --batch next.csv", "no audit or study"),
        ("split --out crywolf.db", "overwrite"),
        ("revoke nobody", "no rater"),
        ("add items absent.csv", "absent.csv"),
    ],
)
def test_mistakes_get_a_message(run, truth, line, message):
    succeed(run, *START)
    done = run(line)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_a_terminal_shows_progress(run, truth, monkeypatch):
    assert "Storing" not in succeed(run, *START[:2]).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    done = succeed(run, "add items items.csv --json")
    assert "Storing items" in done.err
    assert json.loads(done.out)["same"] == 600


def test_the_password_is_in_no_output(run, truth, tmp_path, monkeypatch, postgres):  # noqa: F811
    user, rest = postgres.split("@")
    url = f"{':'.join(user.split(':')[:2])}:hunter2@{rest}"
    monkeypatch.setenv("CRYWOLF_PROJECT", url)
    done = [succeed(run, line) for line in (*START[:2], f"report --project '{url}'")]
    done += [run(f"status '{url}'"), run("init")]
    assert "hunter2" not in repr(done) + (tmp_path / "report.html").read_text("utf-8")
    assert not (tmp_path / "crywolf.db").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
def test_guidelines_are_read_in_any_encoding(run, encoding):
    text = "Отмечайте рекламу как спам, даже если она вежливая."
    Path("rules.txt").write_bytes(text.encode(encoding))
    assert run("init --classes spam,ok --positive spam --guidelines rules.txt").code == 0
    with cw.Project.open() as project:
        assert project.settings.guidelines == text


def test_several_exports_are_added_at_once(run, tmp_path):
    (tmp_path / "a.ris").write_text("TY  - JOUR\nTI  - Naps\nDO  - 10.1000/a\nER  - \n")
    (tmp_path / "b.csv").write_text("title,doi\nNaps,10.1000/a\nShifts,10.1000/b\n")
    done = succeed(run, "init", "add items a.ris b.csv")
    assert "left out 1 duplicated" in done.err
    assert done.err.count("Next:") == 1
    assert json.loads(run("status --json").out)["items"] == 2
    again = succeed(run, "add items a.ris b.csv --json").out.splitlines()
    assert len([json.loads(line) for line in again]) == 2


def test_a_likely_id_column_is_offered(run, tmp_path):
    (tmp_path / "a.csv").write_text("sentence_id,text\n1,One\n2,Two\n")
    succeed(run, "init")
    assert "--column item=sentence_id" in run("add items a.csv").err


def test_unread_labels_and_the_step_after_a_split_are_named(run, truth):
    assert "The column 'label' was not added" in succeed(run, *START[:3]).err
    assert succeed(run, "split").err.splitlines()[-1] == run("status").out.splitlines()[-1]
