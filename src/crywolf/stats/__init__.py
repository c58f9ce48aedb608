"""Intervals, tests and forecasts: arrays in, numbers out."""
