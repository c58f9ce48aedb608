"""Running the pages for a project until the process is told to stop."""

import gc
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from crywolf.project.base import Location
from crywolf.project.project import Project
from crywolf.web.address import listen
from crywolf.web.app import create_app
from crywolf.web.backstage import Offstage
from crywolf.web.visitors import Site


def serve(
    location: Location,
    *,
    host: str,
    port: int,
    url: str | None = None,
    remote_images: bool = False,
    ready: Callable[[Project, str], None],
) -> None:
    """`ready(project, url)` is called once connections are accepted."""
    with Project.open(location) as project:
        listener, url = listen(host, port, url)
        with listener, Offstage(location) as backstage, suppress(KeyboardInterrupt):
            site = Site(project=project, backstage=backstage, url=url, remote_images=remote_images)
            server = server_for(site)
            gc.freeze()  # Or a full collection would stop every rater to sweep the libraries.
            ready(project, url)
            server.run([listener])


def server_for(site: Site) -> uvicorn.Server:
    """It logs no requests, and believes no proxy's headers."""
    config = uvicorn.Config(
        create_app(site),
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
    )
    config.load()
    return uvicorn.Server(config)
