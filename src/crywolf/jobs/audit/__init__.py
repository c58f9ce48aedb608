"""Planned samples that measure and certify a model with few labels."""
