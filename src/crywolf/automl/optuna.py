"""Bounded F1 as the value of an Optuna trial."""

from typing import Any

from crywolf.automl.objective import require
from crywolf.errors import CrywolfError
from crywolf.metrics.bounded_f1 import bounded_f1

require("optuna")


def trial_value(
    trial: Any, y_true: Any, y_pred: Any, *, constrain: bool = False, **options: Any
) -> float:
    """What an objective should return: `bounded_f1(y_true, y_pred, **options)`.

    The trial's user attribute `goal_met` records whether both floors were met on these items, and
    is no promise. With `constrain`, a trial that misses one is infeasible too, which keeps it off a
    study's Pareto front.
    """
    study = getattr(trial, "study", None)  # A finished trial that is run again has none.
    if study is not None and all(each.name == "MINIMIZE" for each in study.directions):
        raise CrywolfError(
            "This study minimises, so it would look for the worst bounded F1.",
            "Make it with optuna.create_study(direction='maximize').",
        )
    value = bounded_f1(y_true, y_pred, **options)
    trial.set_user_attr("goal_met", value >= 1)
    if constrain and study is not None:
        trial.set_constraint("goal", 1 - value)
    return value
