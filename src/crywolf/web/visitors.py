"""Who is asking. The token comes in a header, never a cookie, so each tab has its own."""

import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request

from crywolf.errors import CrywolfError
from crywolf.project.cards import Visitor
from crywolf.project.project import Project
from crywolf.web.worker import Worker, WorkerProcess

_TAG, _NUMBER = 12, 4


class Handles:
    """One rater's handles. They outlast a restart and a new link, as unsaved answers must.

    Tasks are numbered as they are queued, so a number out of turn would mark an adjudication. A
    handle hides the number, and means nothing to another rater or in another project.
    """

    def __init__(self, secret: bytes, rater: str) -> None:
        self._key = hmac.digest(secret, rater.encode(), "sha256")

    @property
    def owner(self) -> str:
        """Names this rater of this project, for the browser to file their unsaved answers under."""
        return self._digest(b"owner")[:_TAG].hex()

    def of(self, task: int) -> str:
        tag = self._digest(b"tag%d" % task)[:_TAG]
        return (tag + (task ^ self._mask(tag)).to_bytes(_NUMBER)).hex()

    def task(self, handle: str) -> int:
        try:
            data = bytes.fromhex(handle)
        except ValueError:
            data = b""
        task = int.from_bytes(data[-_NUMBER:]) ^ self._mask(data[:_TAG])
        if not hmac.compare_digest(bytes.fromhex(self.of(task)), data):
            raise CrywolfError("That card is not one of yours.", "Reload the page.")
        return task

    def _mask(self, tag: bytes) -> int:
        return int.from_bytes(self._digest(b"mask" + tag)[:_NUMBER])

    def _digest(self, message: bytes) -> bytes:
        return hmac.digest(self._key, message, "sha256")


router = APIRouter()


@dataclass(frozen=True, kw_only=True)
class Site:
    """What all requests share."""

    project: Project
    worker: Worker | WorkerProcess
    url: str
    remote_images: bool = False


@dataclass(frozen=True)
class Rater:
    site: Site
    name: str
    handles: Handles


def visitor(request: Request) -> Visitor:
    """Looked up for every request, so that revoking a link takes effect at once."""
    site: Site = request.app.state.site
    token = request.headers.get("authorization", "").removeprefix("Bearer ")
    if (found := site.project.identify(token)) is None:
        raise HTTPException(401, "This link does not work.", {"WWW-Authenticate": "Bearer"})
    return found


@router.get("/api/visitor")
def role(request: Request) -> dict[str, str]:
    """Which of the two pages a link is for."""
    return {"role": "lead" if visitor(request).is_lead else "rater"}


def rater(request: Request) -> Rater:
    if (name := visitor(request).rater) is None:
        raise HTTPException(403, "The lead sees results, and so needs a rater's link to rate.")
    site: Site = request.app.state.site
    return Rater(site, name, Handles(request.app.state.secret, name))


def lead(request: Request) -> Site:
    if not visitor(request).is_lead:
        raise HTTPException(403, "This is for the lead alone.")
    site: Site = request.app.state.site
    return site


AsRater = Annotated[Rater, Depends(rater)]
AsLead = Annotated[Site, Depends(lead)]
