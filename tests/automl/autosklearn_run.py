"""One small auto-sklearn search, run on Python 3.9 beside the written-out metric."""

import json
from pathlib import Path

import numpy as np
from autosklearn.classification import AutoSklearnClassifier
from autosklearn.ensembles import SingleBest
from autosklearn.metrics import accuracy
from bounded_f1 import autosklearn_scorer

if __name__ == "__main__":
    X, y = np.load("X.npy"), np.load("y.npy")
    half = len(y) // 2
    search = AutoSklearnClassifier(
        metric=autosklearn_scorer(y, **json.loads(Path("goal.json").read_text())),
        scoring_functions=[accuracy],  # The default metric, recorded for comparison.
        include={
            "classifier": ["gaussian_nb", "decision_tree"],
            "feature_preprocessor": ["no_preprocessing"],
        },
        resampling_strategy_arguments={"train_size": 0.5, "shuffle": False},
        smac_scenario_args={"runcount_limit": 3},
        initial_configurations_via_metalearning=0,
        ensemble_class=SingleBest,
        time_left_for_this_task=600,
        memory_limit=16_000,
        tmp_folder="search",
    ).fit(X, y)
    found = {
        "bounded_f1": search.cv_results_["mean_test_score"].tolist(),
        "accuracy": search.cv_results_["metric_accuracy"].tolist(),
        "probabilities": search.predict_proba(X[half:]).tolist(),
    }
    Path("found.json").write_text(json.dumps(found))
