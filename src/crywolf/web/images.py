"""Cards' images. The server reads only the declared folder, and never fetches a URL."""

import os
from pathlib import Path

from crywolf.errors import CrywolfError

MOST_BYTES = 25_000_000
_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")},
    ".jpg": "image/jpeg",
    ".svg": "image/svg+xml",
}


def described(image: str | None, *, remote: bool) -> dict[str, str] | None:
    """What a card says of its image. A file's name stays here, as `spam/1.png` tells the answer."""
    if not image:
        return None
    start = image[:11].lower()
    if start.startswith(("http://", "https://")):
        problem = "It is on another site. The lead can allow that with --remote-images."
        return {"url": image} if remote else {"problem": problem}
    return {"url": image} if start == "data:image/" else {}


def read(folder: str | None, image: str | None) -> tuple[bytes, str]:
    """The bytes and media type of an image in `folder`. No error names the file."""
    if folder is None:
        raise CrywolfError(
            "The project has no folder of images.",
            "The lead can name it with: crywolf settings --images FOLDER",
        )
    try:
        path = Path(os.path.realpath(Path(folder, (image or "").replace("\\", "/")), strict=True))
        if path.is_relative_to(folder) and path.suffix.lower() in _TYPES and path.is_file():
            with path.open("rb") as file:
                content = file.read(MOST_BYTES + 1)
            if len(content) <= MOST_BYTES:
                return content, _TYPES[path.suffix.lower()]
    except (OSError, ValueError):
        pass
    raise CrywolfError(
        f"The folder of images has no such picture of at most {MOST_BYTES // 10**6} MB.",
        "Flag the card and skip it.",
    )
