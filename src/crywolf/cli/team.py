"""Commands on a project's raters and their secret links."""

import json as json_text
from typing import Annotated

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options, session, terminal
from crywolf.cli.outputs import show
from crywolf.cli.work import switch, valued
from crywolf.web import address

Names = Annotated[str, Parameter(help="The raters, by name.")]


def invite(
    *raters: Names,
    lead: Annotated[bool, switch("Make a link to the lead's pages.")] = False,
    url: Annotated[str, valued("Where people reach the server.", "URL")] = address.USUAL_URL,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Make a secret link for each of these raters, adding those who are new."""
    from crywolf.results.words import printable

    _require_someone(raters, lead, "invite")
    url = address.checked_url(url)
    with session.opened(project) as opened:
        tokens: list[tuple[str | None, str]] = [(name, opened.invite(name)) for name in raters]
        tokens += [(None, opened.invite_lead())] if lead else []
    links = [{"rater": name, "link": address.link(url, token)} for name, token in tokens]
    lines = (f"{printable(each['rater'] or 'The lead')}: {each['link']}" for each in links)
    terminal.say(json_text.dumps({"links": links}) if json else "\n".join(lines))
    terminal.note("Send each link to its owner alone. It cannot be shown again.")


def revoke(
    *raters: Names,
    lead: Annotated[bool, switch("End the lead's links.")] = False,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """End these raters' links. Their ratings stay."""
    from crywolf.results.words import counted

    _require_someone(raters, lead, "revoke")
    with session.opened(project) as opened:
        ended = sum(map(opened.revoke, raters)) + (opened.revoke_lead() if lead else 0)
    terminal.say(
        json_text.dumps({"revoked": ended}) if json else f"Ended {counted(ended, 'link')}."
    )


def team(*, project: session.Location = None, json: options.Json = False) -> None:
    """Each rater's link and work so far, and what they flagged."""
    with session.opened(project) as opened:
        show(opened.team(), as_json=json)


def _require_someone(raters: tuple[str, ...], lead: bool, command: str) -> None:
    if not raters and not lead:
        raise cw.CrywolfError("Nobody is named.", f"Run: crywolf {command} NAME, or give --lead.")
