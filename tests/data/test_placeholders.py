import pytest

from crywolf.data.formats import formulas


@pytest.mark.parametrize("ending", ["", "\n", "\n9,ok\n" * 40])
def test_a_quoted_placeholder_is_seen_wherever_the_text_is_cut(monkeypatch, ending):
    monkeypatch.setattr(formulas, "_STRETCH", 16)
    for padding in range(40):
        start = "item,label\n" + "1" * padding
        assert formulas.quotes_placeholders(f'{start},"NA"{ending}', ",")
        assert not formulas.quotes_placeholders(f'{start},"NA"" or not!"{ending}', ",")
