from hashlib import sha256
from pathlib import Path

import polars as pl

from crywolf.errors import CrywolfError
from crywolf.results import Account
from crywolf.tables.sheet import Sheet


def read_file(source, columns, needed):
    path = Path(source)
    if not path.is_file():
        raise CrywolfError(f"There is no file {path}.", "Check the path.")
    typed = path.suffix == ".parquet"
    frame = pl.read_parquet(path) if typed else pl.read_csv(path, infer_schema=False)
    digest = sha256(path.read_bytes()).hexdigest()
    account = Account(str(path), frame.height, frame.height, sha256=digest)
    return Sheet(
        frame=frame, account=account, rows=range(2 - typed, frame.height + 2 - typed), typed=typed
    )
