"""Simulated populations and rater teams whose truth is known."""
