# ruff: noqa: F401, F811 (fixtures are imported)
from playwright.sync_api import expect

import crywolf as cw
from tests.browser.rating import fits, forgive, png, press, saved, shown, sit
from tests.web.serving import ask_about, history, messages, project, serving, stack, url

MARKUP = '<img src=x onerror="alert(1)"><script>alert(1)</script>'


def test_undo_keeps_the_history_and_keys_do_nothing_in_a_note(project, sit):
    ask_about(project, messages(4))
    page = sit("ann")
    first = shown(page)
    press(page, "1 u f")
    page.keyboard.type("1 2 s u")
    assert shown(page) == first
    press(page, "Enter 2")
    saved(page)
    assert history(project) == ["spam", "undo", "ok"]
    (live,) = project.recent("ann")
    assert (live.card.text, live.label, live.flagged, live.note) == (first, "ok", True, "1 2 s u")


def test_a_held_key_or_a_double_click_answers_one_card(project, sit):
    ask_about(project, messages(9))
    page = sit("ann")
    for key in ("1", "Enter"):
        for _ in range(5):
            page.keyboard.down(key)
        page.keyboard.up(key)
        saved(page)
        page.focus("#classes button >> nth=1")
    page.dblclick("#skip")
    saved(page)
    assert history(project) == ["spam", "ok", "skip"]


def test_a_recent_answer_is_changed_by_keyboard_alone_after_a_reload(project, sit):
    project.configure(guidelines="Adverts are spam.")
    ask_about(project, messages(4))
    page = sit("ann")
    first = shown(page)
    press(page, "1 1")
    saved(page)
    page.reload()
    third = shown(page)
    press(page, "g")
    expect(page.locator(":focus")).to_have_text("Adverts are spam.")
    press(page, "r ArrowDown Enter")
    assert shown(page) == first
    press(page, "2")
    expect(page.locator("#spoken")).to_have_text(f"ok. {third}")
    saved(page)
    assert [answer.label for answer in project.recent("ann")] == ["ok", "spam"]
    expect(page.locator("#count")).to_contain_text("2 ")


def test_unsaved_answers_show_survive_a_reload_and_arrive_once_in_order(project, sit, problems):
    ask_about(project, messages(5))
    page = sit("ann")
    shown(page)

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page.route("**/api/answers", lose_the_reply, times=1)
    press(page, "1")
    page.route("**/api/answers", lambda route: route.abort())
    press(page, "2 u s")
    expect(page.locator("#saving")).to_have_text("4 unsaved")
    page.reload()
    expect(page.locator("#saving")).to_have_text("4 unsaved")
    expect(page.locator("#recent .status")).to_have_text(["unsaved"] * 2)
    assert history(project) == ["spam"]
    page.unroute("**/api/answers")
    saved(page)
    expect(page.locator("#recent .status")).to_have_text(["saved"] * 2)
    assert history(project) == ["spam", "ok", "undo", "skip"]
    forgive(problems, "ERR_FAILED")


def test_unsaved_answers_wait_out_a_revoked_link(project, url, sit, problems):
    ask_about(project, messages(3))
    page = sit("ann")
    shown(page)
    page.route("**/api/answers", lambda route: (project.revoke("ann"), route.continue_()), times=1)
    press(page, "1")
    expect(page.locator("#door")).to_contain_text("keeps your 1 unsaved answer")
    assert history(project) == []
    page.goto(f"{url}/#{project.invite('ann')}")
    saved(page)
    assert history(project) == ["spam"]
    forgive(problems, "401")


def test_a_refused_answer_says_so_and_its_card_comes_back(project, sit, monkeypatch):
    def refuse(*given, **named):
        raise cw.CrywolfError("Not today.", "Try again.")

    ask_about(project, messages(1))
    page = sit("ann")
    with monkeypatch.context() as patch:
        patch.setattr(project, "answer", refuse)
        press(page, "1")
        expect(page.locator("#trouble")).to_contain_text("An answer was not saved. Not today.")
    expect(page.locator("#recent .status")).to_have_text("not saved")
    press(page, "2")
    saved(page)
    assert history(project) == ["ok"]


def test_abandoned_work_goes_to_another_and_a_late_answer_is_kept(project, sit):
    project.configure(lease=1)
    ask_about(project, messages(2))
    ann = sit("ann")
    press(ann, "1")
    left = shown(ann)
    ann.route("**/api/answers", lambda route: held.append(route))  # She has gone quiet.
    held = []
    bob = sit("bob")
    assert shown(bob) == left
    press(bob, "2")
    saved(bob)
    ann.unroute("**/api/answers")
    press(ann, "1")
    saved(ann)
    assert history(project) == ["spam", "ok", "spam"]


def test_two_raters_and_two_projects_in_one_browser_stay_apart(project, url, sit, stack, tmp_path):
    other = cw.Project.create(tmp_path / "other.db", classes=["spam", "ok"], positive="spam")
    for each in (project, stack.enter_context(other)):
        ask_about(each, messages(6))
    ann = sit("ann")
    bob, abroad, bare = (ann.context.new_page() for _ in range(3))
    bob.goto(f"{url}/#{project.invite('bob')}")
    abroad.goto(f"{stack.enter_context(serving(other))}/#{other.invite('ann')}")
    bare.goto(url)
    for page, key in ((ann, "1"), (bob, "2"), (abroad, "s")):
        shown(page)
        page.reload()
        press(page, key)
        saved(page)
        assert "#" not in page.url
    assert [project.recent(name)[0].label for name in ("ann", "bob")] == ["spam", "ok"]
    assert history(other) == ["skip"]
    expect(bare.locator("#door")).to_contain_text("Open your own link")
    assert ann.context.cookies() == []


def test_text_stays_text_however_long_and_in_any_direction(project, sit):
    project.configure(title=MARKUP, question=MARKUP, guidelines=MARKUP, show=["note"])
    project.configure(classes=["spam", "ok", MARKUP])
    text = f"שלום עולם!\r\n{MARKUP}\n" + "🐺" * 7001 + "word " * 30_000 + "the end"
    ask_about(project, {"text": [text], "note": [MARKUP], "unshown": ["private"]})
    page = sit(MARKUP, width=360)
    assert shown(page) == text
    assert page.text_content("#fields") == f"note{MARKUP}"
    assert fits(page)
    start = """() => {
        const first = new Range();
        const text = document.querySelector("#text div").firstChild;
        first.setStart(text, 0), first.setEnd(text, 1);
        return first.getBoundingClientRect().x;
    }"""
    assert page.evaluate(start) > 250
    press(page, "f")
    page.keyboard.insert_text(MARKUP)
    press(page, "Enter 3")
    saved(page)
    lead = sit(width=360)
    expect(lead.locator("#flags td")).to_have_text(["audit-1", *[MARKUP] * 3, "Open"])
    assert fits(lead)
    assert [each.locator("body img, body script").count() for each in (page, lead)] == [0, 0]


def test_many_classes_are_found_by_name_and_digits_keep_their_own_keys(project, sit):
    project.configure(classes=["spam", "ok", "0", "1", *(f"Thème {n}" for n in range(200, 0, -1))])
    ask_about(project, messages(4))
    page = sit("ann")
    press(page, "1 2 /")
    page.keyboard.type("theme 17")
    press(page, "Enter 0")
    saved(page)
    assert history(project) == ["1", "spam", "Thème 17", "0"]


def test_images_are_blurred_until_asked_for_and_run_no_script(project, url, sit, tmp_path):
    (tmp_path / "a.png").write_bytes(png())
    (tmp_path / "b.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30">'
        '<script>console.error("ran")</script></svg>'
    )
    project.configure(images=tmp_path, blur=True)
    kinds = {"a.png": "local", "b.svg": "drawn", f"{url}/remote.png": "remote"}
    ask_about(project, {"image": list(kinds), "text": list(kinds.values())})
    page = sit("ann")
    for done in range(3):
        kind = shown(page)
        assert "blur" in page.evaluate("getComputedStyle(content).filter")
        assert kind not in page.text_content("#spoken") + page.text_content("#recent")
        press(page, "1")
        expect(page.locator("#flagged")).to_contain_text("Show the card")
        assert len(history(project)) == done
        press(page, "v")
        if kind == "remote":
            expect(page.locator("#picture")).to_contain_text("--remote-images")
        else:
            expect(page.locator("#picture img")).to_have_js_property("naturalWidth", 40)
        press(page, "s" if kind == "remote" else "1")
        saved(page)
    assert sorted(history(project)) == ["skip", "spam", "spam"]
