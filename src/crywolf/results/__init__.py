"""What every result is made of, and the forms that every result takes."""

from crywolf.results.account import Account
from crywolf.results.estimate import Estimate
from crywolf.results.outcomes import Outcomes
from crywolf.results.result import HIDDEN, Result, Table, Verdict, frozen
from crywolf.results.words import ClassNames

__all__ = [
    "HIDDEN",
    "Account",
    "ClassNames",
    "Estimate",
    "Outcomes",
    "Result",
    "Table",
    "Verdict",
    "frozen",
]
