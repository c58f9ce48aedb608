"""The command to run first on a file."""

from typing import Annotated

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli.outputs import PRINTED, Outputs, answer
from crywolf.cli.scores import AS_LABELLED, LabelOptions


def describe(
    file: Annotated[str, Parameter(help="A table, folder, glob or Spark URL.")],
    /,
    *,
    reading: LabelOptions = AS_LABELLED,
    outputs: Outputs = PRINTED,
) -> None:
    """How crywolf reads a file, and the commands that it can answer.

    Lists each column's role and anything in doubt. The commands are ready to
    paste; where the file can be read in several ways, there is one for each.
    """
    answer(lambda: cw.describe(file, **reading.keywords()), outputs, inputs=[file])
