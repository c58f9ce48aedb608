"""One job for several rules or classes, in which each item is read once."""
