"""The command line: what it prints, and its exit codes."""

import ast
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import replay
from replay import cli
from replay.display import record_text
from replay.verify import verify
from tests.replay.forging import copy_record, edit_json, reseal
from tests.replay.writing import write_plain, write_record, write_tied

PACKAGE = Path(replay.__file__).parent


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            cli.main(["verify", *map(str, arguments)])
        return ending.value.code, capsys.readouterr().out

    return run


def digest(record):
    return hashlib.sha256((record / "SHA256SUMS").read_bytes()).hexdigest()


def test_an_honest_record(run, honest):
    code, output = run(honest, honest)
    assert code == 0
    assert output.count("720 of 720 assignments recomputed") == output.count(digest(honest)) == 2
    words = " ".join(output.split())
    assert "truth_pearson gate grade a__same 5 5 1 0.9985 deeper recovered" in words
    assert "gap optima a__same 0.0005495 0.0005495 0.001671 1" in words
    assert "Grade" not in output and "`capsule rerun --inputs`" in words
    assert "Verdict: mixed." in output
    assert output.count("Replay did not prove") == 1
    assert "bundled" not in output


def test_brief_leaves_out_the_table_and_the_verdict(run, honest):
    code, output = run(honest, "--brief")
    assert code == 0
    assert digest(honest) in output and "720 of 720" in output
    assert "a__same" not in output and "Verdict" not in output


def test_long_names_keep_the_table_narrow(run, tmp_path):
    _, output = run(write_record(tmp_path, {"a" * 40: np.eye(3), "c": np.eye(3)}, {"b" * 40: np.eye(3)}))
    assert "a" * 40 + "__" + "b" * 40 in output
    assert max(map(len, output.splitlines()[1:])) < 100


def test_a_long_table_ends(run, tmp_path):
    _, output = run(write_record(tmp_path, {"a": np.eye(3)}, {"b": np.eye(3)}, seeds=list(range(105))))
    assert "a__b__seed99 " in output and "a__b__seed100" not in output and "5 more rows" in output


def test_a_column_with_no_value_is_left_out(run, tmp_path):
    _, output = run(write_plain(tmp_path, paired=False))
    assert "cell n best_cost gap optima pearson a__same" in " ".join(output.split())


def test_what_is_not_proved_of_only_some_records_names_them(run, honest):
    words = " ".join(run(honest, PACKAGE.parent / "features/digits/reference")[1].split())
    assert "in the pinned files (digits) - " in words and "anything in environment.json - " in words


def test_all_records_are_checked_and_a_disagreement_outranks_the_rest(run, honest, record, tmp_path):
    (record / "results.json").write_text("{}")
    assert run(honest, tmp_path / "absent")[0] == 2
    code, output = run(record, tmp_path / "absent", honest)
    assert code == 1
    assert "DISAGREES" in output and "COULD NOT CHECK" in output and "720 of 720" in output


def test_expect_catches_a_consistent_rewrite(run, honest, tmp_path):
    rewritten = write_plain(tmp_path, zscore=True)
    assert run(rewritten)[0] == 0
    assert run(honest, "--expect", digest(honest).upper())[0] == 0
    code, output = run(rewritten, "--expect", digest(honest))
    assert code == 1
    assert f"expected '{digest(honest)}', found '{digest(rewritten)}'" in output
    assert run(honest, "--expect", "")[0] == 2


def test_the_results_digest_outlasts_the_environment_and_nothing_else(run, honest, record, tmp_path):
    lines = (honest / "SHA256SUMS").read_bytes().splitlines(keepends=True)
    expected = hashlib.sha256(b"".join(line for line in lines if b"environment" not in line)).hexdigest()
    (record / "environment.json").write_text('{"seconds": 2}')
    reseal(record)
    assert run(record, "--expect", digest(honest))[0] == 1
    code, output = run(record, "--expect", expected)
    assert code == 0 and f"Results digest {expected}" in output
    for given, caveats in ((expected, 1), (digest(record), 0)):
        report = json.loads(run(record, "--expect", given, "--json")[1])
        assert report["records"][0]["results_digest"] == expected
        assert sum("matched the results digest" in claim for claim in report["not_proved"]) == caveats
    assert run(write_plain(tmp_path / "other", name="other"), "--expect", expected)[0] == 1
    # Only those very paths are left out.
    for path in ("environment.json.npy", "features/environment.json", "chronology.json"):
        (record / path).write_text("")
        reseal(record)
        assert verify(record).results_digest != expected
        (record / path).unlink()


def test_a_summarys_grade_comes_before_its_verdict(honest):
    outcome = verify(honest)
    outcome.findings.summary["grade"] = "groups"
    assert "\nGrade: groups.\nVerdict: mixed.\n" in record_text(outcome, brief=False)
    assert "Grade" not in record_text(outcome, brief=True)
    outcome.findings.summary["grade"] = None
    assert "Grade" not in record_text(outcome, brief=False)


def test_json_is_one_object(run, honest, tmp_path):
    code, output = run(honest, tmp_path / "absent", "--json")
    report = json.loads(output)
    assert (code, report["exit_code"], report["status"]) == (2, 2, "could not check")
    good, absent = report["records"]
    assert (good["status"], good["digest"], good["error"]) == ("agrees", digest(honest), None)
    assert good["verdict"] == good["summary"]["verdict"] == "mixed"
    assert good["cells"][0]["assignment"] == [0, 1, 2, 3, 4]
    assert (absent["error"]["check"], absent["cells"]) == ("no record", None)


def test_no_argument_checks_the_bundled_records(run, honest, tmp_path, monkeypatch):
    monkeypatch.setattr(cli, "BUNDLED", tmp_path)
    code, output = run()
    assert code == 2
    assert "no bundled records" in output and "Checked the bundled" not in output
    for name in ("one/reference", "two/reference", "two/another-run"):
        copy_record(honest, tmp_path / name)
    code, output = run()
    assert (code, output.count("720 of 720")) == (0, 2)
    assert "Checked the bundled records" in output and "make replay RECORD=path" in output


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_record_cannot_drive_the_terminal(flags, run, record, tmp_path):
    hostile = "\x1b[2J\x9b\x7f\r\u202e\nVerdict: forged"
    (record / hostile).write_text("")
    _, output = run(write_tied(tmp_path / "named", name=hostile + "\ud800"), record, *flags)
    assert output.count("[2J") == 2
    assert output.replace("\n", "").isprintable()
    assert "\nVerdict: forged" not in output


def test_the_module_runs_on_an_ascii_terminal(tmp_path):
    command = [sys.executable, "-m", "replay", "verify", write_tied(tmp_path, name="café")]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    ended = subprocess.run(command, cwd=PACKAGE.parent, env=environment, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "Record caf\\xe9" in ended.stdout


def test_only_numpy_and_the_standard_library_are_imported():
    imported = set()
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names == {"numpy", "replay"}


@pytest.mark.parametrize("flags", [[], ["--brief"], ["--json"]])
def test_a_rehearsal_says_so_first(flags, run, honest, record):
    assert "REHEARSAL" not in run(honest, *flags)[1]
    with edit_json(record / "manifest.json") as manifest:
        manifest |= {"stand_in": "rendered scenes\x1b", "follows": "f" * 64}
    reseal(record)
    code, output = run(record, *flags)
    assert code == 0 and "f" * 64 in output and "\x1b" not in output
    assert output.startswith('{\n  "rehearsal": true' if "--json" in flags else "REHEARSAL")
    assert (
        output.index("not the study's result") < output.index("rendered scenes") < output.index(str(record))
    )
