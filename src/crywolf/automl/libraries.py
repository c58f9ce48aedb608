"""The check that an adapter's library is installed. crywolf itself depends on none of them."""

from importlib.util import find_spec

from crywolf.errors import CrywolfError


class MissingLibraryError(CrywolfError, ImportError):
    """An adapter was imported without its library."""


def require(module: str, package: str | None = None) -> None:
    """Refuse to go on without `module`, which pip knows as `package`."""
    if find_spec(module) is None:
        raise MissingLibraryError(
            f"This adapter needs {module}, which is not installed.",
            f"Install it with: pip install {package or module}",
        )
