"""All that a rater's browser can ask. Replies are built field by field, so they stay blind."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response
from pydantic import Field

from crywolf.data.offsets import Span
from crywolf.data.spans import NO_LINK
from crywolf.errors import CrywolfError
from crywolf.project.cards import Answered, Card
from crywolf.store.database import StoreError
from crywolf.web import visitors
from crywolf.web.guard import Body, parsed
from crywolf.web.visitors import AsRater, Rater, Site

MOST_IMAGE_BYTES = 25_000_000
_IMAGE_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")},
    ".jpg": "image/jpeg",
    ".svg": "image/svg+xml",
}


def _described(image: str | None, *, remote: bool) -> dict[str, str] | None:
    """What a card says of its image. A file's name stays here, as `spam/1.png` tells the answer."""
    if not image:
        return None
    start = image[:11].lower()
    if start.startswith(("http://", "https://")):
        problem = "It is on another site. The lead can allow that with --remote-images."
        return {"url": image} if remote else {"problem": problem}
    return {"url": image} if start == "data:image/" else {}


def read_image(folder: str | None, image: str | None) -> tuple[bytes, str]:
    """The bytes and media type of an image in `folder`. No error names the file.

    The server reads no other folder, and never fetches a URL.
    """
    if folder is None:
        raise CrywolfError(
            "The project has no folder of images.",
            "The lead can name it with: crywolf settings --images FOLDER",
        )
    try:
        path = Path(os.path.realpath(Path(folder, (image or "").replace("\\", "/")), strict=True))
        if path.is_relative_to(folder) and path.suffix.lower() in _IMAGE_TYPES and path.is_file():
            with path.open("rb") as file:
                content = file.read(MOST_IMAGE_BYTES + 1)
            if len(content) <= MOST_IMAGE_BYTES:
                return content, _IMAGE_TYPES[path.suffix.lower()]
    except (OSError, ValueError):
        pass
    raise CrywolfError(
        f"The folder of images has no such picture of at most {MOST_IMAGE_BYTES // 10**6} MB.",
        "Flag the card and skip it.",
    )


HAND, RECENT, MOST_AT_ONCE = 3, 20, 50
"""The card on the screen and two ahead; the answers that stay editable; those in one request."""

router = APIRouter(prefix="/api")


class Answer(Body):
    """The project checks the loosely typed fields, so that one bad answer blocks no other."""

    key: str
    card: str
    undo: bool = False
    skip: bool = False
    flag: bool = False
    label: Any = None
    rules: Any = None
    asked: Any = None
    spans: Any = None
    note: Any = None
    seconds: Any = None


class Exchange(Body):
    """`have` names the cards that need not be sent again. `news` asks for progress and settings."""

    answers: list[Answer] = Field([], max_length=MOST_AT_ONCE)
    have: list[str] = Field([], max_length=MOST_AT_ONCE)
    news: bool = False


@router.get("/session")
def session(rater: AsRater) -> Response:
    recent = [
        {"card": _card(rater, each.card), "said": said_in(each)}
        for each in rater.site.project.recent(rater.name, RECENT)
    ]
    return JSONResponse(
        {"rater": rater.name, "owner": rater.handles.owner, "recent": recent, **_news(rater)}
    )


@router.get("/changes")
def changes(rater: AsRater) -> Response:
    """What the lead or another tab may have changed. Asking for it renews no lease."""
    recent = rater.site.project.recent(rater.name, RECENT)
    answers = [(rater.handles.of(each.card.task), said_in(each)) for each in recent]
    return JSONResponse({"settings": settings_of(rater.site), "answers": answers})


@router.post("/answers")
async def exchange(request: Request) -> Response:
    """One thread checks the link and then does the work; a dependency would take a second."""
    body = await request.body()
    return await run_in_threadpool(lambda: _exchange(visitors.rater(request), body))


def _exchange(rater: Rater, body: bytes) -> Response:
    """Store the answers in order, and top up the hand. All but `refused` are then on disk."""
    sent, refused = parsed(body, Exchange), {}
    for place, answer in enumerate(sent.answers):
        try:
            _store(rater, answer)
        except StoreError:
            raise
        except CrywolfError as error:
            refused[place] = str(error)
    reply: dict[str, Any] = {"refused": refused, "blur": rater.site.project.settings.blur}
    if sent.answers and len(sent.have) >= HAND - 1 and not sent.news:
        return JSONResponse(reply)  # Dealing costs as much as saving, so it waits.
    cards = [_card(rater, card) for card in rater.site.project.claim(rater.name, HAND)]
    reply["cards"] = [{"id": card["id"]} if card["id"] in sent.have else card for card in cards]
    return JSONResponse(reply | _news(rater) if sent.news or not cards else reply)


@router.post("/leave")
def leave(rater: AsRater) -> Response:
    rater.site.project.release(rater.name)
    return JSONResponse({})


@router.get("/cards/{handle}")
def card(handle: str, rater: AsRater) -> Response:
    return JSONResponse(_card(rater, _handed(rater, handle)))


@router.get("/cards/{handle}/image")
def image(handle: str, rater: AsRater) -> Response:
    return image_of(_handed(rater, handle), rater.site)


def image_of(card: Card, site: Site) -> Response:
    content, kind = read_image(site.project.settings.images, card.image)
    inert = {"Content-Security-Policy": "sandbox; default-src 'none'"}
    return Response(content, media_type=kind, headers=inert)


def _handed(rater: Rater, handle: str) -> Card:
    return rater.site.project.card(rater.name, rater.handles.task(handle))


def _store(rater: Rater, answer: Answer) -> None:
    project, task = rater.site.project, rater.handles.task(answer.card)
    if answer.undo:
        project.undo(rater.name, task, key=answer.key)
    else:
        project.answer(rater.name, task, **answer.model_dump(exclude={"card", "undo"}))


def _news(rater: Rater) -> dict[str, Any]:
    progress = asdict(rater.site.project.progress(rater.name))
    return {"settings": settings_of(rater.site), "progress": progress}


def settings_of(site: Site) -> dict[str, Any]:
    settings = site.project.settings
    shown = ("title", "question", "guidelines", "classes", "rules", "blur")
    return {name: getattr(settings, name) for name in shown} | {"no_link": NO_LINK}


def _card(rater: Rater, card: Card) -> dict[str, Any]:
    return {"id": rater.handles.of(card.task), **content_of(card, rater.site)}


def content_of(card: Card, site: Site) -> dict[str, Any]:
    return {
        "text": card.text,
        "fields": list(card.fields.items()),
        "image": _described(card.image, remote=site.remote_images),
        "spans": _spans(card.spans if card.kind == "spans" else None),
    }


def said_in(answered: Answered) -> dict[str, Any]:
    """In the form of an `Answer`, since undoing a change sends it back."""
    ticked = {"rules": answered.rules, "asked": answered.asked}
    return {
        **({"label": answered.label} if answered.rules is None else ticked),
        "spans": _spans(answered.spans),
        "skip": answered.skipped,
        "flag": answered.flagged,
        "note": answered.note,
    }


def _spans(spans: Sequence[Span] | None) -> list[dict[str, Any]] | None:
    return None if spans is None else [span._asdict() for span in spans]
