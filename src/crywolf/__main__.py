"""`python -m crywolf` is the `crywolf` command."""

import sys

from crywolf.cli import main

sys.exit(main())
