"""Commands on a project's raters: their secret links, and the page that they work on."""

from __future__ import annotations

import json as json_text
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options, session, terminal
from crywolf.cli.outputs import show
from crywolf.cli.work import switch, valued
from crywolf.web import address

if TYPE_CHECKING:
    from crywolf.project.project import Project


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


Port = Annotated[int, valued("The port to listen on. 0 picks a free one.", "N")]


def serve(
    *,
    port: Port = address.PORT,
    host: Annotated[str, valued("The address to listen on.", "ADDRESS")] = address.LOOPBACK,
    url: Annotated[
        str | None, valued("What people type, on a network or behind a proxy.", "URL")
    ] = None,
    remote_images: Annotated[bool, switch("Let browsers load images from other sites.")] = False,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Serve the labelling page and the lead's page, until Ctrl+C.

    On a terminal, or with --json, it prints a new secret link to the lead's page, where each
    rater's link is made. Only this computer can connect, unless --host or a proxy lets others in.
    """
    from crywolf.store.database import location_or_default
    from crywolf.web import server

    def tokens(opened: Project) -> dict[str, str]:
        # Output that is not a terminal is usually a log, which is no place for a secret.
        return {"lead": opened.invite_lead()} if json or sys.stdout.isatty() else {}

    server.serve(
        location_or_default(project),
        host=host,
        port=port,
        url=url,
        remote_images=remote_images,
        ready=announcer(tokens, as_json=json),
    )


def announcer(
    tokens: Callable[[Project], Mapping[str, str]], *, as_json: bool
) -> Callable[[Project, str], None]:
    """Says where the server is, with a link for each of the `tokens`: "rater" and "lead"."""

    def announce(project: Project, url: str) -> None:
        links = {who: address.link(url, token) for who, token in tokens(project).items()}
        lines = [f"Serving {project.location} at {url}. Stop with Ctrl+C."]
        if "rater" in links:
            lines.append(f"Rate here: {links['rater']}")
        if "lead" in links:
            lines.append(f"The lead's page, with results and raters' links: {links['lead']}")
        else:
            lines.append(f"For a link to the lead's page, run: crywolf invite --lead --url {url}")
        terminal.say(json_text.dumps({"url": url, **links}) if as_json else "\n".join(lines))
        if address.is_exposed(url):
            terminal.note(
                "Note: links and items cross the network unencrypted. Unless you trust it, put an "
                "HTTPS proxy in front."
            )

    return announce
