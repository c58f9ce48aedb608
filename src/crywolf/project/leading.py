"""The lead's view: status, the team and the report. None of this may reach a rater."""

import os
from collections.abc import Sequence
from contextlib import suppress

import crywolf as cw
from crywolf.errors import CrywolfError, listing
from crywolf.project import pools
from crywolf.project.analysing import Analysing
from crywolf.project.settings import Settings
from crywolf.project.status import Flag, JobStatus, Member, Status, Team, next_step
from crywolf.results import Result
from crywolf.store import bulk, frames, jobs, people
from crywolf.store.database import Turn
from crywolf.store.schema import Reason, items, raters, ratings


class Leading(Analysing):
    """These run statistics, and can take a second. A server calls them off the answer path."""

    def configure(self, **changes: object) -> Settings:
        """Change some `Settings`. A class that is in use can be neither removed nor respelt."""
        with self._database.writing(Turn.LEAD) as connection:
            old = Settings.read(connection)
            new = old.changed(**changes)
            if gone := [name for name in old.classes if name not in new.classes]:
                gold = frames.read(connection, frames.GOLD)
                used = bulk.count(connection, ratings, ratings.c.label.in_(gone))
                if used or jobs.every_job(connection) or gold is not None:
                    raise CrywolfError(
                        f"The classes {listing(gone)} are in use.",
                        "Keep them, spelt as they are. Classes can be added or put in a new order.",
                    )
            new.write(connection)
        return new

    def status(self) -> Status:
        """The counts, each job's progress and answer so far, and what to do next."""
        each = tuple(self._job_status(job.name) for job in self.jobs())
        with self._database.reading() as connection:
            by_reason = bulk.count_by_reason(connection)
            split, models = frames.read(connection, frames.SPLIT), pools.models(connection)
            size, sample = bulk.count(connection, items), by_reason.get(Reason.SAMPLE, 0)
            return Status(
                items=size,
                raters=bulk.count(connection, raters),
                ratings=sum(by_reason.values()),
                sample=sample,
                flags=len(jobs.flagged(connection)),
                models=tuple(models),
                classes=Settings.read(connection).classes,
                test_items=None if split is None else int((split["side"] == pools.TEST).sum()),
                jobs=each,
                next_step=next_step(size, by_reason.get(Reason.HISTORY, 0), sample, models, each),
                notes=tuple(
                    f"{job.name}: {note}"
                    for job in each
                    for note in (job.answer or {}).get("notes", ())
                    if note.startswith(pools.CHANGED)
                ),
            )

    def team(self) -> Team:
        """Each rater's link and work, and what they flagged."""
        with self._database.reading() as connection:
            everyone, work = people.everyone(connection), jobs.by_rater(connection)
            flagged = jobs.flagged(connection)
        idle = {"answers": 0, "skips": 0, "flags": 0, "seconds": None}
        return Team(
            members=tuple(
                Member(name=row.name, linked=bool(row.linked), **work.get(row.id, idle))
                for row in everyone
            ),
            flags=tuple(Flag(**row._asdict()) for row in flagged),
        )

    def report_results(self, job: str | None = None) -> list[Result]:
        """What the report shows: one job, or else every job from the latest back."""
        names = [each.name for each in self.jobs()][::-1] if job is None else [job]
        found = [result for name in names for result in self.results(name)]
        if not names:
            for analysis in (self.parity, self.curve, self.assess_raters):
                with suppress(CrywolfError):  # Whichever the imported labels allow.
                    found.append(analysis())
        return found or [self.status()]

    def report_html(self, job: str | None = None, *, command: Sequence[str] | None = None) -> str:
        """The report as one page that needs nothing from outside."""
        title = self.settings.title or None
        return cw.report_html(self.report_results(job), title=title, command=command)

    def report(self, path: str | os.PathLike[str] = "report.html", job: str | None = None) -> None:
        """Save the report."""
        cw.write_report(self.report_results(job), path, title=self.settings.title or None)

    def _job_status(self, name: str) -> JobStatus:
        with self._thinking:
            results, advice = self.results(name), self.advice(name)
            with self._database.reading() as connection:
                job = self._job(connection, name)
                answered, waiting, away = jobs.tally(connection, job.id)
        finished = job.drained and not waiting
        most = job.options.get("budget", 0) * job.options.get("overlap", 1)
        return JobStatus(
            name=job.name,
            kind=job.kind,
            state="finished" if finished else "stopped" if job.closed else "running",
            answered=answered,
            waiting=0 if job.closed else waiting,
            away=0 if job.closed else away,
            planned=max(most, answered + waiting),
            answer=results[0].to_dict() if results else None,
            advice=None if advice is None else advice.to_dict(),
        )
