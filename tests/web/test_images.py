import os

import pytest

from crywolf.errors import CrywolfError
from crywolf.web import rater
from tests.web.serving import Caller, ask_about, serving


@pytest.fixture
def folder(tmp_path):
    home = tmp_path.resolve() / "images"
    (home / "spam").mkdir(parents=True)
    (tmp_path / "images-private").mkdir()
    for name in ("spam/1.PNG", "notes.txt", "../secret.png", "../images-private/1.png"):
        (home / name).write_text(name)
    (home / "out.png").symlink_to(tmp_path / "secret.png")
    (home / "up").symlink_to(tmp_path)
    (home / "loop.png").symlink_to(home / "loop.png")
    (home / "alias.png").symlink_to(home / "spam" / "1.PNG")
    os.mkfifo(home / "pipe.png")
    with (home / "huge.png").open("wb") as huge:
        huge.truncate(rater.MOST_IMAGE_BYTES + 1)
    return home


def test_images_in_the_folder_are_read(folder):
    for name in ("spam/1.PNG", "spam\\1.PNG", "alias.png", str(folder / "spam" / "1.PNG")):
        assert rater.read_image(str(folder), name) == (b"spam/1.PNG", "image/png")


def test_nothing_else_is(folder):
    outside = ("../secret.png", "..\\secret.png", "../images-private/1.png", "up/secret.png")
    odd = ("out.png", "loop.png", "pipe.png", "huge.png", "notes.txt", "\0.png", "n" * 5000, None)
    for name in (*outside, *odd, str(folder.parent / "secret.png")):
        with pytest.raises(CrywolfError, match="no such picture"):
            rater.read_image(str(folder), name)
    with pytest.raises(CrywolfError, match="--images"):
        rater.read_image(None, str(folder / "spam" / "1.PNG"))


def test_a_files_name_and_date_stay_on_the_server(project, caller, folder):
    project.configure(images=folder)
    ask_about(project, {"image": ["spam/1.PNG"]})
    ann = caller("ann")
    (card,) = ann.cards()
    reply = ann.get(f"/api/cards/{card['id']}/image")
    assert "spam" not in str(card) + str(reply.headers)
    assert not {"etag", "last-modified"} & set(reply.headers)
    assert reply.content == b"spam/1.PNG"
    assert reply.headers["content-security-policy"].startswith("sandbox")


@pytest.mark.parametrize("allowed", [False, True])
def test_a_remote_image_goes_to_the_browser_only_if_allowed(project, folder, url, allowed):
    project.configure(images=folder)
    ask_about(project, {"image": [remote := f"{url}/picture.png"]})
    with serving(project, remote_images=allowed) as own, Caller(own, project.invite("a")) as ann:
        (card,) = ann.cards()
        assert (remote in str(card)) == allowed
        assert ("https:" in ann.get("/").headers["content-security-policy"]) == allowed
        assert ann.get(f"/api/cards/{card['id']}/image").status_code == 400
