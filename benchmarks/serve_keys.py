"""From a key press until the next card is painted, in Chromium, against a real server.

python -m benchmarks.serve_keys
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import crywolf as cw
from benchmarks.measure import show
from benchmarks.serve_team import running

PRESSES, PAUSE_MS = 60, 200
SCENES = (
    ("200 characters, 2 classes", 200, 2),
    ("200 characters, 1,000 classes", 200, 1000),
    ("100,000 characters, 2 classes", 100_000, 2),
)
# A message that is posted from a frame's callback arrives just after that frame is painted.
STOPWATCH = """() => {
  window.times = [];
  const shown = () => document.querySelector("#task:not([hidden]) #text > div")?.textContent;
  addEventListener("keydown", (event) => {
    const before = shown();
    const channel = new MessageChannel();
    const look = () => requestAnimationFrame(() => {
      if (shown() && shown() !== before) channel.port2.postMessage(null);
      else look();
    });
    channel.port1.onmessage = () => times.push(performance.now() - event.timeStamp);
    look();
  }, { capture: true });
}"""


def measure(browser, location, length, classes):
    ids = [str(number) for number in range(2 * PRESSES)]
    texts = [(f"Message {item}. " + "Some words to read. " * length)[:length] for item in ids]
    names = [f"class {number}" for number in range(classes)]
    with cw.Project.create(location, classes=names, positive=names[0]) as project:
        project.add_items({"item": ids, "text": texts})
        project.add_scores({"item": ids, "score": np.linspace(0, 1, len(ids))})
        project.audit(threshold=0, only_precision=True, budget=len(ids))
        token = project.invite("rater")
    with running("serve", "--project", location) as (_, said), browser.new_page() as page:
        page.goto(f"{said['url']}/#{token}")
        page.wait_for_selector("#text > div")
        page.wait_for_timeout(4000)  # Or the server's own start would be measured.
        page.evaluate(STOPWATCH)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        for _ in range(PRESSES):
            page.keyboard.press("1")
            page.wait_for_timeout(PAUSE_MS)
        times = page.evaluate("times")
        used = {
            each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]
        }
    figures = (*np.percentile(times, [50, 95, 100]), 1000 * used["TaskDuration"] / PRESSES)
    return [len(times), *(f"{q:.0f}" for q in figures)]


if __name__ == "__main__":
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        show(
            f"Milliseconds from key press to next card, with a press every {PAUSE_MS} ms",
            ["Cards", "Presses", "Median", "p95", "Worst", "Page's CPU per press"],
            [
                [name, *measure(chromium, str(Path(folder, f"{place}.db")), *scene)]
                for place, (name, *scene) in enumerate(SCENES)
            ],
        )
