"""Hidden positives: learning from positive and unlabelled items (PU learning)."""
