"""The text, tables, chart and slider of every kind of report agree, on awkward inputs."""

import inspect
import pkgutil
import re
from datetime import date
from importlib import import_module

import pytest

import crywolf as cw
from crywolf.results import Result
from crywolf.results.words import percent, score_text, without_options
from tests.report.cases import CASES, alike

_READ = """() => {
  const all = (query, within = document) => [...within.querySelectorAll(query)];
  const text = (query) => all(query).map((each) => each.textContent.trim());
  const first = (cell) => cell.firstChild?.textContent ?? "";
  const own = (query) => all(query).filter((each) => !each.closest("details"));
  const seen = own("figure svg text").filter((each) => each.getBoundingClientRect().width);
  return {
    lead: text(".lead")[0], basis: text(".basis")[0], step: text(".step").join(" "),
    rest: text(".answer .rest p"), notes: text(".notice"), method: text(".provenance .columns p"),
    rows: own(".table tbody tr").map((row) => all("th, td", row).map(first)),
    marks: own("figure .wide title").map((each) => each.textContent),
    axes: own("figure .role-axis-label").map((axis) => all("text", axis).map((t) => t.textContent)),
    slider: Object.fromEntries(own("[data-show]").map((e) => [e.dataset.show, e.textContent])),
    jumps: own(".slider script").flatMap((script) => {
      const data = JSON.parse(script.textContent);
      return data.marks.map((mark) => data.thresholds[mark.place]);
    }),
    everything: own("article").map((each) => each.innerText).join(" "),
    width: document.documentElement.scrollWidth,
    offScreen: seen.filter((each) => {
      const { left, right } = each.getBoundingClientRect();
      return left < 0 || right > innerWidth;
    }).map((each) => each.textContent),
  };
}"""
_RANGE = re.compile(r"(-?[\d,.]+)%? \((-?[\d,.]+)%? to (-?[\d,.]+)%?\)")
_THRESHOLD = re.compile(r"(?:threshold (?:at |of |is )?|scores of )(-?\d+(?:\.\d+)?)(?!\d|%)")
# These describe or forecast, and leave nothing to decide beyond their answer.
_NO_STEP = {
    *("advice", "audit_running_with_a_skip", "audit_savings", "blind_study", "consensus"),
    *("curve_at_half", "description", "history_size", "imported", "masked", "new_classes", "panel"),
    *("prevalence_of_systems", "replay", "routed", "savings", "second_look", "split", "status"),
    *("extraction", "savings_of_rules", "study_size", "team"),
}


@pytest.fixture(scope="module")
def read(browser, tmp_path_factory):
    """What a phone shows of a case's report."""
    folder, page, pages = tmp_path_factory.mktemp("reports"), browser.new_page(), {}
    page.set_viewport_size({"width": 360, "height": 700})
    page.on("pageerror", lambda error: pytest.fail(str(error)))

    def shown(name):
        if name not in pages:
            cw.write_report(CASES[name](), path := folder / f"{name}.html")
            page.goto(path.as_uri())
            pages[name] = page.evaluate(_READ)
        return pages[name]

    return shown


def kinds(base=Result):
    for kind in base.__subclasses__():
        yield from [kind] * (
            kind.__module__.startswith("crywolf.") and not inspect.isabstract(kind)
        )
        yield from kinds(kind)


def test_every_kind_of_result_has_a_case():
    for module in pkgutil.walk_packages(cw.__path__, "crywolf."):
        if not re.search("automl|__main__|spark", module.name):
            import_module(module.name)
    covered = {type(make()) for make in CASES.values()}
    bases = {"Point", "Compared"}  # Users get only their subclasses.
    assert {kind.__name__ for kind in set(kinds()) - covered} <= bases


@pytest.mark.parametrize("name", CASES)
def test_a_report_opens_with_its_answer_its_basis_and_what_to_do(read, name):
    page, result = read(name), CASES[name]()
    assert page["lead"] == without_options(result.sentences()[0])
    assert f"{date.today():%B %Y}" in page["basis"]
    if isinstance(labels := getattr(result, "labels", None), int):
        assert f"rests on {labels:,} label" in page["basis"]
    assert bool(page["step"]) == (name not in _NO_STEP)


@pytest.mark.parametrize("name", CASES)
def test_its_sentences_name_no_option_and_repeat_no_table(read, name):
    page = read(name)
    said = " ".join([page["lead"], page["step"], *page["rest"], *page["notes"], *page["method"]])
    assert not re.findall(r"--[a-z-]+|in Python|\bcw\.\w+|`|crywolf [a-z]+ ?[:.]|\w+=", said)
    cut_short = r"(?:^|\. )(?:Or|Then|Next|Use)(?: [a-z]+)?\.|\D (?:with|run|use|see)\."
    assert not re.findall(cut_short, said)
    cells = {cell for row in page["rows"] for cell in row}
    figures = {found[0] for each in page["rest"] for found in _RANGE.finditer(each)}
    assert {each for each in figures & cells if not each.startswith("0.")} == set()


@pytest.mark.parametrize("name", CASES)
def test_its_numbers_are_short_and_its_names_distinct(read, name):
    page = read(name)
    assert not re.findall(r"\.0*[1-9]\d{6,}|\de-\d|\bnan\b|\bNone\b|NaN", page["everything"])
    for found in _RANGE.finditer(" ".join([page["everything"], *page["marks"]])):
        value, low, high = (float(each.replace(",", "")) for each in found.groups())
        assert low <= value <= high
    assert "…" not in " ".join([page["lead"], *page["rest"]])
    for labels in page["axes"]:
        assert len(set(filter(None, labels))) == len([*filter(None, labels)])
    assert (page["width"], page["offScreen"]) == (360, [])


@pytest.mark.parametrize("name", CASES)
def test_its_chart_and_slider_give_the_figures_of_its_text_and_tables(read, name):
    page, result = read(name), CASES[name]()
    table = {row[0]: row[1:] for row in page["rows"][::-1]}
    cells = {cell for row in page["rows"] for cell in row}
    dots = [mark.rpartition(": ")[::2] for mark in page["marks"]]
    for label in {label for label, figure in dots if label in table and _RANGE.fullmatch(figure)}:
        drawn = {figure for own, figure in dots if own == label}
        if hasattr(result, "tested"):  # A check draws the range that it tested.
            assert drawn == {result.tested[label.lower()].as_percent()}
        else:
            assert {*drawn, *(f"{each.split()[0]} where closest" for each in drawn)} & cells
    if not (slider := page["slider"]):
        return
    named = _THRESHOLD.findall(" ".join([page["lead"], page["step"], *page["rest"]]))
    assert set(named) <= set(page["jumps"])
    assert named[:1] in ([], [slider["threshold"]])
    drawn = f"at {slider['threshold']}: precision {slider['precision']}, recall {slider['recall']}"
    if any("precision" in mark for mark in page["marks"]):
        assert any(mark.endswith(drawn) for mark in page["marks"])
    if "Precision" in table and slider["threshold"] == score_text(
        result.threshold or result.closest
    ):
        assert table["Precision"][0].startswith(slider["precision"])
        assert table["Recall"][0].startswith(slider["recall"])
    if "Safe" in table:
        assert any(cell.startswith(slider["pipelineRate"]) for cell in table["Safe"])
        assert any(cell.startswith(slider["todayRate"]) for cell in table["Today"])
        assert slider["precision"] == percent(result.safe.precision.value)
        assert slider["recall"] == percent(result.safe.recall.value)
        assert slider["pipelineMissRate"] == percent(
            1 - result.safe.pipeline_negative_precision.value
        )


def test_a_jobs_report_says_which_job_and_whether_it_is_finished(read):
    assert re.search(r"8 labels .* Weekly is running", read("audit_in_a_project")["basis"])
    assert "The audit is not finished" in read("audit_running_with_a_skip")["basis"]
    assert "The audit is finished" in read("audit_met")["basis"]
    assert "The history study is finished" in read("study_of_both_ends")["basis"]


def test_with_a_skip_an_audits_figures_and_its_chart_agree():
    found = CASES["audit_running_with_a_skip"]()
    least, most = found.precision_range
    assert found.precision.low <= least <= found.precision.value <= most <= found.precision.high
    ends, rates = [0, *found.profile.ranks], found.profile.rates
    positives = [(b - a) * rate for a, b, rate in zip(ends, ends[1:], rates, strict=False)]
    caught = sum(positives[: ends.index(found.profile.alarms)])
    assert percent(caught / sum(positives)) == percent(found.recall.value)


@pytest.mark.parametrize("name", ["check_barely_met", "watch_barely_met"])
def test_the_range_drawn_beside_met_is_the_one_tested(read, name):
    page = read(name)
    assert page["lead"].startswith("Goal met")
    assert float(_RANGE.search(page["marks"][-1])[2]) >= 79.5


def test_a_slices_verdict_can_be_read_off_its_range(read):
    for name, floor in (("slices", 80), ("threshold_weighted_by_slice", 75)):
        rows = [row for row in read(name)["rows"] if row[0] in alike("rule", 4)]
        assert {row[-1] for row in rows} == {"met", "not met", "undecided"}
        for row in rows:
            _, low, high = map(float, _RANGE.fullmatch(row[2]).groups())
            assert (low >= floor, high < floor) == (row[-1] == "met", row[-1] == "not met")


@pytest.mark.parametrize("name", ["parity", "study_of_both_ends"])
def test_per_thousand_means_items_wherever_raters_are_measured(read, name):
    assert set(re.findall(r"(?:per|every) 1,000 (\w+)", read(name)["everything"])) == {"items"}


def test_a_rate_of_one_in_a_thousand_has_enough_digits(read):
    assert "0.15% (0.035% to 0.45%)" in read("prevalence_of_one_in_a_thousand")["everything"]


def test_hours_alone_are_on_the_slider(read):
    slider = read("curve_of_rare_tiny_scores")["slider"]
    assert "moneySaved" not in slider
    assert float(slider["hoursSaved"]) == pytest.approx(50_000 * 2 / 60 * 0.0013, rel=0.1)


def test_a_guess_that_the_text_declines_is_not_drawn(read):
    page = read("hidden_with_poor_features")
    assert "too poorly for a guess" in page["everything"]
    assert "if found at random" not in page["everything"]


def test_confusions_of_alike_classes_keep_their_own_bars(read):
    bars = [row for row in read("suspects")["rows"] if row[0] in alike("class", 4)]
    assert max(
        len([*filter(lambda label: "→" in label, axis)]) for axis in read("suspects")["axes"]
    ) == len(bars)
