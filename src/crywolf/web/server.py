"""The web application: two pages that hold no data, their files and calls, and serving them."""

import gc
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.resources import files

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse, Response
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from crywolf.errors import CrywolfError
from crywolf.project.project import Project
from crywolf.store.database import Location, StoreError
from crywolf.web import lead, rater, visitors
from crywolf.web.address import listen
from crywolf.web.guard import MOST_REQUEST_BYTES, Guard
from crywolf.web.visitors import Site
from crywolf.web.worker import WorkerProcess

_UNAVAILABLE = "The project cannot be read or written just now."


def create_app(site: visitors.Site) -> ASGIApp:
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        max_body_size=MOST_REQUEST_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys((CrywolfError, HTTPException), _explain),
    )
    app.state.site, app.state.secret = site, site.project.secret()
    app.state.tickets = lead.Tickets()
    for router in (visitors.router, rater.router, lead.router, lead.ticketed):
        app.include_router(router)
    for path, content, kind in _files():
        app.add_route(path, _sender(content, kind))
    return Guard(app, site.url, site.remote_images)


def _files() -> Iterator[tuple[str, str, str]]:
    """Read once, so that no request names a file on disk."""
    pages = Environment(
        loader=PackageLoader("crywolf.web"), autoescape=True, undefined=StrictUndefined
    )
    for path, name in (("/", "rater"), ("/lead", "lead")):
        yield path, pages.get_template(f"{name}.html").render(page=name), "text/html"
    look = files("crywolf.report").joinpath("assets", "report.css")
    for file in (look, *files("crywolf.web").joinpath("static").iterdir()):
        if kind := {"css": "text/css", "js": "text/javascript"}.get(file.name.rpartition(".")[2]):
            yield f"/static/{file.name}", file.read_text("utf-8"), kind


def _sender(content: str, kind: str) -> Callable[[Request], Awaitable[Response]]:
    async def send(request: Request) -> Response:
        return Response(content, media_type=kind)

    return send


async def _explain(request: Request, error: Exception) -> Response:
    """Every error is a sentence. A 503 means that the same request is worth repeating."""
    if isinstance(error, HTTPException):
        return PlainTextResponse(error.detail, error.status_code, error.headers)
    if isinstance(error, StoreError):
        _tell_once(str(error), int(time.monotonic() // 60))
        return PlainTextResponse(_UNAVAILABLE, 503)  # Its own words say where the project is.
    return PlainTextResponse(str(error), 400)


@lru_cache(maxsize=8)
def _tell_once(trouble: str, minute: int) -> None:
    """Every rater's page retries, and the terminal needs to hear of it only once a minute."""
    logging.getLogger("crywolf").error(trouble)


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
        with listener, WorkerProcess(location) as worker, suppress(KeyboardInterrupt):
            site = Site(project=project, worker=worker, url=url, remote_images=remote_images)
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
