"""Search: active learning that finds nearly all of a rare class, and knows when to stop."""
