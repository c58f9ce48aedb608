"""The command that serves the labelling page."""

from __future__ import annotations

import json as json_text
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated

from crywolf.cli import options, session, terminal
from crywolf.cli.work import switch, valued
from crywolf.web import address

if TYPE_CHECKING:
    from crywolf.project.project import Project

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
