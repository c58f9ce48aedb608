"""A worked example on simulated data, left in a folder to explore."""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import crywolf as cw
from crywolf import renderer
from crywolf.cli import options, terminal
from crywolf.cli.outputs import drafts, show
from crywolf.cli.team import Port, announcer
from crywolf.cli.work import switch
from crywolf.web.address import LOOPBACK, PORT

if TYPE_CHECKING:
    from crywolf.project.project import Project


NOTICE = "Simulated data: the CVs, the four moderators and the model are all made up."
_ABOUT = f"""{NOTICE}

history.csv  10,000 past decisions, each with its moderator and the model's score.
fresh.csv    What a second moderator would say of each. The study asks for only 500 of them.
items.csv    2,000 later CVs. The moderators accept a CV if it is fit to publish on a job board.
scores.csv   The model's score for each CV, and the true label that the simulation gave it.
ratings.csv  A blind study: one original decision on each CV, then all four rate it afresh.
report.html  What the study of the history shows, then the model beside the moderators.
"""
_RECORD = ".crywolf-demo.json"


def demo(
    folder: Annotated[str, Parameter(help="Where to leave the files.")] = "crywolf-demo",
    /,
    *,
    seed: Annotated[int, Parameter(help="Another seed simulates another queue.")] = 0,
    serve: Annotated[bool, switch("Open a project to rate in the browser instead.")] = False,
    port: Port = PORT,
    json: options.Json = False,
) -> None:
    """A worked example on a simulated queue of CVs, with its files and report.

    It simulates 10,000 decisions by four moderators and a model, has 500 of them rated again, and
    prints how much work the model can take over. The folder gets those files, 2,000 more CVs with a
    classic blind study, report.html and a README.txt that explains them. Only files that the demo
    wrote, and that have not changed since, are replaced.

    With --serve it instead makes crywolf.db there, with an audit under way, and prints a link to
    rate with and one to the lead's page. A later run carries on with the same project.
    """
    if seed < 0:
        raise cw.CrywolfError(f"The seed cannot be {seed}.", "Give --seed a number from 0 up.")
    home = Path(os.path.expanduser(folder))  # noqa: PTH111 (Path's version can raise)
    if serve:
        _claim(home, [])
        serve_demo(home / "crywolf.db", seed=seed, port=port, as_json=json)
        return
    renderer.start()
    from crywolf.simulate.cvs import cv_history, cv_queue

    history, fresh = cv_history(seed)
    frames = {"history": history, "fresh": fresh, **cv_queue(seed)}
    tables = {f"{name}.csv": table.write_csv().encode() for name, table in frames.items()}
    _claim(home, [*tables, "README.txt", "report.html"])
    files = {**tables, "README.txt": _ABOUT.encode()}
    _save(home, files)
    with chdir(home):  # So that the report names its inputs as they lie beside it.
        study = cw.Study("history.csv", positive="accept", budget=500, dismiss=True, seed=seed)
        beside = cw.parity("scores.csv", "ratings.csv", positive="accept")
    asked = fresh.filter(fresh["item"].is_in(study.ask(500).tolist()))
    for (rater,), answers in asked.group_by("rater"):
        study.tell(answers, rater=rater)
    result = study.decision(costs=cw.Costs(volume=10_000, per="month", review_minutes=2))
    command = ["crywolf", "demo", "--seed", str(seed)]
    page = cw.report_html([result, beside], notice=NOTICE, command=command, seed=seed)
    _save(home, {"report.html": page.encode()})

    tell = terminal.note if json else terminal.say
    tell(NOTICE if json else f"{NOTICE}\n")
    show(result, as_json=json)
    tell("")
    tell(f"The report is {home / 'report.html'}. To set the model beside each moderator:")
    tell(f"  {shlex.join(_command(home))}")


def _command(home: Path) -> list[str]:
    paths = (str(home / name) for name in ("scores.csv", "ratings.csv"))
    inputs = (f"./{path}" if path.startswith("-") else path for path in paths)
    return ["crywolf", "parity", *inputs, "--positive", "accept"]


def _claim(home: Path, names: Sequence[str]) -> None:
    """Make the folder, and refuse it if it holds one of `names` that is not the demo's own."""
    hint = "Name another folder: crywolf demo FOLDER"
    try:
        home.mkdir(parents=True, exist_ok=True)
        ours = _recorded(home)
        for path in (home / name for name in names):
            if path.is_symlink() or (path.exists() and ours.get(path.name) != _hash_of(path)):
                raise cw.CrywolfError(
                    f"{path} is not as the demo wrote it, so it will not be overwritten.", hint
                )
    except OSError as error:
        raise cw.CrywolfError(f"Cannot use the folder {home}: {error.strerror}.", hint) from error


def _save(home: Path, files: Mapping[str, bytes]) -> None:
    """Write `files`, with a record of their hashes by which a later run knows them."""
    with drafts([str(home / name) for name in (_RECORD, *files)]) as paths:
        record, *others = paths.values()
        hashes = _recorded(home)
        for path, (name, content) in zip(others, files.items(), strict=True):
            path.write_bytes(content)
            hashes[name] = _hash_of(path)
        record.write_text(json.dumps(hashes, indent=1))


def _recorded(home: Path) -> dict[str, str]:
    try:
        return dict(json.loads((home / _RECORD).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _hash_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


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
