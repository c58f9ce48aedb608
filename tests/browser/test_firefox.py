# ruff: noqa: F401, F811 (fixtures are imported)
"""The main flows in Firefox, by Selenium: Playwright drives only its own build of it."""

import shutil

import pytest

from tests.browser.rating import deal, png, project_for
from tests.web.serving import ask_about, history, messages, project, serving, stack, url

webdriver = pytest.importorskip("selenium.webdriver")
ui = pytest.importorskip("selenium.webdriver.support.ui")
Keys = webdriver.Keys

OFFLINE = {
    "network.dns.disabled": True,  # The tests' servers go by their address.
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.topsites.contile.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}
"""Firefox's own networking, beyond the updates and reports that geckodriver turns off."""


class Firefox:
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def open(self, address):
        self.driver.get("about:blank")
        self.driver.get(address)

    def until(self, condition):
        return ui.WebDriverWait(self.driver, 30, 0.05).until(lambda _: condition())

    def find(self, selector, text=""):
        """The first visible match that holds the text, once there is one."""
        script = """return [...document.querySelectorAll(arguments[0])].find(
            (each) => each.checkVisibility() && each.textContent.includes(arguments[1]))"""
        return self.until(lambda: self.driver.execute_script(script, selector, text))

    def press(self, *keys, holding=()):
        self.find("#task")
        actions = webdriver.ActionChains(self.driver, duration=0)
        for key in holding:
            actions.key_down(key)
        actions.send_keys(*keys)
        for key in holding:
            actions.key_up(key)
        actions.perform()

    def saved(self):
        self.find("#saving", "All saved")

    def download(self, selector, text):
        before = set(self.downloads.iterdir())
        self.find(selector, text).click()

        def arrived():
            new = list(set(self.downloads.iterdir()) - before)
            return len(new) == 1 and new[0].suffix != ".part" and new[0].read_bytes()

        return self.until(arrived)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """Both programs are named, so Selenium has nothing to look for or download."""
    browser = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (browser and (geckodriver := shutil.which("geckodriver"))):
        pytest.skip("firefox-esr and geckodriver are not both on PATH")
    downloads, options = tmp_path_factory.mktemp("downloads"), webdriver.FirefoxOptions()
    options.binary_location = browser
    options.add_argument("-headless")
    saving = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    for name, value in {**OFFLINE, **saving, "browser.download.alwaysOpenPanel": False}.items():
        options.set_preference(name, value)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SE_OFFLINE", "SE_AVOID_STATS"):
            patch.setenv(name, "true")
        with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
            driver.set_window_size(1200, 900)
            yield Firefox(driver, downloads)


def test_cards_are_rated_changed_and_undone(firefox, project, url, tmp_path):
    (tmp_path / "a.png").write_bytes(png(1920, 1080))
    project.configure(images=tmp_path)
    ask_about(project, {"text": messages(3), "image": ["a.png"] * 3})
    firefox.open(f"{url}/#{project.invite('ann')}")
    firefox.find("#picture img")
    firefox.press("z")
    assert firefox.find("#whole img").size == {"width": 1920, "height": 1080}
    firefox.press(Keys.ESCAPE, "1")
    firefox.find("#picture img")
    firefox.find("#classes button", "ok").click()
    firefox.press(" ", "r", "1", Keys.DOWN, Keys.ENTER, "f", "odd 1", Keys.ENTER, "2")
    firefox.saved()
    assert project.recent("ann")[0].note == "odd 1"
    firefox.driver.refresh()
    firefox.press("u")
    firefox.until(lambda: history(project) == ["spam", "ok", "ok", "spam"])


def test_rules_are_ticked(firefox, stack, tmp_path):
    project = stack.enter_context(project_for("rules", tmp_path))
    deal(project, "rules", messages(3))
    firefox.open(f"{stack.enter_context(serving(project))}/#{project.invite('ann')}")
    firefox.press("1")
    firefox.find("#classes button", "fraud").click()
    firefox.press(Keys.ENTER, Keys.ENTER, "0")
    firefox.saved()
    assert [answer.rules for answer in project.recent("ann")] == [(), ("spam", "fraud")]


def test_spans_are_selected_by_keyboard_and_mouse(firefox, project, url):
    text = "Ada Lovelace 🐺 met Babbage\r\n" + "زار أحمد"
    deal(project, "spans", [text])
    firefox.open(f"{url}/#{project.invite('ann')}")
    firefox.press("x", "n")
    firefox.press(Keys.RIGHT, holding=[Keys.CONTROL, Keys.SHIFT])
    firefox.press("m", "l", "Q7259", Keys.ENTER)
    firefox.press(Keys.END, holding=[Keys.CONTROL])
    firefox.press(Keys.RIGHT * 4, holding=[Keys.SHIFT])
    firefox.press("m")
    ends = """const words = marked.querySelector("mark").nextSibling, range = new Range();
        range.setStart(words, words.data.indexOf("Babbage"));
        range.setEnd(words, range.startOffset + 7);
        const { left, right, y, height } = range.getBoundingClientRect();
        return [left + 1, right - 1].map((x) => [x, y + height / 2].map(Math.round));"""
    start, end = firefox.driver.execute_script(ends)
    drag = webdriver.ActionChains(firefox.driver, duration=50)
    drag.w3c_actions.pointer_action.move_to_location(*start).pointer_down()
    drag.w3c_actions.pointer_action.move_to_location(*end).pointer_up()
    drag.perform()
    firefox.press(Keys.ENTER)
    firefox.saved()
    marked = [(text[span.start : span.end], span.link) for span in project.recent("ann")[0].spans]
    assert marked == [("Ada Lovelace", "Q7259"), ("Babbage", None), ("أحمد", None)]


def test_the_lead_reads_and_downloads_the_report_and_saves_its_chart(firefox, project, url):
    ask_about(project, messages(6))
    project.invite("ann")
    for card, label in zip(project.claim("ann", 6), ["spam", "ok"] * 3, strict=True):
        project.answer("ann", card.task, label)
    project.refill()
    firefox.open(f"{url}/#{project.invite_lead()}")
    frame = firefox.find("iframe")
    assert firefox.download("#download", "").startswith(b"<!doctype html>")
    firefox.driver.switch_to.frame(frame)
    assert firefox.find(".lead").text == project.results()[0].sentences()[0]
    assert firefox.find("figure svg").size["height"] > 100
    for _ in ("in the lead's page", "in the downloaded file"):
        for kind, start in {"PNG": b"\x89PNG", "SVG": b"<svg"}.items():
            content = firefox.download("figure button", kind)
            assert content.startswith(start)
            assert len(content) > 5000
        firefox.open((firefox.downloads / "report.html").as_uri())
