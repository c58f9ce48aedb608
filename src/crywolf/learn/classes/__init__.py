"""New classes from the features and from an expert's matrix of what to merge and keep apart."""
