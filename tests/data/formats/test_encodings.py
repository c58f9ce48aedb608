import gzip
import json
import zipfile

import polars as pl
import pytest

import crywolf as cw
from crywolf.data.engines.files import scanned
from crywolf.data.roles import Wanted
from crywolf.data.sources import read_table
from crywolf.tables.exports import read_export

TEXTS = {
    "cp1251": "Купите подписчиков недорого",
    "cp1250": "Příliš žluťoučký kůň",
    "shift_jis": "これは迷惑メールです。表示しない",
    "gbk": "这是一条正常的评论",
    "cp1252": "Crème brûlée für 5 €",
    "utf-16": "Zoë 日本語 🐺",
    "utf-16-le": "Zoë 日本語 🐺",
    "utf-8": "Zoë 日本語 🐺",
    "utf-8-sig": "Zoë 日本語 🐺",
}
# One letter, which only the user can place.
SHORT = "item,text\na,Я\n".encode("mac_cyrillic")


def table(text, plain_rows=0):
    return "item,text\n" + "".join(f"{n},plain words\n" for n in range(plain_rows)) + f"a,{text}\n"


def in_blocks(path, encoding=None):
    scan = scanned(str(path), Wanted({}, (), encoding=encoding), lambda head: [], always=True)
    return scan.frame.collect()["text"]


@pytest.mark.parametrize("plain_rows", [0, 40_000])
@pytest.mark.parametrize("encoding", TEXTS)
def test_text_is_read_however_late_it_comes(saved, monkeypatch, encoding, plain_rows):
    monkeypatch.setattr("crywolf.data.engines.files._BLOCK", 200_001)
    path = saved(table(TEXTS[encoding], plain_rows).encode(encoding))
    expected = ["plain words"] * plain_rows + [TEXTS[encoding]]
    assert read_table(path).frame["text"].to_list() == expected
    assert in_blocks(path).to_list() == expected


@pytest.mark.parametrize("encoding", TEXTS)
def test_json_on_one_long_line(saved, encoding):
    records = [{"text": "plain words"}] * 15_000 + [{"text": TEXTS[encoding]}]
    path = saved(json.dumps(records, ensure_ascii=False).encode(encoding))
    assert read_table(path).frame["text"][-1] == TEXTS[encoding]


@pytest.mark.parametrize(
    "text", ["~{<:Ky~}", "\x1b$B$3$s\x1b(B", "+AGE-", "<meta charset=koi8-r> é", "Ã©", "ѧУ"]
)
def test_valid_utf8_is_never_taken_for_anything_else(saved, text):
    assert read_table(saved(table(text))).frame["text"].to_list() == [text]


def test_a_named_encoding_reaches_every_kind_of_source(tmp_path, saved):
    (folder := tmp_path / "folder").mkdir()
    (folder / "a.csv").write_bytes(SHORT)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", SHORT)
    for source in (saved(SHORT), saved(gzip.compress(SHORT), "a.gz"), folder, tmp_path / "a.zip"):
        assert read_table(source).frame["text"].to_list() != ["Я"]
        assert read_table(source, encoding="mac-cyrillic").frame["text"].to_list() == ["Я"]
    assert in_blocks(folder, "mac-cyrillic").to_list() == ["Я"]
    export = saved("HITId,WorkerId,Answer.x\nH,W,Я\n".encode("mac_cyrillic"))
    assert read_export(export, encoding="mac-cyrillic").ratings["label"].to_list() == ["Я"]


def test_each_file_of_a_folder_has_its_own_encoding(tmp_path):
    for encoding, text in TEXTS.items():
        (tmp_path / f"{encoding}.csv").write_bytes(table(text).encode(encoding))
    assert sorted(read_table(tmp_path).frame["text"]) == sorted(TEXTS.values())
    assert sorted(in_blocks(tmp_path)) == sorted(TEXTS.values())


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        (b"item,text\na,b\n", "klingon", "no encoding 'klingon'"),
        (b"item,text\na,b\n", "base64", "no encoding 'base64'"),
        (b"item,text\na,b\n", "", "no encoding ''"),
        (b"item,text\na,b\n", "utf-16", "line 1 is not text in the encoding utf-16"),
        (table("Привет", 30_000).encode("cp1251"), "utf8", "line 30,002 is not text"),
        (table("Привет").encode(), "cp1251", "is in UTF-8, and not in cp1251"),
        (table("Привет").encode("utf-16"), "cp1251", "name its encoding"),
        (table("Привет").encode("utf-16")[:-1], None, "line 2 is not text"),
        (table("Привет").encode()[:-2], None, "line 2 is not text"),
        (table("Привет" * 10_000).encode() + b"b,caf\xe9\n", None, "line 3 is not text"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_an_unknown_or_wrong_encoding_is_refused(saved, content, encoding, message):
    for read in (read_table, in_blocks):
        with pytest.raises(cw.CrywolfError, match=message):
            read(saved(content), encoding=encoding)


@pytest.mark.parametrize("plain_rows", [0, 40_000])
@pytest.mark.parametrize("text", [*sorted(set(TEXTS.values())), "é", "it\u2019s"])
def test_utf8_with_a_stray_byte_is_refused_at_its_line(saved, text, plain_rows):
    sound, stray = table(text, plain_rows).encode(), b"b,caf\xe9 noir\n"
    early = sound.replace(b"\n", b"\n" + stray, 1)
    for content, line in ((sound + stray, plain_rows + 3), (early, 2)):
        for read in (read_table, in_blocks):
            with pytest.raises(cw.CrywolfError, match=f"line {line:,} is not text in .* utf-8"):
                read(saved(content))


def test_old_text_that_is_mostly_valid_utf8_can_be_named(saved):
    path = saved(table("学校学校中").encode("gbk"))
    assert read_table(path, encoding="gbk").frame["text"].to_list() == ["学校学校中"]


def test_a_binary_format_has_no_encoding_to_name(tmp_path):
    pl.DataFrame({"text": ["Я"]}).write_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet", encoding="cp1251").frame["text"].to_list() == ["Я"]
