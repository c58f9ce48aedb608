import gc

import pytest

from crywolf import CrywolfError
from crywolf.data.sources import read_table


@pytest.mark.parametrize("is_on", [True, False])
def test_a_failed_read_leaves_the_collector_as_it_was(tmp_path, is_on):
    (path := tmp_path / "cut.json").write_text('[{"score": 1}, {"sco')
    (gc.enable if is_on else gc.disable)()
    try:
        with pytest.raises(CrywolfError):
            read_table(path)
        assert gc.isenabled() is is_on
    finally:
        gc.enable()
