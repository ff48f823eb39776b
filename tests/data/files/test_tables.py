import gzip
import io

import pytest
import xlsxwriter

from capsule.data.files.tables import read_table
from capsule.errors import InputError

KNOWN = {"file", "photos", "label", "text"}
ITEMS = [["a.jpg", "NA"], ["b.jpg", "007"], ["c.jpg", "café, null"]]


def cells(text, name="labels.csv"):
    table = read_table(text.encode(), name, KNOWN)
    return table.header, [row.cells for row in table.rows]


def workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for index, row in enumerate(rows):
                sheet.write_row(index, 1, row)
    return stream.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        'file,label\na.jpg,NA\nb.jpg,007\nc.jpg,"café,\xa0null"',
        "\ufeffFile;LABEL\r\na.jpg;NA\r\nb.jpg;007\r\nc.jpg;café, null\r\n",
        "sep=;\nfile;label\na.jpg;NA\nb.jpg;007\nc.jpg;café, null\n",
        "file\tlabel\ra.jpg\tNA\rb.jpg\t007\rc.jpg\tcafe\u0301, null\r",
        '"file"\t"label"\n"a.jpg"\t"NA"\n"b.jpg"\t"007"\n"c.jpg"\t"café, null"\n',
        'Photos\nfile , label\n a.jpg ,NA\xa0\nb.jpg,007\nc.jpg, "café, null" \n',
        "Trip, day 1;;;\n;;;\n;file;;label\n;a.jpg;;NA\n;;;\n;b.jpg;;007;\n;c.jpg;;café, null\n;;;\n",
        'Made by,Ada\nfile,label\na.jpg,NA\nb.jpg,007\nc.jpg,"café, null"\n',
    ],
)
@pytest.mark.parametrize("name", ["LABELS.CSV", "labels.txt"])
def test_every_spelling_gives_the_same_table(text, name):
    assert cells(text, name) == (["file", "label"], ITEMS)


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("a dog, running\na cat\nthe sea\n", "l.txt", [["a dog, running"], ["a cat"], ["the sea"]]),
        ("a;x, y\nb;z, w\n", "l.csv", [["a", "x, y"], ["b", "z, w"]]),
        ("a,dog\nb,text\nc,cat\n", "l.csv", [["a", "dog"], ["b", "text"], ["c", "cat"]]),
        ("dog\ncat\ntext\n", "l.txt", [["dog"], ["cat"], ["text"]]),
        ("My trip\n\na,dog\nb,cat\n", "l.csv", [["a", "dog"], ["b", "cat"]]),
        ("a\nb,cat\nc,dog\n", "l.csv", [["a", ""], ["b", "cat"], ["c", "dog"]]),
        ('a#0\t"Stop , it\na#1\tsays 5"\n', "l.txt", [["a#0", '"Stop , it'], ["a#1", 'says 5"']]),
        ('a#0\t" Hi " , he says\na#1\t" no\n', "l.txt", [["a#0", '" Hi " , he says'], ["a#1", '" no']]),
    ],
)
def test_without_a_header_no_item_is_lost(text, name, expected):
    assert cells(text, name) == (None, expected)


def test_one_column_keeps_its_commas():
    assert cells('label\na dog, running\n"a cat, asleep"\n') == (
        ["label"],
        [["a dog, running"], ["a cat, asleep"]],
    )


def test_lines_count_blank_rows_and_cells_of_several_lines():
    table = read_table(b'Title\n\nfile,label\na,"two\nlines"\n\nb,x\n', "l.csv", KNOWN)
    assert table.rows == [(4, ["a", "two\nlines"]), (7, ["b", "x"])]


def test_workbook_cells_are_text_and_the_sheet_with_a_header_is_read(capsys):
    rows = [["My trip"], [], ["File", "Label"], *ITEMS, [7, 2.5]]
    table = read_table(workbook(notes=[["Read me"]], items=rows), "l.XLSX", KNOWN)
    assert table.header == ["file", "label"]
    assert table.rows == list(enumerate([*ITEMS, ["7", "2.5"]], start=4))
    assert "'items'" in capsys.readouterr().err


def test_flickr8k_captions(shared_data):
    data = (shared_data / "flickr8k" / "captions.txt.gz").read_bytes()
    expected = [
        [cell.strip() for cell in line.split("\t")] for line in gzip.decompress(data).decode().splitlines()
    ]
    table = read_table(data, "captions.txt.gz", KNOWN)
    assert (table.header, len(table.rows)) == (None, 40_455)
    assert [row.cells for row in table.rows] == expected


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (b" \n", "l.csv", "is empty"),
        (b",,\n,,\n", "l.csv", "no rows"),
        (b"file,label\n", "l.csv", "a header but no rows"),
        (b"file,label\na,a dog, running\n", "l.csv", "line 2: 'running' lies beyond"),
        (b'file,label\na,"dog\nb,cat\n', "l.csv", "line 2: a quotation mark is not closed"),
        (b"file,label,Label\na,b,c\n", "l.csv", "2 columns named 'label'"),
        (b"dog\ntext\ncat\n", "l.txt", "line 2: 'text' could be a header"),
        ("file,label\na,café\n".encode("cp1252"), "l.csv", "CSV UTF-8"),
        ("file,label\n".encode("utf-16-le"), "l.csv", "CSV UTF-8"),
        (b"<!DOCTYPE html><p>404", "l.csv", "web page"),
        (b"file,label\n", "l.xlsx", "cannot be read as a workbook"),
        (workbook(empty=[]), "l.xlsx", "is empty"),
        (workbook(items=ITEMS), "l.csv", "workbook or an archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(data, name, message):
    with pytest.raises(InputError, match=message):
        read_table(data, name, KNOWN)
