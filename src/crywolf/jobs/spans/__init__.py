"""Audits and comparisons of models that mark spans in texts."""
