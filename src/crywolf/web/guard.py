"""What every request passes first, the limits on its JSON, and the headers of every response."""

import json
from typing import Any, TypeVar
from urllib.parse import urlsplit

from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crywolf.web.address import OWN_NAMES

# Firefox takes the saving of a chart in the report's frame for a visit of that frame to a blob.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "frame-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'; img-src data:"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_FOREIGN_HOST = (
    "This server does not answer at that address. For a team on a network, or behind a proxy, "
    "start it with the address that people type: crywolf serve --url ADDRESS"
)
_FOREIGN_SITE = (
    "Requests from other sites are refused. If this server is behind a proxy, start it with the "
    "address that people type: crywolf serve --url ADDRESS"
)


class Guard:
    """Refuses other hosts' names, which DNS rebinding needs, and other sites' requests."""

    def __init__(self, app: ASGIApp, url: str, remote_images: bool) -> None:
        public = urlsplit(url)
        self._app, self._origin = app, f"{public.scheme}://{public.netloc}"
        self._names = OWN_NAMES | {public.hostname}
        policy = _POLICY + (" https: http:" if remote_images else "")
        self._headers = {**_HEADERS, "Content-Security-Policy": policy}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if _name_in(host) not in self._names:
            return PlainTextResponse(_FOREIGN_HOST, 400)
        ours = headers.get("origin") in (None, self._origin, f"http://{host}")
        direct = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        # A link in an email or a chat leads to the bare page, which holds no data.
        follows_link = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        return None if ours and (direct or follows_link) else PlainTextResponse(_FOREIGN_SITE, 403)


def _name_in(host: str) -> str:
    """Any port will do, so that a tunnel works."""
    name, colon, port = host.rpartition(":")
    return (name if colon and port.isdecimal() else host).strip("[]")


MOST_REQUEST_BYTES = 2_000_000
MOST_DEPTH = 10
_MOST_DIGITS = 18


class Body(BaseModel):
    """A request's body, or part of one. No field is converted, and none may be added."""

    model_config = ConfigDict(extra="forbid", strict=True)


_Body = TypeVar("_Body", bound=Body)


def parsed(content: bytes, kind: type[_Body]) -> _Body:
    try:  # Pydantic's own parser would refuse every answer for half an emoji in one note.
        value = json.loads(content, parse_int=_number)
        if not _too_deep(value):
            return kind.model_validate(value)
    except RecursionError:
        pass
    except ValueError:
        raise HTTPException(422, "The server did not understand the request.") from None
    raise HTTPException(400, f"The request is nested more than {MOST_DEPTH} levels deep.")


def _number(digits: str) -> float:
    """JSON puts no bound on a whole number, but floats and databases do."""
    return int(digits) if len(digits) <= _MOST_DIGITS else float(digits)


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_DEPTH):
        inside = (each.values() if isinstance(each, dict) else each for each in _nests(level))
        level = [part for parts in inside for part in parts]
    return bool(_nests(level))


def _nests(values: list[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, dict | list)]
