"""Models that make the most of an expert's time: search, classes and noisy labels."""
