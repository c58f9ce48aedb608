"""One weighted counts table, and the curve and threshold on top of it."""
