import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import crywolf as cw
from benchmarks.serve_kills import survive
from crywolf.web.visitors import Handles
from tests.project.scenes import fill
from tests.store.databases import location, postgres  # noqa: F401
from tests.web.serving import Caller, ask_about, history, messages, serving


def test_raters_who_ask_at_once_get_different_items(project, caller):
    ask_about(project, messages(6))
    with ThreadPoolExecutor(2) as pool:
        hands = list(pool.map(Caller.cards, [caller("ann"), caller("bob")]))
    assert sorted(card["text"] for hand in hands for card in hand) == messages(6)


def test_a_resent_answer_counts_once_across_a_restart_and_a_new_link(project):
    ask_about(project, messages(3))
    with serving(project) as url, Caller(url, project.invite("ann")) as ann:
        sent = [{"key": card["id"], "card": card["id"], "label": "spam"} for card in ann.cards()]
        ann.send_answers(*sent)
    project.revoke("ann")
    with serving(project) as url, Caller(url, project.invite("ann")) as ann:
        assert ann.send_answers(sent[2])["refused"] == {}
    assert history(project) == ["spam"] * 3


def test_no_acknowledged_answer_is_lost_when_the_server_is_killed(location):  # noqa: F811
    counts = survive(location, 2, size=1200, longest=0.6)
    assert counts.pop("acknowledged") > 0
    assert counts.pop("resent") > 0
    assert not any(counts.values()), counts


@pytest.mark.parametrize(
    "bad",
    [
        {"label": "ham"},
        {"label": ["spam"]},
        {},
        {"spans": []},
        {"skip": True, "note": "n" * 10_001},
    ],
)
def test_a_bad_answer_is_refused_and_blocks_no_other(project, caller, bad):
    ask_about(project, messages(2))
    ann = caller("ann")
    first, second = (card["id"] for card in ann.cards())
    reply = ann.send_answers({"card": first, **bad}, {"card": second, "label": "ok"})
    assert list(reply["refused"]) == ["0"]
    assert [card["id"] for card in reply["cards"]] == [first]
    assert history(project) == ["ok"]


def test_nobody_can_answer_or_see_a_card_that_is_not_theirs(project, caller):
    ask_about(project, messages(9), overlap=2)
    ann, bob = caller("ann"), caller("bob")
    bob.cards()
    never_handed = Handles(project.secret(), "bob").of(9)
    for card in (ann.cards()[0]["id"], never_handed, "1", "é"):
        assert bob.send_answers({"card": card, "label": "ok"}, {"card": card, "undo": True})[
            "refused"
        ].keys() == {"0", "1"}
        assert bob.get(f"/api/cards/{card}").status_code == 400
    as_ann = {"key": "k", "card": bob.cards()[0]["id"], "label": "ok", "rater": "ann"}
    assert bob.post("/api/answers", json={"answers": [as_ann]}).status_code == 422
    assert history(project) == []


def test_a_failing_database_is_never_taken_for_a_refusal(project, caller, monkeypatch):
    ask_about(project, messages(1))
    ann = caller("ann")
    answer = {"key": "k", "card": ann.cards()[0]["id"], "label": "ok"}

    def full(*given, **named):
        raise cw.StoreError("The disk at /secret/place is full.", "Make room.")

    monkeypatch.setattr(project, "answer", full)
    reply = ann.post("/api/answers", json={"answers": [answer]})
    assert (reply.status_code, "secret" in reply.text) == (503, False)


def test_leaving_hands_the_cards_back(project, caller):
    ask_about(project, messages(2))
    ann, bob = caller("ann"), caller("bob")
    assert (len(ann.cards()), len(bob.cards())) == (2, 0)
    ann.post("/api/leave")
    assert len(bob.cards()) == 2


def finish(rater, label):
    """Answer every card, making each kind of request that the page makes."""
    seen = []
    while cards := rater.cards():
        seen += cards
        rater.send_answers(*({"card": card["id"], "label": label} for card in cards))
    rater.get("/api/session")
    rater.get(f"/api/cards/{seen[-1]['id']}")
    return seen


def test_what_reaches_a_rater_does_not_depend_on_scores_gold_or_others_answers(tmp_path):
    """Two projects differ in all that is hidden, and send the same bytes but for the card ids."""

    def transcript(flip):
        classes = ["spam", "ok"][:: -1 if flip else 1]
        ids = [f"i{number:02}" for number in range(12)]
        with cw.Project.create(tmp_path / f"{flip}.db", classes=["spam", "ok"]) as project:
            project.configure(positive=classes[0])
            project.add_items({"item": ids, "text": messages(12), "verdict": classes * 6})
            project.add_scores({"item": ids, "score": [abs(flip - n / 20) for n in range(12)]})
            past = {"item": ids[:8], "rater": ["ann", "bob"] * 4, "label": [classes[0]] * 8}
            project.add_ratings(past)
            project.add_gold({"item": ids[8:], "label": classes * 2})
            project.study(4, gold=4, adjudicator="judge")
            with serving(project) as url:
                with Caller(url, project.invite("ann")) as ann:
                    finish(ann, classes[1])
                with Caller(url, project.invite("bob")) as bob:
                    assert len(finish(bob, "ok")) == 12
        whole = [(sorted(set(r.headers) - {"date"}), r.text) for r in bob.replies]
        return re.sub("[0-9a-f]{24,}", "ID", str(whole))

    assert transcript(0) == transcript(1)


def test_study_gold_and_adjudication_cards_look_alike_and_their_ids_tell_nothing(project, caller):
    truth = fill(project, 120, history=True)
    project.add_gold(truth)
    project.study(10, raters=["ann", "bob"], gold=10, adjudicator="cy")
    raters = {name: caller(name) for name in ("ann", "bob", "cy")}
    hands = [finish(raters["ann"], "spam"), finish(raters["bob"], "ok")]
    project.refill()
    hands.append(finish(raters["cy"], "ok"))
    assert [len(hand) for hand in hands] == [30, 30, 20]
    for hand in hands:
        ids = [card["id"] for card in hand]
        assert len({each[:6] for each in ids}) == len({each[-8:-2] for each in ids}) == len(ids)
        assert ids != sorted(ids)
        rest = [card | {"id": len(card["id"]), "text": card["text"][5:]} for card in hand]
        plain = {"id": 32, "text": " is a message", "fields": [], "image": None, "spans": None}
        assert all(card == plain for card in rest)
    gold = {card["text"] for card in hands[0]} - {card["text"] for card in hands[2]}
    places = [[n for n, card in enumerate(hand) if card["text"] in gold] for hand in hands[:2]]
    assert places[0] != places[1]
    assert all(own[0] < 10 and own[-1] >= 20 for own in places)
    sent = " ".join(reply.text for reply in raters["cy"].replies).lower()
    assert not re.search("score|gold|study|adjudic|reason|truth|past|ann|bob", sent)
    assert '"label":"spam"' not in sent
