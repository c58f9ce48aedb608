"""The labelling page and the lead's page, on a real server, and a command that writes a report."""

import json
import shutil
from contextlib import ExitStack
from functools import partial
from multiprocessing.util import Finalize

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.serve_team import Rater, Visitor, running, scored_project
from benchmarks.speed.case import Case
from benchmarks.speed.thresholds import write_scores

ANSWERS = 20


def write_project(start, items, rng, raters=4):
    """Scored items with one past decision each, and the job that `start` begins."""
    with scored_project("crywolf.db", items, rng) as project:
        past = pl.DataFrame({"rater": np.arange(items) % raters, "spam": rng.random(items) < 0.3})
        label = pl.when("spam").then(pl.lit("spam")).otherwise(pl.lit("ok"))
        project.add_ratings(past.with_row_index("item").select("item", "rater", label=label))
        start(project)


def audit(project):
    project.audit(precision=0.8)


def study(project):
    project.study(50, raters=["0", "1", "2", "3"])


def search(project):
    project.search(keywords="spam", reuse=False)


def write_crowd(raters, rng):
    write_project(audit, 5 * raters + 1000, rng, raters)


def write_cards(classes, rng):
    """The texts grow too, by 100 characters for each class."""
    characters = 100 * classes
    names = [f"class {number}" for number in range(classes)]
    words = rng.choice(["wolf ", "sheep ", "a ", "meadow.\n"], (5, characters))
    texts = ["".join(text)[:characters] for text in words]
    with cw.Project.create("crywolf.db", classes=names, positive=names[0]) as project:
        project.add_items({"item": list("abcde"), "text": texts})
        project.add_scores({"item": list("abcde"), "score": rng.random(5)})
        project.audit(threshold=0, only_precision=True, budget=5)


def write_chats(messages, rng):
    """Cards of five rules, each with a chat."""
    turns = [{"role": role, "content": "wolf " * 40} for role in ("user", "assistant")]
    with cw.Project.create("crywolf.db", rules=list("vwxyz")) as project:
        project.add_items(
            {"item": list("abcde"), "text": [json.dumps(turns * (messages // 2))] * 5}
        )
        project.add_scores({"item": list("abcde"), "score": rng.random(5)}, rule="v")
        project.audit(rule="v", threshold=0, only_precision=True, budget=5)


def served():
    """A server, the lead's link and a rater's token. It ends with the process that times it."""
    stack = ExitStack()
    Finalize(None, stack.close, exitpriority=0)
    with cw.Project.open("crywolf.db") as project:
        token = project.invite("0")
    _, announced = stack.enter_context(running("serve"))
    lead = Visitor(announced["lead"].partition("#")[2])
    stack.enter_context(lead.connected(announced["url"]))
    lead.call("lead/status")  # Waits for the server's second process to start.
    return stack, announced, token


def seated():
    stack, announced, token = served()
    rater = Rater(token)
    stack.enter_context(rater.connected(announced["url"]))
    rater.sync()
    return rater


def saving():
    """Each answer is on disk before the next, and the hand is topped up as the page does it."""
    rater = seated()

    def answer():
        for _ in range(ANSWERS):
            while not rater.hand:
                rater.sync()
            rater.answer()
            rater.sync()

    return answer


def browsing():
    from playwright.sync_api import sync_playwright

    stack, announced, token = served()
    playwright = stack.enter_context(sync_playwright())
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    return page, {"rater": f"{announced['url']}/#{token}", "lead": announced["lead"]}


def opening(who, selector):
    page, links = browsing()

    def open_page():
        page.goto(links[who])
        page.locator(selector).first.wait_for()

    return open_page


def next_card(key):
    """From the key to the painted card."""
    page, links = browsing()
    page.goto(links["rater"])
    page.wait_for_selector("#task")

    def press(name):
        page.keyboard.press(name)
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    press("Shift")  # The first card is painted, and Playwright has loaded what it needs.
    return partial(press, key)


def _items(start, usual=20_000):
    return {"grows": "items", "small": 1000, "usual": usual, "write": partial(write_project, start)}


_CROWD = {"grows": "raters", "small": 10, "usual": 1000, "write": write_crowd}
_CARDS = {"grows": "classes", "small": 2, "usual": 100, "write": write_cards}
_CHATS = {"grows": "messages", "small": 2, "usual": 100, "write": write_chats}
LEAD = partial(opening, "lead", "body:has(.job) #members tr")
CASES = [
    Case(name="page: open", **_items(audit), web=partial(opening, "rater", "#task")),
    Case(name="page: next card", **_CARDS, web=partial(next_card, "1")),
    Case(name="page: next card, a chat with rules", **_CHATS, web=partial(next_card, "0")),
    Case(name=f"page: save {ANSWERS} answers, audit", **_items(audit), web=saving),
    Case(name=f"page: save {ANSWERS} answers, study", **_items(study), web=saving),
    Case(name=f"page: save {ANSWERS} answers, search", **_items(search, 5000), web=saving),
    Case(name=f"page: save {ANSWERS} answers, crowd", **_CROWD, web=saving),
    Case(name="page: the lead's", **_items(audit), web=LEAD),
    Case(name="page: the lead's, crowd", **_CROWD, web=LEAD),
    Case(
        name="threshold with a report",
        grows="rows",
        small=1000,
        usual=100_000,
        write=write_scores,
        command="threshold scores.parquet --precision 0.8 --report report.html",
    ),
]
