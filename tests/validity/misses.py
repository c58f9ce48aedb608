"""Judging a simulation's count of misses."""

from scipy.stats import binomtest


def _surprise(misses, runs, allowed):
    return binomtest(int(misses), runs, allowed, alternative="greater").pvalue


def assert_rarely_misses(misses, runs, *, allowed=0.05):
    """Fail when so many misses would be surprising from a method that keeps its promise."""
    message = f"{misses} misses in {runs} runs; at most {allowed:.0%} are allowed"
    assert _surprise(misses, runs, allowed) > 0.01, message


def assert_keeps_its_risk(misses_at, runs, *, risk=0.05):
    """A promise holds at `risk`, in a simulation that is sharp enough to notice twice that risk.

    `misses_at(risk)` counts the misses in `runs` seeded runs of the method, asked for that risk.
    """
    assert_rarely_misses(misses_at(risk), runs, allowed=risk)
    doubled = misses_at(2 * risk)
    message = f"At twice the risk there are only {doubled} misses in {runs}: this cannot fail"
    assert _surprise(doubled, runs, risk) <= 0.01, message
