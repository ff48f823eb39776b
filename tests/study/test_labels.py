import unicodedata

import pytest

from capsule.errors import InputError
from capsule.study.album import Album
from capsule.study.label_table import from_table
from capsule.study.labels import Shot, from_names


@pytest.fixture
def album(tmp_path):
    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return Album(tmp_path)

    return make


def plain(things):
    return [([shot.file for shot in thing.pictures], thing.texts) for thing in things.values()]


def test_file_names_are_labels_and_strays_are_not(album, capsys):
    decomposed = unicodedata.normalize("NFD", "café.JPG")
    found = from_names(
        album(decomposed, "water_fountain.heic", ".DS_Store", "._a.jpg", "Thumbs.db", "café.MOV")
    )
    assert plain(found) == [(["café.JPG"], ["café"]), (["water_fountain.heic"], ["water fountain"])]
    assert "café.MOV" in capsys.readouterr().err


def test_folders_are_classes(album):
    found = from_names(album("dog/1.jpg", "dog/2.jpg", "NA/1.jpg"))
    assert plain(found) == [(["NA/1.jpg"], ["NA"]), (["dog/1.jpg", "dog/2.jpg"], ["dog"])]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["IMG_0001.jpg", "DSC01234.JPG", "1056338697_4f7d7ce270.jpg"], "say nothing"),
        (["cat.jpg", "dog.jpg", "1984.jpg", "IMG_0042.jpg"], "labels: IMG_0042.jpg. "),
        (
            ["A3A1F0E2-11AA-4B6C-9D1E-0123456789AB.jpeg", "Screen Shot 2026-01-01 at 9.10.11 AM.png"],
            "say nothing",
        ),
        (["cat/indoor/1.jpg", "dog/indoor/1.jpg"], "folders within folders"),
        (["dog/1.jpg", "cat.jpg"], "both in folders and beside"),
        (["notes.txt"], "no pictures"),
    ],
)
def test_names_that_cannot_be_labels(album, names, cause):
    with pytest.raises(InputError, match=cause):
        from_names(album(*names))


SINGLES = [(["a.jpg"], ["NA"]), (["b.jpg"], ["007"])]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("picture,label\na.jpg,NA\nb.jpg,007", SINGLES),
        ("Caption;File Name;Notes\nNA;A.JPG;x\n007;b;y", SINGLES),
        ("a.jpg\tNA\nb.jpg\t007", SINGLES),
        ("Bild,Wort\na.jpg,NA\nb.jpg,007", SINGLES),
        (",photo,what\n0,a.jpg,NA\n1,b.jpg,007", SINGLES),
        ("id,path,text\n1,C:\\My photos\\a.jpg,NA\n2,/photos/b.jpg,007", SINGLES),
        ("id,caption\na.jpg,NA\nb.jpg,007", SINGLES),
        ("Item,Photo,Name\n1,a.jpg,NA\n2,b.jpg,007", SINGLES),
        ("photo,label\na.HEIC,NA\nb.jpeg,007", SINGLES),
        ("a.jpg,path\nb.jpg,tree", [(["a.jpg"], ["path"]), (["b.jpg"], ["tree"])]),
        ("photo,class\na.jpg,NA\nb.jpg,007", SINGLES),
        ("label,photo\nb,a\na,b", [(["a.jpg"], ["b"]), (["b.jpg"], ["a"])]),
        ("a.jpg#0\tone\na.jpg#1\ttwo\nb.jpg#0\tone", [(["a.jpg"], ["one", "two"]), (["b.jpg"], ["one"])]),
        (
            "photo,caption 1,caption 2\na.jpg,one,two\nb.jpg,x,",
            [(["a.jpg"], ["one", "two"]), (["b.jpg"], ["x"])],
        ),
        ("photo,label\na.jpg,dog\nb.jpg,dog", [(["a.jpg", "b.jpg"], ["dog"])]),
        (
            "class,photo,prompt\ndog,a.jpg,\ndog,b.jpg,a dog\ndog,,a pup",
            [(["a.jpg", "b.jpg"], ["a dog", "a pup"])],
        ),
    ],
)
def test_tables_as_people_write_them(album, table, expected):
    assert plain(from_table(table.encode(), "t.csv", album("a.jpg", "b.jpg"), None)) == expected


def test_a_frame_is_named_by_its_time(album):
    things = from_table(b"file;seconds;label\nv.mp4;1,5;a\nv.mp4;2;b", "t.csv", album("v.mp4"), None)
    assert [thing.pictures for thing in things.values()] == [[Shot("v.mp4", 1.5)], [Shot("v.mp4", 2.0)]]


def test_two_kinds_of_text_need_a_choice(album):
    table, pictures = b"photo,label,caption\na.jpg,dog,A dog runs.", album("a.jpg")
    with pytest.raises(InputError, match="--text-column"):
        from_table(table, "t.csv", pictures, None)
    assert plain(from_table(table, "t.csv", pictures, "Caption")) == [(["a.jpg"], ["A dog runs."])]


@pytest.mark.parametrize(
    "table", [b"file,label,class_name\na.jpg,3,dog", b"file,class,Bild\na.jpg,dog,Ein Hund"]
)
def test_a_doubtful_column_of_texts_is_not_guessed(album, table):
    with pytest.raises(InputError, match="--text-column"):
        from_table(table, "t.csv", album("a.jpg"), None)


def test_a_video_needs_a_time(album):
    with pytest.raises(InputError, match="`seconds`"):
        from_table(b"file,label\nv.mp4,a", "t.csv", album("v.mp4"), None)


def test_every_bad_row_is_listed_at_once(album):
    table = b"photo,label\ngone.jpg,a\n1.jpg,b\n,c\nother/2.jpg,d\ndog/2.jpg,e"
    with pytest.raises(InputError) as error:
        from_table(table, "t.csv", album("dog/1.jpg", "cat/1.jpg", "dog/2.jpg"), None)
    assert [line.split(":")[0].strip() for line in str(error.value).splitlines()[1:]] == [
        f"line {number}" for number in (2, 3, 4, 5)
    ]
    assert "could be cat/1.jpg, dog/1.jpg" in str(error.value)
