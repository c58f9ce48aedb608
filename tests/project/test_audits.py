"""Audits in a project, and which labels each analysis may rest on."""

import re

import polars as pl
import pytest

import crywolf as cw
from crywolf.store import jobs
from tests.project.scenes import fill, item_of, population, queued, work


def test_an_audit_runs_to_its_verdict_on_the_test_side(project, location):
    truth = fill(project, 1500, history=True)
    tested = set(project.split(test=0.6).test)
    name = project.audit(precision=0.8, budget=200, likely={"sevens": re.compile("7 is")})
    assert project.check().verdict == "undecided"
    seen = work(project, "ann", truth.get)
    assert len(seen) == len(set(seen)) <= 200
    assert set(seen) <= tested
    decision = project.threshold(precision=0.8)
    assert (decision.verdict, decision.labels) == ("met", len(seen))
    with cw.Project.open(location) as again:
        assert again.results(name)[0].threshold == decision.threshold
        assert again.status().jobs[0].state == "finished"
        assert "crywolf report" in again.status().next_step
    assert project.check(threshold=decision.threshold, precision=0.7).verdict == "met"
    assert project.curve(at=0.5).at(0.5).threshold == 0.5
    for analysis, question in [
        (project.threshold, {"precision": 0.9}),
        (project.threshold, {"precision": 0.8, "confidence": 0.99}),
        (project.check, {"threshold": decision.threshold, "precision": 0.85}),
        (project.check, {"threshold": decision.threshold, "precision": 0.8, "recall": 0.1}),
        (project.check, {"threshold": decision.threshold - 0.01, "precision": 0.8}),
    ]:
        with pytest.raises(cw.CrywolfError, match="crywolf audit --"):
            analysis(**question)


def test_another_models_scores_steer_an_audit_that_says_what_is_missed(project, location):
    truth = fill(project, 600)
    judged = population(600).select("item", score=(pl.col("truth") == "spam") + pl.col("score"))
    project.add_scores(judged[:500], model="Judge")
    name = project.audit(model="model", threshold=0.8, budget=80, likely="judge")
    work(project, "ann", truth.get)
    with cw.Project.open(location) as again:
        found = again.results(name)[0]
        assert again.status().jobs[0].answer["modelled"]["recall"]["value"]
    assert [each.name for each in found.slices][-1] == "judge (its top 16%)"
    assert found.slices[-1].prevalence.value > 0.9
    missed = population(600).filter(pl.col("score") < 0.8, truth="spam").height
    assert found.missed.low <= missed <= found.missed.high


def test_history_and_gold_are_no_sample_until_the_user_vouches(project):
    fill(project)
    labels = population().select("item", label="truth")
    project.add_ratings(labels)
    project.add_gold(labels)
    for analysis in (lambda: project.threshold(precision=0.8), project.curve, project.parity):
        with pytest.raises(cw.CrywolfError, match="random sample"):
            analysis()
    assert project.add_ratings(labels, random_sample=True).changed == 600
    assert project.status().ratings == 600
    table = population().select("item", "score", label="truth")
    direct = cw.threshold(table, precision=0.8, positive="spam")
    assert project.threshold(precision=0.8).threshold == direct.threshold
    tested = project.split().test
    assert project.check(threshold=0.5, precision=0.8).labels == len(tested)


def test_a_sample_keeps_its_weights_and_its_ties(project):
    project.add_scores({"a": 0.9, "b": 0.8, "c": 0.7})
    rows = {"item": list("abbc"), "rater": list("xxyx"), "label": ["spam", "spam", "ok", "ok"]}
    project.add_ratings({**rows, "sample_weight": [1, 2, 2, 5]}, random_sample=True)
    assert project.curve().precision.tolist() == pytest.approx([1, 2 / 3, 2 / 8])
    project.add_items({"item": ["d"], "text": ["unscored"]})
    project.add_ratings({"d": "spam"}, random_sample=True)
    with pytest.raises(cw.CrywolfError, match="no score for 1 item"):
        project.curve()


def test_past_decisions_are_free_labels_only_on_request(project):
    truth = fill(project, history=True)
    project.audit(threshold=0.5, budget=10, reuse="all")
    asked = work(project, "ann", truth.get)
    found = project.results()[0]
    assert len(asked) <= 10 < found.reused
    assert any("Past decisions count as labels" in note for note in found.notes)


def test_blind_labels_are_reused_and_history_is_not(project):
    truth = fill(project, history=True)
    project.audit(threshold=0.5, budget=40)
    first = work(project, "ann", truth.get)
    assert len(first) == 40
    project.audit(threshold=0.5, budget=60)
    assert not set(first) & set(work(project, "bob", truth.get))
    assert project.results()[0].reused > 20
    project.audit(threshold=0.5, budget=40, reuse=False)
    assert len(work(project, "cy", truth.get)) == 40


def test_stop_resume_and_more_budget(project):
    truth = fill(project)
    project.audit(threshold=0.5, budget=30, name="Mine")
    (card,) = project.claim("ann")
    project.stop("mine")
    assert (project.refill(), project.claim("bob")) == (0, [])
    project.answer("ann", card.task, "ok")
    assert project.status().jobs[0].state == "stopped"
    project.resume()
    assert len(work(project, "bob", truth.get)) == 29
    project.resume(add_budget=15)
    assert len(work(project, "bob", truth.get)) == 15
    assert project.advice(price=2).go_on is False
    with pytest.raises(cw.CrywolfError, match="taken"):
        project.audit(threshold=0.5, name="MINE")


def test_a_refill_that_loses_the_race_queues_nothing_twice(project, location, monkeypatch):
    fill(project)
    project.audit(threshold=0.5)
    project.claim("ann", 20)
    shortfall = []
    with cw.Project.open(location) as rival:
        project.status()
        project.claim("bob", 100)
        source = project._runner._loaded[1].work
        ask = source.more
        monkeypatch.setattr(source, "more", lambda n: (shortfall.append(rival.refill()), ask(n))[1])
        assert project.refill() == 0
    with project._database.reading() as connection:
        items = [task.item for task in jobs.tasks_of(connection, 1)]
    assert shortfall[0] > 0
    assert len(items) == len(set(items)) == project.results()[0].pending


def test_an_adjudicator_settles_what_two_raters_do_not(project):
    queued(project, 6, overlap=2)
    work(project, "ann", lambda item: "spam")
    assert project.results()[0].pending == 6
    work(project, "bob", lambda item: "ok" if item < "i0002" else "spam")
    assert project.results()[0].skipped == 2
    assert project.adjudicate("dee") == 2
    assert (project.results()[0].pending, project.claim("cy")) == (2, [])
    assert sorted(work(project, "dee", lambda item: "ok")) == ["i0000", "i0001"]
    assert project.results()[0].precision.value == pytest.approx(4 / 6)
    assert project.refill() == 0


def test_two_models_are_compared(project, location):
    truth = fill(project)
    project.add_scores(population().select("item", score=pl.col("score").reverse()), model="old")
    project.audit(model="model", against="old", threshold=0.5)
    work(project, "ann", truth.get)
    with cw.Project.open(location) as again:
        assert again.results()[0].better == "model"
        assert not again.status().notes
    with pytest.raises(cw.CrywolfError, match="no use for --precision"):
        project.audit(model="model", against="old", threshold=0.5, precision=0.9)


def test_raters_correct_spans_and_links(project, location):
    table = population(40)
    project.add_items(table.select("item", "text"))
    project.add_scores(table.head(30).select("item", start=0, end=5, link="item", score=0.123))
    project.invite("ann")
    project.audit(budget=40, likely={"ones": re.compile("1 is")})
    while cards := project.claim("ann", 20) or (project.refill() and project.claim("ann", 20)):
        assert "0.123" not in repr(cards)
        for card in cards:
            with pytest.raises(cw.CrywolfError):
                project.answer("ann", card.task, spans=[{"start": 3, "end": 99}])
            project.answer("ann", card.task, spans=[] if item_of(card) < "i0015" else card.spans)
    assert project.recent("ann")[0].spans is not None
    with cw.Project.open(location) as again:
        (found,) = again.results()
        assert not again.status().notes
    assert found.labels == 40
    assert found.link_exact.precision.value == pytest.approx(0.5)
    project.audit(budget=40)
    assert project.results()[0].reused == 40


def test_a_split_grows_without_moving_and_guards_its_groups(project):
    project.add_items({"item": range(200), "author": [n // 4 for n in range(200)]})
    first = project.split(group="author", test=0.5)
    project.add_items({"item": range(200, 300), "author": range(100)})
    second = project.split()
    assert set(first.test) < set(second.test)
    assert second.items.select("group", "side").n_unique() == 100
    with pytest.raises(cw.CrywolfError, match="already split"):
        project.split(test=0.2)
    project.add_scores({"item": range(300), "score": range(300), "group": ["one"] * 300})
    with pytest.raises(cw.CrywolfError, match="both sides"):
        project.audit(threshold=100)


def test_texts_are_masked_for_the_model(project):
    project.add_items({"item": ["a"], "text": ["see amazon.com now"], "shop": [1]})
    assert project.masked({"shop": re.compile("amazon")}).items.rows() == [("a", "see now")]


def test_two_span_models_are_audited_and_compared(project):
    table = population(200)
    project.add_items(table.select("item", "text"))
    for model, end in (("new", 5), ("old", 4)):
        project.add_scores(table.select("item", start=0, end=end), model=model)
    assert project.next_step().endswith("crywolf audit --model new")
    project.invite("ann")
    project.audit(model="new", precision=0.8)
    while cards := project.claim("ann", 20) or (project.refill() and project.claim("ann", 20)):
        for card in cards:
            project.answer("ann", card.task, spans=card.spans)
    decision = project.check(model="new")
    assert decision.sentences()[0].startswith("Goal met: new gives")
    assert isinstance(decision, cw.Decision)
    assert decision.precision == decision.span_exact.precision
    with pytest.raises(cw.CrywolfError, match="no policy"):
        decision.policy()
    assert project.next_step().endswith("crywolf audit --model new --against old")
    project.audit(model="old", against="new")
    (found,) = project.results()
    assert (found.better, found.reused) == ("new", found.labels)
    project.add_scores(table.select("item", score=1), model="whole")
    for other in ("whole", "old"):
        with pytest.raises(cw.CrywolfError, match="cannot be compared"):
            project.audit(model="old", against=other)


def test_the_prices_in_the_settings_reach_an_audit(project):
    truth = fill(project, 600)
    project.configure(costs=cw.Costs(volume=1000, review_cost=2, review_minutes=6))
    project.invite("ann")
    project.audit(precision=0.6, budget=150)
    assert project.advice().cost_of_rest == 2 * project.advice().labels_left
    work(project, "ann", truth.get)
    found = project.threshold()
    assert found.savings.at["promised"].money.value == pytest.approx(2000 * found.share.value)
    assert "hours" in project.status().jobs[0].saving


def test_the_same_job_twice_carries_on_with_the_first(project, tmp_path):
    fill(project, 200, history=True)
    table = population(200)
    project.add_scores(table.select("item", score=pl.col("score") ** 2), model="old")
    for model, end in (("new spans", 5), ("old spans", 4)):
        project.add_scores(table.select("item", start=0, end=end), model=model)
    table.select("item", "text", "score").write_parquet(pool := tmp_path / "pool.parquet")
    for start in (
        lambda **more: project.audit(model="model", precision=0.8, **more),
        lambda **more: project.audit(model="model", against="old", threshold=0.5, **more),
        lambda **more: project.audit(model="new spans", **more),
        lambda **more: project.audit(model="new spans", against="old spans", **more),
        lambda **more: project.audit(pool, threshold=0.5, **more),
        lambda **more: project.search(keywords="message", reuse=False, **more),
        lambda **more: project.study(5, model="model", **more),
    ):
        name = start()
        waiting = project.status().jobs[-1].waiting
        assert (start(), project.status().jobs[-1].waiting) == (name, waiting)
        assert start(seed=7) != name
    assert len(project.jobs()) == 14
    assert "asked before, by 'audit-1'" in project.results("audit-2")[0].notes[0]
    project.stop("audit-1")
    assert project.audit(model="model", precision=0.8) == "audit-1"
    assert project.status().jobs[0].state == "running"
    table.select("item", "text", score=pl.col("score") / 2).write_parquet(pool)
    assert project.audit(pool, threshold=0.5) == "audit-5"


@pytest.mark.parametrize("change", ["classes", "threads", "training"])
def test_an_audit_is_out_of_date_once_its_premises_change(tmp_path, change):
    with cw.Project.create(
        tmp_path / "p", classes=["spam", "ad", "ok"], positive=["spam", "ad"]
    ) as project:
        truth = fill(project)
        project.audit(threshold=0.5, precision=0.8)
        work(project, "ann", lambda item: truth[item].replace("spam", "ad"))
        project.add_items({"item": ["late"], "text": ["changes nothing"]})
        assert project.check().verdict == "met"
        items, row = population().select("item"), pl.int_range(pl.len())
        if change == "classes":
            project.configure(positive="spam")
        else:
            project.add_items(
                items.with_columns(**{"thread" if change == "threads" else "is_train": row % 2})
            )
        with pytest.raises(cw.CrywolfError, match="no random sample"):
            project.check()
        assert "Out of date: Goal met" in " ".join(project.status().sentences())


def test_an_audit_alone_gives_a_curve_near_the_truth(project):
    truth, table = fill(project, 3000), population(3000)
    project.audit(precision=0.8, recall=0.5, budget=300)
    work(project, "ann", truth.get)
    curve, whole = project.curve(at=0.5), cw.curve(table["truth"], table["score"], positive="spam")
    assert isinstance(curve, type(whole))
    assert "At the threshold 0.5" in curve.notes[-2]
    for threshold in (0.2, 0.5, 0.8):
        found, real = curve.at(threshold), whole.at(threshold)
        assert found.precision.low < real.precision.value <= found.precision.high
        assert found.recall.low < real.recall.value <= found.recall.high


@pytest.mark.parametrize("analysis", ["threshold", "curve", "band", "rank", "parity"])
def test_a_misspelt_option_is_named(project, analysis):
    with pytest.raises(cw.CrywolfError, match=r"'confidance'.*'confidence'"):
        getattr(project, analysis)(confidance=0.9)


def test_a_stopped_audit_with_budget_left_is_told_to_resume(project):
    truth = fill(project)
    project.audit(threshold=0.5, precision=0.8)
    for card in project.claim("ann", 5):
        project.answer("ann", card.task, truth[item_of(card)])
    project.stop()
    assert project.status().next_step.endswith("crywolf resume audit-1")


def test_an_outside_audit_is_out_of_date_once_its_items_are_trained_on(project, tmp_path):
    table = population(300)
    table.select("item", "text", "score").write_parquet(pool := tmp_path / "pool.parquet")
    project.invite("ann")
    project.audit(pool, threshold=0.5, precision=0.7)
    work(project, "ann", dict(table.select("item", "truth").rows()).get)
    assert project.check().verdict == "met"
    project.add_items(table.select("item", split=pl.lit("train")))
    assert "training side" in project.status().notes[0]
    with pytest.raises(cw.CrywolfError):
        project.check()


@pytest.mark.parametrize(
    "stray", [{"by": "f1"}, {"against_threshold": 0}, {"columns": {"score": "p"}}, {"budgit": 9}]
)
def test_an_option_that_would_do_nothing_is_refused(project, stray):
    fill(project)
    with pytest.raises(cw.CrywolfError, match="no use for"):
        project.audit(threshold=0.5, **stray)
