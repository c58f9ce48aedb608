import json
from html import unescape

import polars as pl
import pytest

import crywolf as cw

pytestmark = pytest.mark.usefixtures("files")
PARITY = "parity scores.csv ratings.csv --positive accept"


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("curve scores.csv --positive accept", lambda: cw.curve("scores.csv", positive="accept")),
        (
            "curve scores.csv --positive accept --at -0.5",
            lambda: cw.curve("scores.csv", positive="accept").at(-0.5),
        ),
        (
            "threshold scores.csv --positive accept --precision 90.1% --recall .5 --confidence 99%",
            lambda: cw.threshold(
                "scores.csv", positive="accept", precision=0.901, recall=0.5, confidence=0.99
            ),
        ),
        (
            "raters ratings.csv --method majority --order reject,accept --level interval",
            lambda: cw.assess_raters(
                "ratings.csv", method="majority", order=["reject", "accept"], level="interval"
            ),
        ),
        (
            f"{PARITY} --tolerance 20% --gold scores.csv "
            + " ".join(f"--workload 'Moderator {m}={n}'" for n, m in enumerate("ABCD", 1)),
            lambda: cw.parity(
                "scores.csv",
                "ratings.csv",
                positive="accept",
                tolerance=0.2,
                gold="scores.csv",
                workload={f"Moderator {m}": n for n, m in enumerate("ABCD", 1)},
            ),
        ),
    ],
    ids=["curve", "at", "threshold", "raters", "parity"],
)
def test_a_command_prints_what_the_library_returns(run, line, call):
    expected, text, data = call(), run(line), run(f"{line} --json")
    assert (text.code, text.out) == (0, expected.as_text() + "\n")
    assert json.loads(data.out, parse_constant=pytest.fail) == expected.to_dict()
    assert all(str(account) in data.err for account in expected.inputs)


def test_the_options_for_reading_scores(run, files):
    rows = ["1,a,.9,[x]", "2,a,.8,-1", "3,a,,ok", "4,a,.1,ok", "1,b,.5,[x]"]
    (files / "odd.csv").write_text("\n".join(["item,model,p,what", *rows]))
    done = run(
        "curve odd.csv --column score=p --column label=what --model a --missing drop "
        "--positive [x] --positive -1 --json"
    )
    assert json.loads(done.out)["recall"] == [0.5, 1, 1]


def test_the_options_for_reading_ratings(run, files, queue):
    (files / "wide.csv").write_text('item,"x, y",z,other\n1,a,a,b\n2,b,b,a\n')
    done = run("raters wide.csv --raters 'x, y' --raters z --json")
    assert json.loads(done.out)["agreement"]["percent"]["value"] == 1
    queue["ratings"].rename({"item": "cv"}).write_csv("cv.csv")
    renamed = run("parity scores.csv cv.csv --positive accept --rating-column item=cv")
    assert renamed.out == run(PARITY).out


def test_tables_are_saved(run):
    run("raters ratings.csv --out a.csv --probabilities b.parquet --rate-next c.csv")
    run("curve scores.csv --positive accept --out d.csv")
    run(f"{PARITY} --out e.csv")
    consensus = cw.assess_raters("ratings.csv").consensus
    assert pl.read_csv("a.csv").equals(consensus.items)
    assert pl.read_parquet("b.parquet").equals(consensus.probabilities)
    assert pl.read_csv("c.csv")["item"].equals(consensus.rate_next["item"])
    assert pl.read_csv("d.csv").height == pl.read_csv("scores.csv")["score"].n_unique()
    assert pl.read_csv("e.csv").height == 4


def test_the_report_has_the_command_without_this_machines_paths(run, files):
    run(f"curve {files}/scores.csv --positive accept --report={files}/r.html --chart c.svg")
    page = unescape((files / "r.html").read_text("utf-8"))
    assert "crywolf curve scores.csv --positive accept --report=r.html --chart c.svg" in page
    assert files.name not in page
    assert (files / "c.svg").read_text("utf-8").startswith("<svg")


def test_parity_on_real_ratings(run, data, files):
    folder = data / "crowd" / "cebab_complaint"
    done = run(
        f"parity {folder}/items.parquet {folder}/ratings.parquet --positive 1 --report r.html"
    )
    assert "used 75,450 of 75,450 rows" in done.err
    assert 100_000 < (files / "r.html").stat().st_size < 3_000_000
