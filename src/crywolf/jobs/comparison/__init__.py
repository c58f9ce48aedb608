"""Which of two models is better, from labels where they disagree."""
