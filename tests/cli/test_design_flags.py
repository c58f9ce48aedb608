"""A design's fields are its command's flags and its project's keywords."""

from dataclasses import fields

from crywolf.cli.work import AuditFlags
from crywolf.jobs.design import SearchDesign
from crywolf.project.audits import AuditOptions
from crywolf.project.search import SearchOptions


def test_a_project_takes_the_fields_of_the_designs():
    assert {*AuditOptions.__annotations__} == {each.name for each in fields(AuditFlags)}
    assert {*SearchOptions.__annotations__} == {each.name for each in fields(SearchDesign)}
