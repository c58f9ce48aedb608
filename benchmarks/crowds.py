"""What `parity` and `judges` say of public crowds: python -m benchmarks.crowds"""

from collections import Counter

import crywolf as cw
from benchmarks.measure import DATA, show

CROWDS = DATA / "crowd"
JUDGED = {
    "llm_10k_prompts": "Prompt quality, 1 to 5",
    "llm_cebab_aspects": "Restaurant aspects",
    "llm_framing": "News framing",
    "llm_mtbench": "MT-Bench preferences",
}


def complaints():
    folder = CROWDS / "cebab_complaint"
    found = cw.parity(folder / "items.parquet", folder / "ratings.parquet")
    people = found.human
    rows = [("Today", "0%", f"{1000 * (1 - people.precision.value):.0f}")]
    for name in ("safe", "limit", "matched"):
        point = getattr(found, name)
        overruled = 1000 * (1 - point.pipeline_precision.value)
        rows.append((f"`{name}`", f"{point.share.value:.1%}", f"{overruled:.0f}"))
    show(
        f"CEBaB: raters' precision {people.precision.value:.1%}, recall {people.recall.value:.1%}",
        ("", "Share taken over", "Overruled per 1,000 positive calls"),
        rows,
    )


def judged(name):
    found = cw.assess_judges(CROWDS / name / "judges.parquet", CROWDS / name / "ratings.parquet")
    verdicts = Counter(each.verdict for each in found.judges)
    return (
        JUDGED[name],
        f"{found.items:,}",
        f"{found.human.value:.3f}",
        f"{max(each.kappa.value for each in found.judges):.3f}",
        " / ".join(str(verdicts[each]) for each in ("met", "undecided", "not_met")),
    )


if __name__ == "__main__":
    complaints()
    heads = ("Task", "Items", "A rater's kappa", "The best judge's", "Yes / undecided / no")
    show("Six LLMs as judges", heads, map(judged, JUDGED))
