"""New classes for a project's items."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import crywolf as cw
from crywolf.project.base import Base
from crywolf.project.learning import project_features

if TYPE_CHECKING:
    from crywolf.learn.classes.result import NewClasses


class Redefining(Base):
    def redefine_classes(
        self, constraints: object = None, *, use: Sequence[str] | None = None, **options: Any
    ) -> "NewClasses":
        """`cw.redefine_classes` on the items and their consensus labels, off the test side.

        It only proposes: the project's classes and ratings stay as they are.
        """
        features = project_features(self._database, use=use)
        return cw.redefine_classes(features, constraints=constraints, **options)
