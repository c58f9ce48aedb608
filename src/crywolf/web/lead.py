"""All that the lead's browser can ask."""

import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import Field

from crywolf.errors import CrywolfError
from crywolf.project.flags import Flagged
from crywolf.results.result import plain
from crywolf.store.database import StoreError
from crywolf.web import rater, visitors
from crywolf.web.address import link
from crywolf.web.guard import Body, parsed
from crywolf.web.visitors import AsLead
from crywolf.web.wording import worded

MOST_ROWS = 200
_TICKET_SECONDS = 60
_REPORT_POLICY = "sandbox allow-scripts allow-downloads; frame-ancestors 'self'"
"""The report brings its own strict policy. This one also keeps it from the lead's token."""


def _in_the_pages_words() -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise
    except CrywolfError as error:
        raise HTTPException(400, worded(str(error))) from None


router = APIRouter(
    prefix="/api/lead", dependencies=[Depends(visitors.lead), Depends(_in_the_pages_words)]
)
ticketed = APIRouter()


class Named(Body):
    name: str


class Filled(Body):
    """A form by its name, what its control was `given`, and what has been `typed` in it."""

    form: str
    given: dict[str, str | int] = Field({})
    typed: dict[str, str | bool] = Field({})


class Ruling(Body):
    """The project checks these, as it does a rater's answer."""

    label: Any = None
    rules: Any = None
    spans: Any = None


_Body = TypeVar("_Body", bound=Body)


def _sent(kind: type[_Body]) -> Any:
    async def body(request: Request) -> _Body:
        return parsed(await request.body(), kind)

    return Depends(body)


def _name(sent: Annotated[Named, _sent(Named)]) -> str:
    return sent.name


def _flagged(flag: int, site: AsLead) -> Flagged:
    return site.project.flagged(flag)


Name = Annotated[str, Depends(_name)]
AForm = Annotated[Filled, _sent(Filled)]
AFlag = Annotated[Flagged, Depends(_flagged)]


class Tickets:
    """A frame cannot send a token, so a report waits under a secret name that works once."""

    def __init__(self) -> None:
        self._waiting: dict[str, tuple[float, str]] = {}

    def issue(self, page: str) -> str:
        ticket = secrets.token_urlsafe(24)
        latest = list(self._waiting.items())[-3:]
        self._waiting = dict([*latest, (ticket, (time.monotonic() + _TICKET_SECONDS, page))])
        return ticket

    def redeem(self, ticket: str) -> str | None:
        end, page = self._waiting.pop(ticket, (0, ""))
        return page if time.monotonic() < end else None


@router.get("/team")
def team(site: AsLead) -> Response:
    found = site.project.team()
    members = found.members
    if len(members) > MOST_ROWS:  # An imported crowd must not hide those who are at work.
        members = tuple(sorted(members, key=lambda each: not (each.linked or each.answers)))
    tables = {"members": _first_rows(members), "flags": _first_rows(found.flags)}
    return JSONResponse({"title": site.project.settings.title, **tables})


def _first_rows(rows: Sequence[object]) -> dict[str, object]:
    return {"rows": plain(rows[:MOST_ROWS]), "more": len(rows[MOST_ROWS:])}


@router.get("/status")
def status(site: AsLead) -> Response:
    return JSONResponse(site.worker.ask("status"))


@router.post("/invite")
def invite(name: Name, site: AsLead) -> Response:
    return JSONResponse({"link": link(site.url, site.project.invite(name))})


@router.post("/revoke")
def revoke(name: Name, site: AsLead) -> Response:
    return JSONResponse({"revoked": site.project.revoke(name)})


@router.post("/stop")
def stop(name: Name, site: AsLead) -> Response:
    return JSONResponse(site.worker.ask("stop", name))


@router.post("/resume")
def resume(name: Name, site: AsLead) -> Response:
    return JSONResponse(site.worker.ask("resume", name))


@router.post("/take-back")
def take_back(name: Name, site: AsLead) -> Response:
    return JSONResponse(site.worker.ask("take_back", name))


@router.post("/policy")
def policy(name: Name, site: AsLead) -> Response:
    """A job's, or with no name that of all the rules."""
    return JSONResponse(site.worker.ask("policy", *filter(None, [name])))


@router.post("/form")
def form(sent: AForm, site: AsLead) -> Response:
    return JSONResponse(site.worker.ask("form", sent.form, sent.given))


@router.post("/cost")
def cost(sent: AForm, site: AsLead) -> Response:
    return JSONResponse(site.worker.ask("cost", sent.form, sent.given, sent.typed))


@router.post("/submit")
def submit(sent: AForm, site: AsLead) -> Response:
    return JSONResponse(worded(site.worker.ask("submit", sent.form, sent.given, sent.typed)))


@router.get("/flags/{flag}")
def read_flag(found: AFlag, site: AsLead) -> Response:
    """As its rater saw it. A ruling is a label, so no score may sway it."""
    card = rater.content_of(found.said.card, site)
    if image := card["image"]:
        image["problem"] = image.get("problem") and worded(image["problem"])
    shown = {"card": card, "said": rater.said_in(found.said), "settings": rater.settings_of(site)}
    return JSONResponse({**shown, "flag": plain(found.flag), "others": found.others})


@router.get("/flags/{flag}/image")
def flags_image(found: AFlag, site: AsLead) -> Response:
    return rater.image_of(found.said.card, site)


@router.post("/flags/{flag}/rule")
def rule(found: AFlag, sent: Annotated[Ruling, _sent(Ruling)]) -> None:
    found.rule(sent.label, rules=sent.rules, spans=sent.spans)


@router.post("/flags/{flag}/send")
def send(found: AFlag, name: Name) -> None:
    found.send_to(name)


@router.post("/flags/{flag}/dismiss")
def dismiss(found: AFlag) -> None:
    found.dismiss()


@router.post("/report")
def make_report(request: Request, site: AsLead) -> Response:
    page = site.worker.ask("report")
    return JSONResponse({"page": page, "url": f"report/{request.app.state.tickets.issue(page)}"})


@ticketed.get("/report/{ticket}")
def report(ticket: str, request: Request) -> Response:
    if (page := request.app.state.tickets.redeem(ticket)) is None:
        raise HTTPException(404, "Open the report again from the lead's page.")
    return HTMLResponse(page, headers={"Content-Security-Policy": _REPORT_POLICY})
