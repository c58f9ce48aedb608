# ruff: noqa: F401, F811 (fixtures are imported)
"""Random keys, clicks, reloads and lost connections, against a model of what the rater meant."""

import random
from contextlib import suppress

import pytest
from playwright.sync_api import Error, expect

from tests.browser.rating import RULES, deal, forgive, sit
from tests.browser.test_keys_and_undo import kind, project
from tests.web.serving import stack, url

STEPS = 150
ANY_KEYS = "s u u f r r g ? Enter Enter Escape Escape Space Tab Shift+Tab ArrowDown x"
KEYS = {
    "class": "1 2 1 2 1 2",
    "rules": "1 2 3 1 2 3 0 Enter Enter Enter",
    "spans": "n n p l l Delete m a Control+Shift+ArrowRight Shift+ArrowRight Enter Enter Enter",
}
RUNS = ["Escape r Enter s u", "Escape r ArrowDown Enter f x Enter s", "Escape r Enter 1 Enter u"]
"""Changes to recent answers, which single random keys seldom reach."""
WATCH = """
const all = (selector) => [...document.querySelectorAll(selector)];
window.look = (target = document.body) => ({
    text: task.hidden ? null : (task.dataset.kind === "spans" ? marked : text).textContent,
    rules: all("[aria-checked=true] bdi").map((each) => each.textContent),
    spans: all("#spans li").map((row) => [row.firstChild.textContent, row.children[1].value]),
    flag: flag.ariaPressed === "true",
    note: note.value,
    editing: !editing.hidden,
    rows: all("#recent button").map((row) => [...row.children].map((each) => each.textContent)),
    spoken: spoken.textContent,
    button: target.closest("#classes button")?.lastChild.textContent
        ?? target.closest("button")?.id,
    aside: Boolean(target.closest("input, #noting, #help, [data-mode=recent]")),
});
const watch = (event) => (window.before ??= look(event.target));
addEventListener("click", watch, true);
addEventListener("keydown", (event) => /Shift|Control/.test(event.key) || watch(event), true);
"""
"""What was on the screen at the very moment of each key or click."""


def meaning(kind, key, seen):
    """The answer that a key, or with None a click, gives if it gives any."""
    pressed = key in (None, "Space") or (key == "Enter" and seen["button"])
    name = seen["button"] if pressed else None if seen["aside"] else key
    spans = sorted(((quote, link.strip() or None) for quote, link in seen["spans"]), key=str)
    submitted = {"class": None, "rules": tuple(seen["rules"]) or None, "spans": spans}[kind]
    own = {
        "class": {"1": "spam", "2": "ok", "spam": "spam", "ok": "ok"},
        "rules": {"0": (), "none": ()} | dict.fromkeys(RULES, submitted),
        "spans": {},
    }[kind]
    return {"s": "skip", "skip": "skip", "Enter": submitted, "submit": submitted, **own}.get(name)


def stored(project):
    def said(each):
        if each.spans is not None:
            spans = [(each.card.text[span.start : span.end], span.link) for span in each.spans]
            return sorted(spans, key=str)
        return "skip" if each.skipped else each.label or each.rules

    return {e.card.text: (said(e), e.flagged, e.note) for e in project.recent("ann", 100)}


def worded(said, flagged, note):
    if isinstance(said, list):
        said = f"{len(said)} span{'s' * (len(said) != 1)}"
    elif isinstance(said, tuple):
        said = ", ".join(said) or "None of these"
    return said.replace("skip", "Skipped") + ", flagged" * flagged


class Network:
    """Up, down, or losing the replies to what it delivers."""

    state = "up"

    def carry(self, route):
        with suppress(Error):  # The page may have gone meanwhile.
            if self.state == "up":
                return route.continue_()
            if self.state == "deaf":
                route.fetch()
            return route.abort()


def random_keys(kind, rng):
    """None stands for a click."""
    single = [[key] for key in f"{ANY_KEYS} {KEYS[kind]}".split()]
    while True:
        yield from rng.choice([*single, *[[None]] * 15, *(run.split() for run in RUNS)])


def click(page, rng):
    targets = page.locator(
        "#inside button:visible:not(#to-help), mark:visible, #spans input:visible"
    )
    if page.locator("dialog[open]").count():
        targets = page.locator("#close-help")
    target = targets.nth(rng.randrange(targets.count()))
    with suppress(Error):  # A reply may redraw it first.
        target.click(force=True, timeout=500)


def reload(page):
    seen = page.evaluate("look()")
    page.reload()
    page.wait_for_selector("#task:visible, #trouble:not(:empty)")
    if seen["text"] and (seen["flag"] or seen["rules"] or seen["editing"]):
        page.wait_for_selector("#task")
        again = page.evaluate("look()")
        assert all(again[part] == seen[part] for part in ("text", "rules", "spans", "flag", "note"))


@pytest.mark.parametrize("seed", [0])
def test_what_is_stored_is_what_the_page_showed_as_saved(project, kind, sit, problems, seed):
    deal(project, kind, [f"card{number} has some words" for number in range(80)])
    page, network, rng = sit("ann"), Network(), random.Random(seed)
    page.add_init_script(WATCH)
    page.route("**/api/{answers,changes}", network.carry)
    page.reload()
    page.wait_for_selector("#task")
    keys, meant, undoable, given, restored = random_keys(kind, rng), {}, [], 0, []
    for step in range(STEPS):
        if step % 15 == 14:
            network.state = rng.choice(["down", "deaf"]) if network.state == "up" else "up"
            page.evaluate("dispatchEvent(new Event('online'))")
        if step % 25 == 19:
            reload(page)
        page.evaluate("window.before = null; spoken.textContent = ''")
        key = next(keys)
        page.keyboard.press(key) if key else click(page, rng)
        seen, now = page.evaluate("[before, look()]")
        if now["spoken"].startswith("Undid"):
            text, earlier = undoable.pop()
            assert now["text"] == text
            meant[text] = earlier
            restored.append(earlier)
        elif seen and seen["text"] not in (None, now["text"]):
            said = meaning(kind, key, seen)
            if said is not None:
                undoable.append((seen["text"], meant.get(seen["text"])))
                meant[seen["text"]] = (said, seen["flag"], seen["note"].strip() or None)
                given += 1
        kept = stored(project)
        for words, status, text in now["rows"]:
            assert words == worded(*meant[text]), (step, key)
            assert status == "unsaved" or kept[text] == meant[text], (step, key)
    network.state = "up"
    page.evaluate("dispatchEvent(new Event('online'))")
    expect(page.locator("#trouble")).to_be_empty()
    expect(page.locator("#saving")).not_to_contain_text("Saving")
    assert stored(project) == {text: said for text, said in meant.items() if said}
    assert given >= 8
    assert any(restored)
    forgive(problems, "ERR_FAILED")
