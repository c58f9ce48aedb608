"""Whole tables exchanged with other labelling tools."""
