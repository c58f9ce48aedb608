"""Who is asking. The token comes in a header, never a cookie, so each tab has its own."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request

from crywolf.project.cards import Visitor
from crywolf.project.project import Project
from crywolf.web.backstage import Backstage, Offstage
from crywolf.web.handles import Handles

router = APIRouter()


@dataclass(frozen=True, kw_only=True)
class Site:
    """What all requests share."""

    project: Project
    backstage: Backstage | Offstage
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
