import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from capsule.data.files import number_text
from capsule.data.files.embeddings import read_distances, read_embeddings
from capsule.errors import InputError

VALUES = np.random.default_rng(0).normal(size=(5, 4))
IDS = ["NA", "007", "a, b", "café", "#1"]
NUMBERS = ["31", "7", "1200", "8", "2"]
FRAME = pd.DataFrame(VALUES)
NAMED = FRAME.add_prefix("PC_")
SQUARE = np.abs(VALUES[:, :1] - VALUES[:, 0])


@pytest.fixture(autouse=True, params=["by row", "polars"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(number_text, "POLARS_FROM_BYTES", 0 if request.param == "polars" else 10**9)


def savetxt(values=VALUES, **options):
    stream = io.StringIO()
    np.savetxt(stream, values, **options)
    return stream.getvalue()


def bare(frame, **options):
    return frame.to_csv(index=False, header=False, **options)


SPELLINGS = {
    "savetxt": (savetxt(), None),
    "savetxt, aligned": (savetxt(fmt="%26.17g"), None),
    "savetxt, comments": (savetxt(header="made on 2 May\na b c d"), None),
    "savetxt, numbered header": (savetxt(header="0,1,2,3", delimiter=","), None),
    "savetxt, counter": (savetxt(np.c_[np.arange(5), VALUES]), None),
    "savetxt, ids": (savetxt(np.c_[list(map(int, NUMBERS)), VALUES], header="id a b c d"), NUMBERS),
    "bare": (bare(FRAME), None),
    "spaces": (bare(FRAME).replace(",", " , "), None),
    "trailing commas": ("a,b,c,d\n" + bare(FRAME).replace("\n", ",\n"), None),
    "pandas": (FRAME.to_csv(), None),
    "pandas, no index": (FRAME.to_csv(index=False), None),
    "pandas, no header": (FRAME.to_csv(header=False), None),
    "pandas, saved twice": (pd.read_csv(io.StringIO(FRAME.to_csv()), dtype=str).to_csv(), None),
    "pandas, ids": (FRAME.set_axis(IDS).to_csv(), IDS),
    "pandas, named index": (FRAME.set_axis(IDS).rename_axis("gene").to_csv(), IDS),
    "pandas, shuffled index": (FRAME.set_axis(NUMBERS).to_csv(), NUMBERS),
    "ids last": (FRAME.assign(barcode=IDS).to_csv(), IDS),
    "ids and annotations": (NAMED.assign(id=IDS, kind=list("aabbb"), cluster=[1, 1, 2, 0, 2]).to_csv(), IDS),
    "counter last": (bare(FRAME.assign(n=range(5))), None),
    "numeric ids last": (NAMED.assign(patient=NUMBERS).to_csv(index=False), NUMBERS),
    "classes": (NAMED.assign(leiden=[0, 1, 1, 0, 1], species=list("aabbb")).to_csv(), None),
    "R, saved twice": (NAMED.reset_index(names="X").set_axis(range(1, 6)).to_csv(), None),
    "Markdown": (f"```csv\n{bare(FRAME)}```\n", None),
    "ids, no header": (FRAME.set_axis(IDS).to_csv(header=False, sep="\t"), IDS),
    "numeric ids, no header": (FRAME.set_axis(NUMBERS).to_csv(header=False), NUMBERS),
    "numeric ids, any name": (NAMED.set_axis(NUMBERS).rename_axis("patient").to_csv(), NUMBERS),
    "padded ids": (
        FRAME.set_axis(["01", "02", "03", "04", "10"]).to_csv(header=False),
        ["01", "02", "03", "04", "10"],
    ),
    "R write.csv": (NAMED.set_axis(list("12345")).to_csv(quoting=2), None),
    "R write.table": (NAMED.set_axis(IDS).to_csv(sep=" ", quoting=2, index_label=False), IDS),
    "R write.table, counter": (NAMED.set_axis(range(1, 6)).to_csv(sep="\t", index_label=False), None),
    "decimal commas": (bare(FRAME, sep=";", decimal=","), None),
    "quoted decimal commas": (bare(FRAME, decimal=","), None),
    "Excel": (
        "\ufeffsep=;\r\n" + NAMED.set_axis(IDS).to_csv(sep=";", decimal=",", lineterminator="\r\n"),
        IDS,
    ),
    "byte-order mark": ("\ufeff" + bare(FRAME), None),
    "title and gaps": ("Run 3,,,\n,,,\n" + NAMED.to_csv(index=False).replace("\n", "\n\n") + ",,,\n", None),
    "empty first column": ("".join(f",{line}\n" for line in FRAME.set_axis(IDS).to_csv().splitlines()), IDS),
}


@pytest.mark.parametrize(("text", "ids"), SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_bits(text, ids):
    found = read_embeddings(text.encode(), "x.csv")
    np.testing.assert_array_equal(found.values, VALUES, strict=True)
    assert found.values.flags.c_contiguous
    assert found.ids == ids


def test_gzip():
    found = read_embeddings(gzip.compress(FRAME.to_csv(sep="\t").encode()), "X.TSV.GZ")
    np.testing.assert_array_equal(found.values, VALUES)


@pytest.mark.parametrize("start", [0, 1])
def test_a_counter_is_not_ids_whatever_its_name(start):
    found = read_embeddings(NAMED.assign(id=range(start, start + 5)).to_csv(index=False).encode(), "x.csv")
    assert found.ids is None
    assert found.row_numbers == [str(number) for number in range(start, start + 5)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3,0,1\n1,4,4\n2,0,9\n", [[3, 0, 1], [1, 4, 4], [2, 0, 9]]),
        ("ACTB,RPL3,RPL4,TTN,XIST\n4,0,1,2,3\n1,1,0,0,7\n", [[4, 0, 1, 2, 3], [1, 1, 0, 0, 7]]),
        ("x1,x2\n3,0.5\n7,1.5\n", [[3, 0.5], [7, 1.5]]),
        ("0,0\n1,0.5\n0,1.5\n", [[0, 0], [1, 0.5], [0, 1.5]]),
        (",0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]]),
        ("a;1,234;2\nb;5,678;3\n", [[1.234, 2], [5.678, 3]]),
        ("id,x\na,0.5\nb,1.5\n", [[0.5], [1.5]]),
    ],
)
def test_whole_numbers_that_are_features_stay(text, expected):
    assert read_embeddings(text.encode(), "x.csv").values.tolist() == expected


def test_what_was_recognised_is_said_in_one_line(capsys):
    read_embeddings(bare(FRAME).encode(), "x.csv")
    assert capsys.readouterr().err == ""
    read_embeddings(FRAME.assign(name=IDS).to_csv().encode(), "x.csv")
    assert (
        capsys.readouterr().err == "x.csv: 5 x 4 numbers; a header; row numbers left out; ids from 'name'.\n"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n.1,.2\n\n.3,NaN\n", r"line 4, column 2 \('b'\): 'NaN' is not a finite"),
        (".1,,.3\n.4,.5,.6\n.7,.8,.9\n", "line 1, column 2: the value is missing"),
        (",.2,.3\n.4,.5,.6\n.7,.8,.9\n", "line 1, column 1: the value is missing"),
        ("NA,NA\n.4,.5\n.7,.8\n", "line 1, column 1: 'NA'"),
        ("a,b,c\n.1,NA,.2\n.3,NA,.4\n", "line 2, column 2"),
        (".1,.2x\n.4,.5\n.7,.8\n", "line 1, column 2: '.2x' is not a number"),
        (".1,.2\n.4,1_0\n.7,.8\n.7,.9\n", "'1_0' is not a number"),
        (".1,.2\n.4,1e999\n", "line 2, column 2"),
        (".1,.2\n.4,.5,.6\n.7,.8,.9\n", "line 1 has a width of 2 where other lines have 3"),
        (".1,.2\n.4,.5,.6\n.7,.8\n", "line 2 has a width of 3 where other lines have 2"),
        ("a\nb,.1,.2\nc,.3\nd,.5,.6\n", "line 3 has a width of 2"),
        ("a,.1,.2\nb,.3,.4\na,.5,.6\n", "'a' is on line 1 and again on line 3"),
        ("id,x,y\na,.1,.2\n,.3,.4\n", "line 3: the id is missing"),
        ("3,.5\n7,.1\n4,.2\n", r"line 1: the first column of numbers \(3, 7, 4...\) could be ids"),
        (".1,.2,.3,1\n.4,.5,.6,0\n.7,.8,.9,1\n", "the last column of numbers"),
        ("id,x,y,z\na,.1,.2,\nb,.3,.4,\n", "line 1 has a width of 4"),
        ("id,x,y\na,.1,.2\nb,.3,.4\nTotal,.4,.6\n", "line 4: 'Total' is the sum"),
        ("id,x,y\na,.1,2.5%\nb,.3,4.5%\n", "'2.5%' is not a number"),
        ("id,vector\na,[0.1 0.2 0.3 0.4]\nb,[0.5 0.6 0.7 0.8]\n", "vector in brackets"),
        ('id,vector\na,"[0.1, 0.2]"\nb,"[0.5, 0.6]"\n', "vector in brackets"),
        ("9120,5,0,1\n417,2,2,3\n3305,0,4,4\n", "could be ids or a feature"),
        ("0,5,5\n1,7,3\n2,2,2\n", "could be ids or a feature"),
        ("0,1,2\n5,7,3\n2,2,2\n", "line 1: 0, 1, 2... could be a header"),
        ("3,7,12\n.5,.7,.3\n.2,.2,.1\n", "could be a header"),
        ("1,234\t5\n2,500\t7\n", "'1,234' could be for decimals or thousands"),
        ("0,5;1.234\n0,7;0,1\n", "line 1, column 2: the marks in '1.234'"),
        (".1\n.2\n.3\n", "not a table of numbers"),
        ("a,b\n", "not a table of numbers"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull"),
        ("\n<html><body>Not found</body></html>", "web page"),
        ("", "is empty"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        read_embeddings(text.encode(), "x.csv")


def test_a_fault_far_down_is_placed_on_its_line():
    text = "x,y\n" + "0.5,0.25\n" * 500 + "0.5,oops\n"
    with pytest.raises(InputError, match="line 502, column 2"):
        read_embeddings(text.encode(), "x.csv")


def labelled(rows, columns):
    return pd.DataFrame(SQUARE, rows, columns)


WORDS = ["image", "name", "Water fountain", "NA", "7up"]
SQUARES = {
    "bare": (bare(labelled(None, None)), None),
    "pandas": (labelled(None, None).to_csv(), None),
    "pandas, no index": (labelled(None, None).to_csv(index=False), None),
    "pandas, no header": (labelled(None, None).to_csv(header=False), None),
    "labels": (labelled(WORDS, WORDS).to_csv(), WORDS),
    "labels last": (labelled(None, WORDS)[sorted(WORDS)].assign(**{"": WORDS}).to_csv(index=False), WORDS),
    "row labels": (labelled(WORDS, None).to_csv(header=False), WORDS),
    "column labels": (labelled(None, WORDS).to_csv(index=False), WORDS),
    "row labels, numbered columns": (labelled(WORDS, None).to_csv(), WORDS),
    "reordered": (labelled(WORDS, WORDS)[sorted(WORDS)].to_csv(index_label="item"), WORDS),
    "reordered numbers": (labelled(NUMBERS, NUMBERS)[sorted(NUMBERS)].to_csv(index_label="n"), NUMBERS),
    "R": (labelled(range(1, 6), [f"V{n}" for n in range(1, 6)]).to_csv(sep=" ", index_label=False), None),
    "R, respelt": (labelled(WORDS, ["image", "name", "Water.fountain", "NA.", "X7up"]).to_csv(), WORDS),
}


@pytest.mark.parametrize(("text", "ids"), SQUARES.values(), ids=SQUARES)
def test_distances(text, ids):
    found = read_distances(text.encode(), "d.csv")
    np.testing.assert_array_equal(found.values, SQUARE, strict=True)
    assert found.ids == ids


def test_points_on_a_line_are_not_mistaken_for_labels():
    assert read_distances(b"0,1,2\n1,0,1\n2,1,0\n", "d.csv").values.tolist() == [
        [0, 1, 2],
        [1, 0, 1],
        [2, 1, 0],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (bare(FRAME), "5 rows and 4 columns"),
        (",a,b\na,0,1\nc,1,0\n", "the row 'c' has no column"),
        (",a,a\na,0,1\na,1,0\n", "the id 'a' is on line 2 and again on line 3"),
        ("0,NA,.2\n.1,0,.3\n.2,.3,0\n", "line 1, column 2"),
    ],
)
def test_refused_distances(text, message):
    with pytest.raises(InputError, match=message):
        read_distances(text.encode(), "d.csv")


def test_published_fields_are_correctly_rounded(shared_data):
    paths = sorted((shared_data / "five-photo").glob("*.csv"))
    assert len(paths) == 5
    for path in paths:
        expected = [[float(cell) for cell in line.split(",")] for line in path.read_text().split()]
        assert read_distances(path.read_bytes(), path.name).values.tolist() == expected


def test_a_small_file_imports_no_heavy_library():
    program = (
        "import sys; from capsule.data.files import embeddings, tables;"
        "embeddings.read_embeddings(b'.1,.2', 'x.csv'); tables.read_table(b'a,b', 'l.csv');"
        "print({'polars', 'h5py', 'torch', 'scipy', 'fastexcel'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
