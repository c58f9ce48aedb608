"""All that the lead's browser can ask."""

import secrets
import time
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response

from crywolf.results.result import plain
from crywolf.web import visitors
from crywolf.web.address import link
from crywolf.web.guard import Body, parsed
from crywolf.web.visitors import AsLead

MOST_ROWS = 200
_TICKET_SECONDS = 60
_REPORT_POLICY = "sandbox allow-scripts allow-downloads; frame-ancestors 'self'"
"""The report brings its own strict policy. This one also keeps it from the lead's token."""

router = APIRouter(prefix="/api/lead", dependencies=[Depends(visitors.lead)])
ticketed = APIRouter()


class Named(Body):
    name: str


async def _name(request: Request) -> str:
    return parsed(await request.body(), Named).name


Name = Annotated[str, Depends(_name)]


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


@router.post("/report")
def make_report(request: Request, site: AsLead) -> Response:
    page = site.worker.ask("report")
    return JSONResponse({"page": page, "url": f"report/{request.app.state.tickets.issue(page)}"})


@ticketed.get("/report/{ticket}")
def report(ticket: str, request: Request) -> Response:
    if (page := request.app.state.tickets.redeem(ticket)) is None:
        raise HTTPException(404, "Open the report again from the lead's page.")
    return HTMLResponse(page, headers={"Content-Security-Policy": _REPORT_POLICY})
