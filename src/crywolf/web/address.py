"""Where the server listens, and the address at which people reach it."""

import errno
import ipaddress
import socket
from urllib.parse import urlsplit

from crywolf.errors import CrywolfError, listing

LOOPBACK, PORT = "127.0.0.1", 8000
USUAL_URL = f"http://{LOOPBACK}:{PORT}"
OWN_NAMES = frozenset({"localhost", LOOPBACK, "::1"})
_EXAMPLE = "--url https://labels.example.com"


def link(url: str, token: str) -> str:
    """A secret link. Browsers send what follows the # to no server, so it is in no log."""
    return f"{url}/#{token}"


def checked_url(url: str) -> str:
    """An http or https address as browsers spell it, with no slash at its end."""
    try:
        parts = urlsplit(url.strip())
        name, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        name = ""
    if not name or parts.scheme not in ("http", "https") or set(url) & set("?#@"):
        raise CrywolfError(
            f"{listing([url.rpartition('@')[2]])} is not the plain address of a web page.",
            f"Write it as in {_EXAMPLE}",
        )
    usual = port in (None, 443 if parts.scheme == "https" else 80)
    place = _bracketed(name) if usual else f"{_bracketed(name)}:{port}"
    return f"{parts.scheme}://{place}{parts.path.rstrip('/')}"


def listen(host: str, port: int, url: str | None) -> tuple[socket.socket, str]:
    """A listening socket and its public address. Port 0 takes any free port."""
    url = url and checked_url(url)
    if not 0 <= port <= 65535:
        raise CrywolfError(f"There is no port {port}.", "Give --port a number up to 65535.")
    if not url and _is_everywhere(host):
        raise CrywolfError(
            f"With --host {listing([host])}, the server needs to know the address that raters use.",
            f"Add it, as in --url http://my-computer:{port}, or behind a proxy {_EXAMPLE}",
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        raise _cannot_listen(host, port, error) from None
    # Accepted sockets inherit this. Without it, each reply can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, url or checked_url(f"http://{_bracketed(host)}:{listener.getsockname()[1]}")


def is_exposed(url: str) -> bool:
    """Whether links and items would cross a network unencrypted."""
    parts = urlsplit(url)
    return parts.scheme == "http" and parts.hostname not in OWN_NAMES


def _cannot_listen(host: str, port: int, error: Exception) -> CrywolfError:
    code = getattr(error, "errno", None)
    if code == errno.EADDRINUSE:
        return CrywolfError(
            f"Port {port} is in use, perhaps by another crywolf serve.",
            "Choose another with --port N, or let --port 0 pick a free one.",
        )
    if code == errno.EACCES:
        return CrywolfError(
            f"You may not use port {port}.", f"Choose another, as in --port {PORT}."
        )
    return CrywolfError(
        f"{listing([host])} is not an address of this computer.",
        "Leave out --host to serve this computer alone.",
    )


def _is_everywhere(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_unspecified
    except ValueError:
        return not host


def _bracketed(name: str) -> str:
    return f"[{name}]" if ":" in name else name
