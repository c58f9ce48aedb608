"""The demo's project: an audit of simulated CVs that is under way."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import crywolf as cw
from crywolf.cli.serve import announcer
from crywolf.web.address import LOOPBACK

if TYPE_CHECKING:
    from crywolf.project.project import Project

_TITLE = "Demo: simulated CVs"
_GUIDELINES = """\
Accept a CV that an employer could act on. It names a trade, and says what the person did, where \
and for how long.

Reject a CV that is vague or careless, or that advertises something.

If you cannot tell, flag it and skip it.

The CVs are simulated, and so are the model and the other rater."""
_YOU, _COLLEAGUE, _HEAD_START = "You", "Simulated rater", 60


def serve_demo(path: Path, *, seed: int, port: int, as_json: bool) -> None:
    """Serve the project at `path`, which is made on the first run and keeps its answers."""
    from crywolf.web.server import serve

    if not os.path.lexists(path):
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            _build(draft := Path(folder, path.name), seed)
            draft.replace(path)
    with cw.Project.open(path) as project:
        if project.settings.title != _TITLE:
            raise cw.CrywolfError(
                f"{path} is not the demo's project, and was left as it is.",
                "Name another folder: crywolf demo FOLDER --serve",
            )
    serve(path, host=LOOPBACK, port=port, ready=announcer(_tokens, as_json=as_json))


def _tokens(project: Project) -> dict[str, str]:
    return {"rater": project.invite(_YOU), "lead": project.invite_lead()}


def _build(path: Path, seed: int) -> None:
    from crywolf.simulate.cvs import cv_queue

    queue = cv_queue(seed)
    truth = dict(zip(queue["items"]["text"], queue["scores"]["label"], strict=True))
    with cw.Project.create(
        path,
        title=_TITLE,
        question="Is this CV fit to publish?",
        guidelines=_GUIDELINES,
        classes=["accept", "reject"],
        positive="accept",
    ) as project:
        project.add_items(queue["items"])
        project.add_scores(queue["scores"].select("item", "score"))
        project.audit(precision=0.8, budget=120, seed=seed)
        project.invite(_COLLEAGUE)
        for _ in range(_HEAD_START):  # So that the lead's page has an estimate from the start.
            project.refill()
            for card in project.claim(_COLLEAGUE):
                project.answer(_COLLEAGUE, card.task, truth[card.text])
        project.revoke(_COLLEAGUE)
