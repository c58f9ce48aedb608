"""Other labelling tools: how each one's export is known and read, and its batch written."""
