"""The rate by people's standard, from judges on every item and labels on a few."""
