"""A real server on a free loopback port, in a thread, and small projects to serve."""

import threading
import uuid
from contextlib import ExitStack, contextmanager

import httpx
import pytest

import crywolf as cw
from crywolf.web.address import LOOPBACK, listen
from crywolf.web.server import server_for
from crywolf.web.visitors import Site
from crywolf.web.worker import Worker


@contextmanager
def serving(project, *, port=0, url=None, **options):
    """Gives the address on loopback, whatever public `url` the server is told of."""
    listener, local = listen(LOOPBACK, port, None)
    with listener, Worker(project) as worker:
        server = server_for(Site(project=project, worker=worker, url=url or local, **options))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield local
        finally:
            server.should_exit = True
            thread.join()


class Caller(httpx.Client):
    """Someone with a link. `replies` keeps everything that reached them."""

    def __init__(self, url, token):
        self.replies = []
        super().__init__(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            event_hooks={"response": [self.replies.append]},
            trust_env=False,
            verify=False,  # Only plain HTTP is spoken, and certificates are slow to load.
            timeout=60,
        )

    def send_answers(self, *answers):
        keyed = [{"key": uuid.uuid4().hex, **answer} for answer in answers]
        return self.post("/api/answers", json={"answers": keyed}).raise_for_status().json()

    def cards(self):
        return self.send_answers()["cards"]


@pytest.fixture
def stack():
    with ExitStack() as closing:
        yield closing


@pytest.fixture
def project(stack, tmp_path):
    made = cw.Project.create(tmp_path / "crywolf.db", classes=["spam", "ok"], positive="spam")
    return stack.enter_context(made)


@pytest.fixture
def url(project, stack):
    return stack.enter_context(serving(project))


@pytest.fixture
def caller(project, url, stack):
    """`caller("ann")` is a rater with a new link, and `caller()` is the lead."""

    def with_link(name=None):
        token = project.invite(name) if name else project.invite_lead()
        return stack.enter_context(Caller(url, token))

    return with_link


def ask_about(project, items, **options):
    """An audit that asks for every one of these items: texts, or a table without ids."""
    table = dict(items) if isinstance(items, dict) else {"text": items}
    ids = [f"item-{number}" for number in range(len(next(iter(table.values()))))]
    project.add_items({"item": ids, **table})
    project.add_scores({"item": ids, "score": [0.7311 + n / 1e4 for n in range(len(ids))]})
    project.audit(threshold=0, only_precision=True, budget=len(ids), **options)


def messages(number):
    return [f"message {place}" for place in range(number)]


def history(project):
    """Every stored answer, skip and undo, in order."""
    with project._database.reading() as connection:
        query = "SELECT coalesce(label, outcome) FROM ratings WHERE task IS NOT NULL ORDER BY id"
        return list(connection.exec_driver_sql(query).scalars())
