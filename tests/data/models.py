from crywolf.data.scores import Need
from crywolf.data.scores.reading import read_labelled


def read_models(y_true, y_scores=None, *, models=None, **reading):
    """The items, and each model's scores."""
    need = Need(labelled=True, several=True, models=models)
    items = read_labelled(y_true, y_scores, need, **reading)
    return items, items.by_model
