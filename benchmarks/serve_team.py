"""What the server's benchmarks share: a real `crywolf serve` on loopback, and simulated raters."""

import http.client
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl

import crywolf as cw
from tests.store.databases import VARIABLE, new_schema

LOST = (OSError, http.client.HTTPException)


def places():
    """An empty place on SQLite, and on PostgreSQL if its URL is in the environment."""
    with tempfile.TemporaryDirectory() as folder:
        yield "SQLite", str(Path(folder, "crywolf.db"))
    if os.environ.get(VARIABLE):
        with new_schema(os.environ[VARIABLE]) as url:
            yield "PostgreSQL", url


def scored_project(location, size, rng):
    """Simulated items and scores. Each text starts with its true class."""
    score = rng.beta(0.6, 1.2, size)
    table = pl.DataFrame({"score": score, "spam": rng.random(size) < score}).select(
        "score",
        item=pl.int_range(size).cast(pl.String),
        text=pl.format(
            "{} message {}. " + "Some words to read. " * 10,
            pl.when("spam").then(pl.lit("spam")).otherwise(pl.lit("ok")),
            pl.int_range(size),
        ),
    )
    project = cw.Project.create(location, classes=["spam", "ok"], positive="spam")
    project.add_items(table.select("item", "text"))
    project.add_scores(table.select("item", "score"))
    return project


@contextmanager
def running(*words):
    """A command that serves, and what it announced. Whatever is left of it is killed at the end."""
    command = [sys.executable, "-m", "crywolf", *words, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield process, json.loads(process.stdout.readline())
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def true_answer(text):
    """A text's first word is its class, or else lists the rules that it breaks: `rules:a,b`."""
    _, is_on_rules, said = text.split()[0].rpartition("rules:")
    return {"rules": [*filter(None, said.split(","))]} if is_on_rules else {"label": said}


class Visitor:
    """One connection, kept open as a browser keeps it."""

    def __init__(self, token):
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    @contextmanager
    def connected(self, url):
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
        try:
            yield
        finally:
            self.connection.close()

    def call(self, path, body=None):
        data = body and json.dumps(body).encode()
        self.connection.request("POST" if body else "GET", f"/api/{path}", data, self.headers)
        reply = self.connection.getresponse()
        content = reply.read()
        if reply.status != 200:
            raise RuntimeError(f"{path} gave {reply.status}: {content.decode()}")
        return json.loads(content)


class Rater(Visitor):
    """Makes the requests that the labelling page makes. `saved` has the acknowledged answers."""

    def __init__(self, token):
        super().__init__(token)
        self.hand, self.outbox, self.saved = [], [], []
        self.news_at = 0

    def say(self, card, **answer):
        self.outbox.append({"key": uuid.uuid4().hex, "card": card, **answer})

    def answer(self):
        card = self.hand.pop(0)
        self.say(card["id"], **true_answer(card["text"]), seconds=1)

    def sync(self):
        have = {card["id"]: card for card in self.hand}
        if news := time.monotonic() - self.news_at > 5:
            self.news_at = time.monotonic()
        reply = self.call("answers", {"answers": self.outbox, "have": list(have), "news": news})
        if reply["refused"]:
            raise RuntimeError(f"Refused: {reply['refused']}")
        self.saved += self.outbox
        self.outbox = []
        self.hand = [have.get(card["id"], card) for card in reply.get("cards", self.hand)]
