"""A pool in which judges have answered every item, and people have labelled a few.

`reading` is the way in. `systems`, `answers` and `labels` each settle one kind of column.
"""
