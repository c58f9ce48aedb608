"""Thresholds you can defend, and models compared with your reviewers.

Each public name loads its module on first use, so `import crywolf` costs almost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crywolf.data.description import describe as describe
    from crywolf.data.offsets import Span as Span
    from crywolf.data.scores import LabelReading as LabelReading
    from crywolf.data.scores import Reading as Reading
    from crywolf.data.spans import read_spans as read_spans
    from crywolf.errors import CrywolfError as CrywolfError
    from crywolf.jobs.audit.audit import Audit as Audit
    from crywolf.jobs.comparison.comparison import Comparison as Comparison
    from crywolf.jobs.joint.audit import RulesAudit as RulesAudit
    from crywolf.jobs.joint.classes import ClassAudit as ClassAudit
    from crywolf.jobs.joint.study import RulesStudy as RulesStudy
    from crywolf.jobs.mask import mask as mask
    from crywolf.jobs.prevalence import PrevalenceAudit as PrevalenceAudit
    from crywolf.jobs.search.replay import simulate_search as simulate_search
    from crywolf.jobs.search.search import Search as Search
    from crywolf.jobs.spans.comparison import SpanComparison as SpanComparison
    from crywolf.jobs.spans.extraction import Extraction as Extraction
    from crywolf.jobs.split import split as split
    from crywolf.jobs.study import Study as Study
    from crywolf.learn.classes.redefine import redefine_classes as redefine_classes
    from crywolf.learn.hidden import hidden_positives as hidden_positives
    from crywolf.learn.suspects import suspects as suspects
    from crywolf.metrics.accept import accept as accept
    from crywolf.metrics.band import band as band
    from crywolf.metrics.bounded_f1 import bounded_f1 as bounded_f1
    from crywolf.metrics.check import check as check
    from crywolf.metrics.costs import Costs as Costs
    from crywolf.metrics.curve import curve as curve
    from crywolf.metrics.decision import Decision as Decision
    from crywolf.metrics.policy import Policy as Policy
    from crywolf.metrics.prevalence.analysis import prevalence as prevalence
    from crywolf.metrics.rank import rank as rank
    from crywolf.metrics.rules import rules as rules
    from crywolf.metrics.slices import slices as slices
    from crywolf.metrics.slices import watch as watch
    from crywolf.metrics.threshold import threshold as threshold
    from crywolf.project.project import Project as Project
    from crywolf.raters.agreement import agreement as agreement
    from crywolf.raters.by import assess_judges as assess_judges
    from crywolf.raters.by import assess_raters as assess_raters
    from crywolf.raters.by import parity as parity
    from crywolf.raters.consensus import consensus as consensus
    from crywolf.raters.study import study_size as study_size
    from crywolf.report.page import report_html as report_html
    from crywolf.report.page import write_matrix_page as write_matrix_page
    from crywolf.report.page import write_report as write_report
    from crywolf.report.pictures import save_chart as save_chart
    from crywolf.results import Estimate as Estimate
    from crywolf.results import Verdict as Verdict
    from crywolf.store.database import StoreError as StoreError

__version__ = "0.1.0"

_HOMES = {
    "Audit": "jobs.audit.audit",
    "ClassAudit": "jobs.joint.classes",
    "Comparison": "jobs.comparison.comparison",
    "Costs": "metrics.costs",
    "CrywolfError": "errors",
    "Decision": "metrics.decision",
    "Estimate": "results",
    "Extraction": "jobs.spans.extraction",
    "LabelReading": "data.scores",
    "Policy": "metrics.policy",
    "PrevalenceAudit": "jobs.prevalence",
    "Project": "project.project",
    "Reading": "data.scores",
    "RulesAudit": "jobs.joint.audit",
    "RulesStudy": "jobs.joint.study",
    "Search": "jobs.search.search",
    "Study": "jobs.study",
    "Span": "data.offsets",
    "SpanComparison": "jobs.spans.comparison",
    "StoreError": "store.database",
    "Verdict": "results",
    "accept": "metrics.accept",
    "agreement": "raters.agreement",
    "assess_judges": "raters.by",
    "assess_raters": "raters.by",
    "band": "metrics.band",
    "check": "metrics.check",
    "consensus": "raters.consensus",
    "bounded_f1": "metrics.bounded_f1",
    "curve": "metrics.curve",
    "describe": "data.description",
    "hidden_positives": "learn.hidden",
    "mask": "jobs.mask",
    "parity": "raters.by",
    "prevalence": "metrics.prevalence.analysis",
    "rank": "metrics.rank",
    "read_spans": "data.spans",
    "redefine_classes": "learn.classes.redefine",
    "report_html": "report.page",
    "rules": "metrics.rules",
    "save_chart": "report.pictures",
    "simulate_search": "jobs.search.replay",
    "slices": "metrics.slices",
    "split": "jobs.split",
    "study_size": "raters.study",
    "suspects": "learn.suspects",
    "threshold": "metrics.threshold",
    "watch": "metrics.slices",
    "write_matrix_page": "report.page",
    "write_report": "report.page",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]


if not TYPE_CHECKING:  # Hidden from type checkers, so that they still catch a misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'crywolf' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"crywolf.{_HOMES[name]}"), name)
        return globals()[name]
