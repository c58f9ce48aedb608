import json

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.metrics.rules import Rules
from tests.metrics.rule_tables import FORMS, RULES, long, wide

TABLE = wide()
FIGURES = ("verdict", "threshold", "precision", "recall", "share", "labels", "labels_needed")


def alone(table, rule, find=cw.threshold, **options):
    columns = {"score": f"score_{rule}", "label": f"label_{rule}", **options.pop("columns", {})}
    return find(table, columns=columns, **options)


def figures(decision):
    return [getattr(decision, name) for name in FIGURES]


def fired(table, found):
    acts = (pl.col(f"score_{r}") >= each.threshold for r, each in found.decisions.items())
    return table.select(pl.any_horizontal(acts)).to_series()


@pytest.mark.parametrize("form", FORMS)
def test_each_rule_gets_the_answer_that_it_gets_alone(form):
    found = cw.rules(FORMS[form](TABLE), precision={"*": 0.9, "Hate": 0.95}, recall={"spam": 0.5})
    goals = {"hate": {"precision": 0.95}, "spam": {"precision": 0.9, "recall": 0.5}}
    assert found.verdict == "met"
    for rule in RULES:
        own = alone(TABLE, rule, **goals.get(rule, {"precision": 0.9}))
        assert figures(found.decisions[rule]) == figures(own)


def _blanked(rng):
    holes = (pl.when(pl.Series(rng.random(len(TABLE)) > 0.3)).then(f"label_{r}") for r in RULES)
    return TABLE.with_columns(holes)


def _pool(rng):
    """A queue took the highest scores for hate, and a fifth of the other items were drawn."""
    drawn = pl.when(pl.Series(rng.random(3000) < 0.2)).then(pl.lit("random"))
    source = pl.when(pl.col("score_hate") > 0.8).then(pl.lit("queue")).otherwise(drawn)
    table = TABLE.with_columns(source=source, band=pl.col("score_hate") > 0.8)
    return table.with_columns(pl.when(pl.col("source").is_not_null()).then(pl.col("^label_.*$")))


DESIGNS = {
    "a queue": (_pool, {"random_rows": "source=random"}),
    "marks in an array": (
        _pool,
        {"random_rows": _pool(np.random.default_rng(0))["source"] == "random"},
    ),
    "strata": (_pool, {"columns": {"stratum": "band"}}),
    "weights": (lambda rng: TABLE.with_columns(w=rng.uniform(1, 2, 3000)), {"sample_weight": "w"}),
    "groups": (lambda rng: TABLE.with_columns(by=rng.integers(900, size=3000)), {"groups": "by"}),
    "an array": (lambda rng: TABLE, {"groups": np.arange(3000) // 2}),
    "random blanks": (_blanked, {"random_sample": True}),
    "unknown blanks": (_blanked, {"blank": "unknown"}),
    "negated": (lambda rng: TABLE.with_columns(-pl.col("^score.*$")), {"lower_is_positive": True}),
    "training rows": (
        lambda rng: TABLE.with_columns(split=rng.choice(["train", "test"], 3000)),
        {},
    ),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_so_it_does_with_every_reading_option(name):
    make, options = DESIGNS[name]
    table = make(np.random.default_rng(0))
    found = cw.rules(table, precision=0.6, **options)
    for rule in RULES:
        assert figures(found.decisions[rule]) == figures(
            alone(table, rule, precision=0.6, **options)
        )
    assert 0.2 < found.share.value < 0.7


@pytest.mark.parametrize("form", FORMS)
def test_a_queue_serves_slices_and_a_policys_check_in_any_form(form):
    table, drawn = _pool(np.random.default_rng(0)), {"random_rows": "source=random"}
    pool = FORMS[form](table)
    if form == "listed":
        pool = pool.with_columns(pl.when(pl.col("source").is_not_null()).then("labels"))
    found = cw.rules(pool, precision=0.7, each="language", **drawn)
    own = alone(table.filter(language="fr"), "spam", precision=0.7, **drawn)
    assert figures(found.decisions["spam"]["fr"]) == figures(own)
    assert found.share.value == found.policy().apply(pool).routes["act"] / 3000
    checked = cw.check(pool, policy=found.policy(), **drawn).checks["spam / fr"]
    assert checked.precision.value == own.precision.value


def test_each_rule_may_have_a_design_of_its_own():
    table = _pool(np.random.default_rng(0))
    table = table.select(pl.exclude("source"), **{f"how_{rule}": "source" for rule in RULES})
    found = cw.rules(table, precision=0.7, random_rows="how_{rule}=random")
    own = alone(table, "spam", precision=0.7, random_rows="how_spam=random")
    assert figures(found.decisions["spam"]) == figures(own)
    assert found.share.value is None


@pytest.mark.parametrize("form", FORMS)
def test_any_rule_fired_counts_each_item_once(form):
    found = cw.rules(FORMS[form](TABLE), precision=0.85)
    acts, broken = fired(TABLE, found), TABLE.select("^label_.*$").max_horizontal()
    assert found.share.value == found.work_saved.value == acts.mean()
    assert found.share.value < 0.8 * found.rules["share"].sum()
    assert found.precision.value == broken.filter(acts).mean()


def test_unknown_labels_never_flatter_any_rule_fired():
    table = _blanked(np.random.default_rng(0))
    found = cw.rules(table, precision=0.85, random_sample=True)
    truth = TABLE.select("^label_.*$").max_horizontal().filter(fired(TABLE, found)).mean()
    assert found.precision.low < found.precision.value < truth < found.precision.high
    assert "Rows left out with no label: " in found.notes[0]


def test_rules_with_samples_of_their_own_say_nothing_together():
    table = long(TABLE).with_columns(item=pl.int_range(pl.len()))
    found = cw.rules(table, precision=0.85)
    assert found.verdict == "met"
    assert found.share.reason == "the rules were not measured on the same items"


def test_together_shares_the_risk():
    each, both = (cw.rules(TABLE, precision=0.9, together=way) for way in (False, True))
    assert (each.confidence_together, both.confidence_together) == (0.85, 0.95)
    assert "all of them together with at least 85%" in " ".join(each.sentences())
    own = alone(TABLE, "hate", precision=0.9, confidence=1 - 0.05 / 3)
    assert both.decisions["hate"].threshold == own.threshold
    assert both.share.value < each.share.value


@pytest.mark.parametrize("form", FORMS)
def test_each_slice_has_its_own_threshold_and_thin_ones_go_to_people(form):
    found = cw.rules(FORMS[form](TABLE), precision=0.9, each="Language")
    own = found.decisions["hate"]
    french = alone(TABLE.filter(language="fr"), "hate", precision=0.9)
    assert own["en"].threshold < own["fr"].threshold == french.threshold
    assert (own["cy"].verdict, own["cy"].threshold, found.verdict) == (
        "undecided",
        None,
        "undecided",
    )
    new = {"item": list("abcdef"), "language": ["en", "FR ", "cy", "de", None, "en"]}
    new |= {"score_hate": [0.999] * 5 + [None], "score_self_harm": [0] * 6, "score_spam": [0] * 6}
    routed = found.policy().apply(new)
    assert routed.items["route"].to_list() == ["act", "act", *["review"] * 4]
    assert routed.items["to_review"][-1] == "hate"
    assert "'de'" in routed.notes[0]


def test_a_slice_that_cannot_be_read_alone_goes_to_people():
    table = TABLE.select("language", score="score_hate", label="label_hate").with_columns(
        label=pl.when((pl.col("label") == 1) & (pl.col("language") != "cy"))
        .then(pl.lit("bad"))
        .otherwise(pl.lit("ok"))
    )
    found = cw.rules(table, precision=0.9, each="language", positive="bad")
    assert found.rules.filter(verdict="met")["slice"].sort().to_list() == ["en", "fr"]
    assert found.decisions["score"]["cy"].labels == 0
    with pytest.raises(cw.CrywolfError, match="'vile' is not among the labels"):
        cw.rules(table, precision=0.9, each="language", positive="vile")


def test_a_bad_cell_in_a_thin_slice_is_still_an_error():
    table = TABLE[11:].with_columns(pl.when(pl.col("language") != "cy").then("score_spam"))
    with pytest.raises(cw.CrywolfError, match=r"For 'spam / cy': .* has no score"):
        cw.rules(table, precision=0.9, each="language")


def test_bands_reject_an_item_only_if_every_rule_does():
    found = cw.rules(TABLE, precision=0.95, recall=0.98, band=True)
    own = alone(TABLE, "spam", cw.band, precision=0.95, recall=0.98)
    assert (found.decisions["spam"].upper, found.decisions["spam"].lower) == (own.upper, own.lower)
    routes = found.policy().apply(TABLE).items["route"]
    low = (pl.col(f"score_{rule}") < band.lower for rule, band in found.decisions.items())
    assert (routes == "reject").equals(TABLE.select(pl.all_horizontal(low)).to_series())
    assert found.work_saved.value == (routes != "review").mean() > found.share.value


def test_a_rule_with_no_threshold_sends_the_rest_to_people():
    table = TABLE.with_columns(pl.col("score_spam").shuffle(0))
    found = cw.rules(table, precision=0.9)
    assert (found.verdict, found.named("not_met")) == ("not_met", ["spam"])
    items = found.policy().apply(table).items
    assert set(items.filter(route="review")["to_review"]) == {"spam"}
    assert set(items["route"]) == {"act", "review"}
    with pytest.raises(cw.CrywolfError, match="there is no policy"):
        cw.rules(table, precision={"spam": 0.9}).policy()


@pytest.mark.parametrize("made_from", FORMS)
@pytest.mark.parametrize("form", FORMS)
def test_a_saved_policy_says_which_rules_fired_in_any_form(made_from, form, tmp_path):
    found = cw.rules(FORMS[made_from](TABLE), precision=0.9)
    found.policy().save(tmp_path / "policy.json")
    policy, new = cw.Policy.load(tmp_path / "policy.json"), wide(300, seed=1)
    assert policy == found.policy()
    routed = policy.apply(FORMS[form](new).drop("^label.*$"))
    names = [pl.when(pl.col(f"score_{r}") >= policy.parts[r].act_at).then(pl.lit(r)) for r in RULES]
    expected = new.select("item", fired=pl.concat_str(names, separator=",", ignore_nulls=True))
    assert routed.items.select("item", pl.col("fired").fill_null("")).equals(expected)
    assert routed.fired["hate"] == expected["fired"].str.contains("hate").sum()


def test_one_item_may_be_a_mapping():
    scores = {"score_hate": 0.99, "score_self_harm": 0, "score_spam": 0.99}
    assert cw.rules(TABLE, precision=0.9).policy().apply(scores).items["fired"][0] == "hate,spam"


def test_rules_whose_names_differ_only_in_symbols_stay_apart():
    table = long(TABLE).with_columns(pl.col("rule").replace({"hate": "c", "spam": "c++"}))
    policy = cw.Policy.load(cw.rules(table, precision=0.9).policy().to_dict())
    own = cw.rules(TABLE, precision=0.9).policy().apply(TABLE).fired
    assert [policy.apply(table).fired[name] for name in ("c", "c++")] == [own["hate"], own["spam"]]
    with pytest.raises(cw.CrywolfError, match="has no rule 'c"):
        policy.apply(table.filter(pl.col("rule") != "c++"))


def test_a_column_called_group_may_hold_the_slices():
    found = cw.rules(TABLE.rename({"language": "group"}), precision=0.9, each="group")
    assert found.rules.equals(cw.rules(TABLE, precision=0.9, each="language").rules)


def test_a_rule_of_a_policy_is_a_policy():
    policy = cw.rules(TABLE, precision=0.9).policy()
    own = policy.parts["spam"]
    assert own.columns == {"score": "score_spam"}
    assert own.data_sha256 == policy.data_sha256 != ()
    assert own.apply(TABLE).routes["act"] == policy.apply(TABLE).fired["spam"]


def test_a_rule_whose_scores_are_all_missing_goes_to_people_and_one_with_no_column_is_refused():
    policy = cw.rules(TABLE, precision=0.9).policy()
    routed = policy.apply(TABLE.with_columns(score_spam=None))
    assert routed.routes.keys() == {"act", "review"}
    with pytest.raises(cw.CrywolfError, match="has no rule 'spam'"):
        policy.apply(TABLE.drop("score_spam"))


def test_float32_ties_are_acted_on_when_read_from_text(tmp_path):
    narrow = TABLE.with_columns(pl.col("^score.*$").cast(pl.Float32))
    policy = cw.rules(narrow, precision=0.9, each="language").policy()
    narrow.write_csv(tmp_path / "scores.csv")
    assert policy.apply(tmp_path / "scores.csv").items.equals(policy.apply(narrow).items)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda p: p.update(act_at=0.5), "its own thresholds would be ignored"),
        (lambda p: p["parts"]["hate"].pop("parts"), "'each'"),
        (
            lambda p: p["parts"]["hate"].pop("each"),
            "part 'hate', has 'parts', which would be ignored",
        ),
        (
            lambda p: p["parts"]["hate"]["parts"]["en"].update(act_at="x"),
            "'en', must have 'act_at'",
        ),
        (lambda p: p["parts"].update(Hate=p["parts"]["hate"]), "differ only in spelling"),
        (lambda p: p["parts"].update(spam=3), "must be an object"),
    ],
)
def test_an_edited_part_is_checked(edit, message):
    saved = cw.rules(TABLE[:900], precision=0.8, each="language").policy().to_dict()
    assert saved["version"] == 2
    edit(saved)
    with pytest.raises(cw.CrywolfError, match=message):
        cw.Policy.load(saved)


def test_what_a_design_leaves_open_is_said():
    table = _pool(np.random.default_rng(0)).with_columns(band=pl.col("language") == "cy")
    table = table.with_columns(
        pl.when(~pl.col("band") & (pl.col("source") == "random")).then(pl.col("^label.*$"))
    )
    table = table.filter(pl.col("source").ne_missing("queue")).drop("source")
    found = cw.rules(table, precision={"spam": 0.7}, columns={"stratum": "band"})
    assert "No random label stands for" in " ".join(found.notes)


def test_a_report_has_a_slider_for_each_of_many_slices():
    table = TABLE.with_columns(shard=pl.int_range(3000) % 13)
    page = cw.report_html(cw.rules(table, precision={"hate": 0.8}, each="shard"))
    assert page.count('type="range"') == 13
    assert page.count('class="narrow"') == 1


def test_the_result_can_be_made_from_any_decisions():
    found = Rules(decisions={rule: alone(TABLE, rule, precision=0.9) for rule in RULES})
    assert found.rules.equals(cw.rules(TABLE, precision=0.9).rules)
    assert found.policy().apply(TABLE).routes["act"] == fired(TABLE, found).sum()
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["verdict"] == "met"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "There is no goal"),
        ({"precision": {}}, "There is no goal"),
        ({"precision": {"hat": 0.9}}, "has no rule 'hat'. It has 'hate'"),
        ({"precision": {"spam": 90}}, "For 'spam': The precision must be"),
        ({"precision": 0.9, "each": "langage"}, "Did you mean 'language'"),
        ({"precision": 0.9, "each": "label_hate"}, "what is known of a new item"),
        ({"precision": 0.9, "each": "item"}, "slices of rules; the limit is"),
        ({"precision": 0.9, "reject_precision": 0.9}, "Only a review band"),
        ({"precision": 0.9, "band": True}, "A band needs a floor on each side"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.rules(TABLE, **options)


def broken(table):
    return table.select(pl.any_horizontal(pl.col("^label_.*$").cast(bool))).to_series()


def test_hours_and_money_count_each_item_once():
    costs = cw.Costs(volume=6_000, review_minutes=2, review_cost=0.5, false_alarm_cost=3)
    found = cw.rules(TABLE, precision=0.9, costs=costs)
    acted, saved = fired(TABLE, found), found.savings.at["policy"]
    assert saved.hours.value == pytest.approx(acted.mean() * 6_000 / 30)
    money = 0.5 * acted.mean() - 3 * (acted & ~broken(TABLE)).mean()
    assert saved.money.value == pytest.approx(money * 6_000)
    assert saved.money.low < saved.money.value < saved.money.high
    assert "On 6,000 items, the policy saves" in str(found)
    assert "cheapest" not in str(found)
    assert json.dumps(found.to_dict()["savings"])


def test_one_rule_saves_what_its_threshold_does():
    costs = cw.Costs(volume=1_000, review_cost=1, false_alarm_cost=2, miss_cost=5)
    ours = cw.rules(TABLE, precision={"hate": 0.9}, costs=costs).savings.at["policy"]
    theirs = alone(TABLE, "hate", precision=0.9, costs=costs).savings.at["promised"]
    for end in ("value", "low", "high"):
        assert getattr(ours.money, end) == pytest.approx(getattr(theirs.money, end))


def test_bands_save_what_they_reject_too_and_pay_for_its_misses():
    costs = cw.Costs(volume=len(TABLE), review_cost=1, review_minutes=60, miss_cost=5)
    found = cw.rules(TABLE, precision=0.9, recall=0.9, band=True, costs=costs)
    route, saved = found.policy().apply(TABLE).items["route"], found.savings.at["policy"]
    assert saved.hours.value == pytest.approx((route != "review").sum())
    missed = ((route == "reject") & broken(TABLE)).sum()
    assert missed > 0
    assert saved.money.value == pytest.approx(saved.hours.value - 5 * missed)


def test_what_a_rule_with_no_threshold_sends_to_people_saves_nothing():
    costs = cw.Costs(volume=1_000, review_minutes=1, miss_cost=5)
    found = cw.rules(TABLE, precision={"*": 0.9, "spam": 0.9999}, costs=costs)
    assert found.decisions["spam"].threshold is None
    assert found.savings.at["policy"].hours.value == 0


def test_money_allows_for_either_label_where_one_is_blank():
    costs = cw.Costs(volume=1_000, review_cost=1, false_alarm_cost=20)
    holes = TABLE.with_columns(pl.when(pl.int_range(pl.len()) % 40 > 0).then("label_hate"))
    found = cw.rules(holes, precision=0.8, blank="unknown", costs=costs)
    acted, money = fired(TABLE, found), found.savings.at["policy"].money
    truth = 1_000 * (acted.mean() - 20 * (acted & ~broken(TABLE)).mean())
    assert money.low < money.value < truth < money.high
