"""Thin commands over the public library."""
