"""Files and frames in; checked scores and ratings out."""
