import pytest

import crywolf as cw
from crywolf.data.formats.format import File
from crywolf.data.formats.references import FORMAT
from crywolf.data.roles import Wanted

EXPORT = """Provider: A publisher
Content: text/plain

1.
TY  - JOUR
ID  - 1
TI  - Café hours
  and sleep
AU  - Doe, J.
AU  - Roe, R.
AB  - First paragraph.
AB  - Second
paragraph.
ZZ  - Unknown
to us
PY  - 2001
DO  - 10.1/x
ER  -

TY  - CONF
T1  - Older tags
AB  -
N2  - Its abstract.
DO  - 10.1/x
AN  - 007
ER  -
TY  - JOUR
TI  - No abstract
ER  -
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", " \r\n"])
def test_every_record_keeps_its_title_and_all_of_its_abstract(newline):
    text = EXPORT.replace("\n", newline)
    assert FORMAT.recognises(text.encode())
    sheet = FORMAT.read(File(text.encode(), "exports/scopus.ris"), Wanted({}, ()))
    assert sheet.ids().to_list() == ["scopus-1", "scopus-2", "scopus-3"]
    assert sheet.find("text").to_list() == [
        "Café hours and sleep\n\nFirst paragraph. Second paragraph.",
        "Older tags\n\nIts abstract.",
        "No abstract",
    ]
    assert sheet.frame["authors"][0] == "Doe, J.; Roe, R."
    assert sheet.frame["accession"].to_list() == [None, "007", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EXPORT.removesuffix("\nER  -\n"), "line 28: .* no ER"),
        (EXPORT.replace("ER  -\n", "", 1), "line 19: .* no ER"),
        (EXPORT.replace("TY  - CONF\n", ""), "line 25: .* no TY"),
    ],
)
def test_a_broken_record_is_refused_and_not_dropped(text, message):
    with pytest.raises(cw.CrywolfError, match=message):
        FORMAT.read(File(text.encode(), "a.ris"), Wanted({}, ()))


def test_a_table_that_quotes_a_record_is_a_table():
    assert not FORMAT.recognises(f'item,text\n1,"{EXPORT}"\n'.encode())
    assert FORMAT.recognises(f'Content: text/plain; charset="UTF-8"\n{EXPORT}'.encode())
