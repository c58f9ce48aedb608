"""Judging a simulation's count of misses."""

from scipy.stats import binomtest


def assert_rarely_misses(misses, runs, *, allowed=0.05):
    """Fail when so many misses would be surprising from a method that keeps its promise."""
    surprise = binomtest(int(misses), runs, allowed, alternative="greater").pvalue
    assert surprise > 0.01, f"{misses} misses in {runs} runs; at most {allowed:.0%} are allowed"
