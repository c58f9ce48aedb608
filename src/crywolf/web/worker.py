"""The statistics behind the pages: refilling the queue, and the lead's figures, forms and report.

They run in a process of their own, since in a thread they would hold the interpreter's lock while
raters wait for their answers to be saved.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Literal, Self

from crywolf.errors import CrywolfError
from crywolf.project.project import Project
from crywolf.store.database import Location, StoreError
from crywolf.web.forms import Form, Forms
from crywolf.web.overview import overview
from crywolf.web.wording import worded

Question = Literal[
    "status", "report", "policy", "stop", "resume", "take_back", "form", "cost", "submit"
]
_REFILL_SECONDS, _RETRY_SECONDS = 0.2, 2
_REST = 9
"""The figures are kept for so many times as long as they took, which leaves time for refills."""
_log = logging.getLogger("crywolf")


class Worker:
    """Keeps the queue filled while its `with` block runs, and answers the lead's questions."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._closed = threading.Event()
        self._refiller = threading.Thread(target=self._keep_filled, daemon=True)
        self._trouble: str | None = None
        self._figures: dict[str, Any] = {}
        self._read_at = self._stale_at = 0.0

    def __enter__(self) -> Self:
        self._refiller.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closed.set()
        self._refiller.join()

    def ask(self, question: Question, *about: Any) -> Any:
        """Only plain data goes in and comes out, since it may pass between processes."""
        project = self._project
        match question:
            case "status":
                return self._status()
            case "report":
                return project.report_html()
            case "policy":
                return (project.policy(*about) if about else project.rules().policy()).to_dict()
            case "form":
                return self._form(*about[:2]).shown()
            case "cost":
                return self._form(*about[:2]).estimate(about[2])
            case "submit":
                done = self._form(*about[:2]).submit(about[2])
            case _:
                done = getattr(project, question)(*about)
        self._stale_at = 0
        return done

    def _form(self, name: str, given: Mapping[str, Any]) -> Form:
        return Forms(self._project, given).named(name)

    def _status(self) -> dict[str, Any]:
        """`age` is how many seconds ago its figures were read."""
        if (start := time.monotonic()) >= self._stale_at:
            self._figures, self._read_at = overview(self._project), start
            self._stale_at = time.monotonic() + _REST * (time.monotonic() - start)
        trouble = self._trouble and worded(self._trouble)
        return {**self._figures, "trouble": trouble, "age": time.monotonic() - self._read_at}

    def _keep_filled(self) -> None:
        pause = _REFILL_SECONDS
        while not self._closed.wait(pause):
            began, pause = time.monotonic(), _REFILL_SECONDS
            try:
                self._project.refill()
                self._trouble = None
            except Exception as error:  # Raters would wait for ever if this thread ended.
                if (trouble := f"The queue cannot be refilled. {error}") != self._trouble:
                    _log.error(trouble, exc_info=not isinstance(error, CrywolfError))
                self._trouble = trouble
                # A try that went through a whole pool must not keep its cluster busy for ever.
                pause = max(_RETRY_SECONDS, 20 * (time.monotonic() - began))


class WorkerProcess:
    """A `Worker` in another process, which is started again if it dies."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._closed, self._turn = threading.Event(), threading.Lock()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._start()
        self._watcher.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closed.set()
        self._watcher.join()
        self._process.kill()  # It writes only in transactions, so any moment is safe.
        self._process.join()
        self._pipe.close()

    def ask(self, question: Question, *about: object) -> Any:
        with self._turn:
            try:
                self._pipe.send((question, *about))
                reply = self._pipe.recv()
            except (EOFError, OSError):
                reply = StoreError("The figures are not ready.", "Try again in a moment.")
        if isinstance(reply, CrywolfError):
            raise reply
        return reply

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(self._location, theirs), daemon=True)
        self._process.start()
        theirs.close()

    def _watch(self) -> None:
        while not self._closed.wait(_RETRY_SECONDS):
            if not self._process.is_alive():
                _log.error("The process that refills the queue ended, and is being started again.")
                with self._turn:
                    self._pipe.close()
                    self._start()


def _work(location: Location, pipe: Connection) -> None:
    """Answer until the pipe closes, as it does even when the server is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(10)  # A rater who is waiting comes before the lead's figures.
    try:
        project = Project.open(location)
    except CrywolfError as error:
        _log.error(str(error))
        return
    with project, Worker(project) as worker, suppress(EOFError, OSError):
        while True:
            pipe.send(_reply(worker, *pipe.recv()))


def _reply(worker: Worker, question: Question, *about: object) -> Any:
    try:
        return worker.ask(question, *about)
    except CrywolfError as error:
        return error
    except Exception:
        _log.exception("Could not answer the lead's page.")
        return CrywolfError("The server could not work that out.", "Its terminal says why.")
