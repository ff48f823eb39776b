import pytest

from capsule.errors import InputError
from capsule.study.manifest import find_study, read_manifest, recorded_name

GOOD = """\
name = "trial"
analysis = "match"
seeds = [0]
[items]
table = "items.csv"
[x]
dino = { encoder = "dino" }
[y]
mpnet = { encoder = "mpnet" }
[match]
distance = "cosine"
"""


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("seeds", "seed", ["seed:", "'seeds'"]),
        ("table", "tabel", ["items.tabel:", "'table'"]),
        ('{ encoder = "dino"', '{ encodr = "dino"', ["x.dino.encodr:", "'encoder'"]),
        ('encoder = "dino"', 'encoder = "dinno"', ["x.dino.encoder:", "nearest is 'dino'"]),
        ('encoder = "dino"', 'encoder = { tim = "a/b" }', ["x.dino.encoder.tim:", "'timm'"]),
        ('"cosine"', '"Cosin"', ["match.distance:", "nearest is 'cosine'"]),
        ('"match"', '"matching"', ["analysis:", "nearest is 'match'"]),
        ('"cosine"', '"other"', ["match.distance:", "all distances"]),
        ("[0]", "[1, 1]", ["seeds:", "twice"]),
        ("[0]", "[true]", ["seeds.0:", "integer"]),
        ("dino =", "Dino =", ["x.Dino:", "lower-case"]),
        ('"trial"', '"../trial"', ["name:", "cannot be a name"]),
        ('name = "trial"', "", ["name:", "needed"]),
        ('{ encoder = "mpnet" }', "{}", ["y.mpnet:", "exactly one"]),
        ("[items]", "[items", ["not valid TOML", "line 4"]),
    ],
)
def test_a_mistake_gets_the_file_the_key_and_the_nearest_choice(tmp_path, right, wrong, words):
    (tmp_path / "study.toml").write_text(GOOD.replace(right, wrong))
    with pytest.raises(InputError) as error:
        read_manifest(tmp_path)
    for word in [str(tmp_path / "study.toml"), *words]:
        assert word in str(error.value)


def test_comments_line_ends_and_spelt_out_defaults_change_nothing(tmp_path):
    recorded = []
    for text in (GOOD, "\ufeff# A note\r\n" + GOOD.replace("\n", "\r\n"), GOOD.replace("seeds = [0]", "")):
        (tmp_path / "study.toml").write_bytes(text.encode())
        recorded.append(read_manifest(tmp_path).as_recorded())
    assert recorded[0] == recorded[1] == recorded[2]


@pytest.mark.parametrize("location", ["/home/me/a.npy", "~/a.npy", "../me/a.npy", r"C:\Users\me\a.npy"])
def test_a_file_outside_the_study_is_recorded_by_its_name_alone(location):
    assert recorded_name(location, "x.one") == "x.one/a.npy"


def test_an_unknown_study_lists_the_known_ones():
    with pytest.raises(InputError, match="original-trial"):
        find_study("orignal")
