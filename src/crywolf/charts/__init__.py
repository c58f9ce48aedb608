"""Arrays in, Altair charts out. Import this package only to draw."""
