"""`Project`: the store joined to the methods."""
