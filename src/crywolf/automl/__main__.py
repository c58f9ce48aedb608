"""`python -m crywolf.automl FILE.py` writes bounded F1 out as a stand-alone module."""

from argparse import ArgumentParser

from crywolf.automl.standalone import write_bounded_f1
from crywolf.errors import CrywolfError

parser = ArgumentParser(
    "python -m crywolf.automl",
    description="Write bounded F1 and its auto-sklearn scorer as one file that needs only NumPy.",
)
parser.add_argument("file", help="the module to write, such as bounded_f1.py")
file = parser.parse_args().file
try:
    write_bounded_f1(file)
except CrywolfError as error:
    parser.error(str(error))
print(f"Wrote {file}.")
