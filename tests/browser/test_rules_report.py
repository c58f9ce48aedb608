import polars as pl

import crywolf as cw
from tests.metrics.rule_tables import long, wide
from tests.report.examples import HOSTILE_CLASS


def test_the_report_opens_with_one_table_and_each_rule_opens_to_its_slider(visit, tmp_path):
    table = long(wide(800)).with_columns(pl.col("rule").replace("spam", HOSTILE_CLASS))
    found = cw.rules(table, precision=0.85)
    cw.write_report(found, path := tmp_path / "rules.html")
    page = visit(path.as_uri(), width=900)
    first = page.locator("table").first
    assert first.locator("thead th").all_inner_texts()[:4] == [
        "Rule",
        "Verdict",
        "Threshold",
        "Work saved",
    ]
    assert first.bounding_box()["y"] < 300
    assert not page.get_by_role("slider").count()
    for opened, rule in enumerate(("hate", HOSTILE_CLASS), 1):
        first.get_by_role("link", name=rule).click()
        section = page.locator("details[open]", has=page.locator("summary", has_text=rule))
        shown = section.locator("[data-show=threshold]")
        assert float(shown.inner_text()) == found.decisions[rule].threshold
        section.get_by_role("slider").press("End")
        assert float(shown.inner_text()) < found.decisions[rule].threshold
        assert section.locator(".wide .ring").is_visible()
        assert page.get_by_role("slider").count() == opened
    assert page.evaluate("window.hit") is None
