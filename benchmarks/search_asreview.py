"""ASReview's side of `benchmarks.search`, run by a Python that has asreview 3 installed.

Reads texts, labels and each run's first items as JSON, and prints each run's reading order.
"""

import json
import sys

import asreview
import numpy as np
import pandas as pd
from asreview.models.models import get_ai_config


class Reached:
    def __init__(self, positives):
        self.positives = positives

    def stop(self, results, data):
        return results["label"].sum() >= self.positives


def main():
    job = json.load(sys.stdin)
    labels, features, orders = np.array(job["labels"]), None, []
    for first in job["firsts"]:
        cycle = asreview.ActiveLearningCycle.from_meta(get_ai_config()["value"])
        cycle.n_query = job["batch"]
        if features is None:
            features = cycle.transform(pd.DataFrame({"title": "", "abstract": job["texts"]}))
        run = asreview.Simulate(
            features,
            labels,
            cycle,
            stopper=Reached(job["needed"]),
            skip_transform=True,
            print_progress=False,
        )
        run.label(first)
        run.review()
        orders.append([int(each) for each in run._results["record_id"]])
    json.dump({"version": asreview.__version__, "orders": orders}, sys.stdout)


if __name__ == "__main__":
    main()
