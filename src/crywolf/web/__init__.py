"""The labelling page and the lead's page, served over a `Project`."""
