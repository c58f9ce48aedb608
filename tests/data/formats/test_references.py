import pytest

import crywolf as cw
from crywolf.data.formats.files import parsed
from crywolf.data.formats.format import File
from crywolf.data.formats.references import FORMATS
from crywolf.data.references import citations
from crywolf.data.roles import Wanted

FORMAT = FORMATS[0]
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
    assert sheet.frame["RIS ZZ"][0] == "Unknown\nto us"
    assert "3 of 3 references (1 with no abstract)" in str(sheet.account)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EXPORT.removesuffix("\nER  -\n"), "line 28: .* no ER"),
        (EXPORT.replace("ER  -\n", "", 1), "line 19: .* no ER"),
        (EXPORT.replace("TY  - CONF\n", ""), "line 20: .* no TY"),
    ],
)
def test_a_broken_record_is_refused_and_not_dropped(text, message):
    with pytest.raises(cw.CrywolfError, match=message):
        FORMAT.read(File(text.encode(), "a.ris"), Wanted({}, ()))


def test_a_table_that_quotes_a_record_is_a_table():
    assert not FORMAT.recognises(f'item,text\n1,"{EXPORT}"\n'.encode())
    assert FORMAT.recognises(f'Content: text/plain; charset="UTF-8"\n{EXPORT}'.encode())


RIS = "TY  - JOUR\nTI  - Café hours\nAU  - Doe, J\nAU  - Roe, R\nAB  - 5% slept. None woke.\n"
RIS += (
    "PY  - 2001///\nJO  - Sleep\nDO  - https://doi.org/10.1000/x_1\nPM  - 17\nKW  - nap\nER  - \n\n"
)
ONE_PAPER = {
    "RIS": RIS,
    "one space": RIS.replace("  - ", " - "),
    "retyped": RIS.replace("AB  - ", "AB\xa0\u2013 "),
    "files joined": "\ufeff" + RIS,
    "Cochrane": 'Record #1 of 2\nContent: text/plain; charset="UTF-8"\n\n'
    + RIS.replace("  - ", "  -  ").replace("PM  -  17", "C3  -  PUBMED 17,EMBASE 9"),
    "Scopus": RIS.replace("PM  - 17", "DB  - Scopus\nC2  - 17"),
    "PubMed": "\nPMID- 17\nDP  - 2001 May\nTI  - Café\n      hours\nLID - S1 [pii]\n"
    "LID - 10.1000/x_1 [doi]\nAB  - 5% slept. \n      None woke.\nFAU - Doe, J\nFAU - Roe, R\n"
    "JT  - Sleep\nMH  - nap\n",
    "Web of Science": "FN Clarivate\nVR 1.0\nPT J\nAU Doe, J\n   Roe, R\nTI Café\n   hours\n"
    "SO Sleep\nDE nap\nAB 5% slept.\n   None woke.\nPY 2001\nDI 10.1000/x_1\nPM 17\nER\n\nEF\n",
    "its table": "PT\tAU\tTI\tSO\tDE\tAB\tPY\tDI\tPM\tUT\n"
    "J\tDoe, J; Roe, R\tCafé hours\tSleep\tnap\t5% slept. None woke.\t2001\t10.1000/x_1\t17\t\t\n",
    "EndNote": "%0 Journal Article\n%A Doe, J\n%A Roe, R\n%T Café hours\n%J Sleep\n%D 2001\n"
    "%R 10.1000/x_1\n%X 5% slept.\nNone woke.\n%K nap\n%U https://pubmed.ncbi.nlm.nih.gov/17\n\n",
    "BibTeX": "@ARTICLE{Doe2001,\n Title={Caf{\\'e} {hours}}, author={Doe, J; Roe, R}, year=2001,\n"
    " journal={Sleep}, abstract={5% slept.\n \\textit{None} woke.}, doi={10.1000/x\\_1},\n"
    " pmid={17}, keywords={nap}}\n",
    "EndNote XML": "<record><contributors><authors><author>Doe, J</author><author>Roe, R</author>"
    "</authors><secondary-authors><author>Ed</author></secondary-authors></contributors><titles>"
    "<title><style>Café </style><style>hours</style></title><secondary-title>Sleep"
    "</secondary-title></titles><keywords><keyword>nap</keyword></keywords><dates><year>2001</year>"
    "</dates><abstract>5% slept. None woke.</abstract><electronic-resource-num>10.1000/x_1"
    "</electronic-resource-num><urls><url>https://www.ncbi.nlm.nih.gov/pubmed/17</url></urls>"
    "</record>",
}


def read(kind, text):
    if kind == "BibTeX":
        pytest.importorskip("bibtexparser")
    if kind == "EndNote XML":
        text = f'<?xml version="1.0" encoding="UTF-8" ?><xml><records>{text}</records></xml>'
    return parsed(File(text.replace("\n", "\r\n").encode(), "export.txt"), Wanted({}, ()))


@pytest.mark.parametrize("kind", ONE_PAPER)
def test_every_format_gives_the_same_paper_and_keeps_its_other_tags(kind):
    frame = read(kind, ONE_PAPER[kind] * 2).frame
    paper = "Café hours", "5% slept. None woke.", "Doe, J; Roe, R", "2001", "Sleep", "10.1000/x_1"
    assert citations(frame).rows() == [(*paper, "17")] * 2
    assert "nap" in frame.row(1)
    assert frame["item"].to_list() == ["export-1", "export-2"]


@pytest.mark.parametrize("kind", ["Web of Science", "BibTeX", "EndNote XML"])
def test_a_file_that_was_cut_short_is_refused(kind):
    with pytest.raises(cw.CrywolfError, match=r"line \d+: the record"):
        read(kind, ONE_PAPER[kind] + ONE_PAPER[kind][:-20])


def test_records_with_no_text_under_a_known_tag_are_refused():
    with pytest.raises(cw.CrywolfError, match=r"title or an abstract.*'XX'"):
        read("RIS", "TY  - JOUR\nXX  - A title\nER  - \n")


def test_a_table_of_web_of_science_that_excel_saved_again():
    rows = 'J\tDoe, J\t"The ""best"" naps"\tA\n  \nJ\t"Roe, R"\t"Naps" at "work"\tB\n'
    sheet = read("its table", f"My search\n\nPT\tAU\tTI\tAB\n{rows}")
    found = citations(sheet.frame).select("title", "authors").rows()
    assert found == [('The "best" naps', "Doe, J"), ('"Naps" at "work"', "Roe, R")]
