"""Bounded F1 as the objective of other libraries: one thin module for each."""
