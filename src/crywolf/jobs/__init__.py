"""Anything that asks for labels: an audit, a comparison or a search."""
