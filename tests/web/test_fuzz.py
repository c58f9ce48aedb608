# ruff: noqa: F401, F811 (fixtures are imported)
"""Seeded bad requests to every route. For a long run, set CRYWOLF_FUZZ_ROUNDS."""

import json
import os
import random
from urllib.parse import quote

import pytest

import crywolf as cw
from tests.store.databases import location, postgres
from tests.web.serving import ask_about, history, messages

ROUNDS = int(os.environ.get("CRYWOLF_FUZZ_ROUNDS", "150"))
TEXTS = [
    *("", " ", "\x00", "a\x00b", "\ud800", "x\udfff", "🐺", "\u202e", "ok", "SPAM", " ok ", "1"),
    *("../..", "%", "'; --", "00" * 14, "audit-1", "audit-1\x00", "x" * 201, "é" * 20_000),
]
NUMBERS = [0, 1, -1, 7, 2**31, 2**63, 10**400, 0.5, 1e308, float("nan"), float("inf")]
VALUES = [*TEXTS, *NUMBERS, None, True, False, [], {}, [None], [[[]]], {"\ud800": 1}, ["ok"]]
LEAD_ACTIONS = ("invite", "revoke", "stop", "resume", "take-back", "policy", "flags/1/send")
READS = ("/api/cards/{}", "/api/cards/{}/image", "/report/{}", "/static/{}", "/api/{}", "/{}")


@pytest.fixture
def project(stack, location):
    return stack.enter_context(cw.Project.create(location, classes=["spam", "ok"], positive="spam"))


def mutated(value, rng):
    """`value` with one part replaced, dropped, repeated or buried."""
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        part = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        changed = value.copy()
        if rng.random() < 0.1:
            del changed[part]
        else:
            changed[part] = mutated(value[part], rng)
        return changed
    if rng.random() < 0.9:
        return rng.choice(VALUES)
    return rng.choice(
        [[value] * 60, {"extra": value}, f"<{rng.choice([5, 900, 980, 10**5])} deep>"]
    )


def body_of(value, rng):
    text = json.dumps(value)
    for depth in (5, 900, 980, 10**5):
        text = text.replace(f'"<{depth} deep>"', "[" * depth + "]" * depth)
    body = text.encode(rng.choice(["utf-8"] * 30 + ["utf-16"]))
    if rng.random() < 0.1:
        place = rng.randrange(len(body))
        body = (
            body[:place]
            + rng.choice([b"", b"\xff", b"\x00", b'"', b"9" * 5000])
            + body[place + 1 :]
        )
    return body


def an_answer(card, rng):
    said = {"label": rng.choice(["spam", "ok"])}
    if card["spans"] is not None:
        said = {"spans": [{"start": rng.randrange(3), "end": rng.randrange(2, 12), "link": "a"}]}
    said = rng.choice([said] * 4 + [{"skip": True}, {"undo": True}])
    key = f"key-{rng.randrange(10 * ROUNDS)}"  # Some come again, for this card or another.
    return {"key": key, "card": card["id"], "flag": True, "note": "hm", "seconds": 1.5, **said}


def survived(reply):
    assert reply.status_code < 500, (reply.request.url, reply.request.content[:400])
    assert reply.status_code == 200 or 0 < len(reply.text) < 1000
    return reply.status_code == 200


@pytest.mark.parametrize("kind", ["classes", "spans"])
def test_bad_answers_are_refused_and_each_good_one_is_stored_once(project, caller, kind):
    if kind == "classes":
        ask_about(project, messages(40))
    else:
        ids = [str(number) for number in range(40)]
        project.add_items({"item": ids, "text": [f"🐺 {item}" + " wolf" for item in ids]})
        project.add_scores([{"item": item, "start": 0, "end": 1} for item in ids])
        project.audit(budget=40)
    rng, ann, taken = random.Random(kind), caller("ann"), set()
    cards = [*ann.cards(), caller("bob").cards()[0]]  # Old cards stay here, and so go stale.
    for _ in range(ROUNDS):
        answers = [an_answer(rng.choice(cards), rng) for _ in range(rng.randint(1, 3))]
        sent = {"answers": [mutated(answers[0], rng), *answers[1:]], "have": ["a"], "news": True}
        body = body_of(mutated(sent, rng) if rng.random() < 0.3 else sent, rng)
        if survived(reply := ann.post("/api/answers", content=body)):
            cards += [card for card in reply.json().get("cards", []) if card not in cards]
            for place, answer in enumerate(json.loads(body).get("answers", [])):
                if str(place) not in reply.json()["refused"]:
                    taken.add(answer["key"].strip())
    assert len(history(project)) == len(taken) > ROUNDS / 4
    assert set(history(project)) <= {"spam", "ok", "answer", "skip", "undo"}
    for answered in project.recent("ann", 100):
        assert all(0 <= s.start < s.end <= len(answered.card.text) for s in answered.spans or ())
    lead = caller()
    assert all(map(survived, [ann.get("/api/session"), lead.get("/api/lead/team")]))
    assert lead.get("/api/lead/status").json()["trouble"] is None


def test_no_name_path_or_token_breaks_the_server(project, caller):
    ask_about(project, messages(5))
    rng, ann, lead = random.Random(0), caller("ann"), caller()
    lead.headers["Content-Type"] = "application/json"
    for action in LEAD_ACTIONS:
        for name in TEXTS:
            survived(lead.post(f"/api/lead/{action}", content=json.dumps({"name": name})))
    for _ in range(ROUNDS // 3):
        body = body_of(mutated({"name": "bob"}, rng), rng)
        survived(lead.post(f"/api/lead/{rng.choice(LEAD_ACTIONS)}", content=body))
        odd = quote(rng.choice(TEXTS)[:3000], safe="", errors="surrogatepass")
        survived(ann.get(rng.choice(READS).format(odd)))
        path = rng.choice(["answers", "leave", "session", "visitor", "lead/status", "lead/report"])
        survived(ann.request(rng.choice(["GET", "POST", "PUT"]), f"/api/{path}", content=body))
        token = b"Bearer " + rng.choice([b"\xff\xfe", b"%00", b"a" * 5000, b"' OR 1=1"])
        assert ann.get("/api/session", headers={"Authorization": token}).status_code == 401
    assert history(project) == []
    assert all(map(survived, [lead.get("/api/lead/team"), lead.post("/api/lead/report")]))


def test_no_form_or_ruling_breaks_the_server(project, caller):
    ask_about(project, messages(5))
    rng, ann, lead = random.Random(0), caller("ann"), caller()
    ann.send_answers({"card": ann.cards()[0]["id"], "label": "ok", "flag": True})
    forms = ["audit", "search", "prevalence", "allow", "rate again", "adjudicate", "restart"]
    for _ in range(ROUNDS):
        sent = {"form": rng.choice([*forms, "guidelines", "settings", "prices", "split"])}
        sent["given"] = {"job": "audit-1", "labels": 5}
        shown = lead.post("/api/lead/form", json=sent).json()
        typed = {each["name"]: each["value"] for each in shown["main"] + shown["more"]}
        odd = rng.choice([*TEXTS, "-1", "nan", "inf", "1e999", "0", "9" * 400, "5%", True])
        sent["typed"] = typed | {rng.choice(list(typed)): odd}
        body = body_of(mutated(sent, rng) if rng.random() < 0.3 else sent, rng)
        for action in ("form", "cost", "submit"):
            survived(lead.post(f"/api/lead/{action}", content=body))
        flag = rng.choice(["1", "1", "0", "x", "9" * 30])
        body = body_of(mutated({"label": "spam"}, rng), rng)
        survived(lead.post(f"/api/lead/flags/{flag}/rule", content=body))
    assert all(survived(lead.get(f"/api/lead/{part}")) for part in ("team", "status"))
