"""No file of the user's is lost, and none in the working folder changes a run."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tapecheck.run.corpus import read_corpus
from tapecheck.tests.terminal_session import ROOT

QUICK = ("-s", "reference", "--rule", "WATCH-01", "-n", 1)
FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (("check", *QUICK), "index.html"),
        (("check", *QUICK), "summary.md"),
        (("check", *QUICK), "junit.xml"),
        (("fuzz", "-s", "reference"), "results.json"),
        (("report", FORMAT_1 / "check.json"), "index.html"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_before_any_work(tapecheck, tmp_path, command, name):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text("MINE")
    done = tapecheck(*command, "--out", "mine")
    assert (done.status, f"mine/{name} is not tapecheck's" in done.complaints) == (2, True)
    assert [(path.name, path.read_text()) for path in tmp_path.glob("mine/*")] == [(name, "MINE")]


def test_a_folder_that_an_earlier_release_wrote_is_ours(tapecheck, tmp_path):
    (old := tmp_path / "old").mkdir()
    shutil.copy(FORMAT_1 / "check.json", old / "results.json")
    if (ROOT / "reports").is_dir():
        shutil.copy(ROOT / "reports" / "index.html", old)
    (old / "notes.txt").write_text("MINE")
    assert [tapecheck("check", *QUICK, "--out", "old").status for _ in range(2)] == [0, 0]
    assert (old / "notes.txt").read_text() == "MINE"


@pytest.mark.parametrize("command", [("check", "--rule", "WATCH-01"), ("fuzz", "--time", "10m")])
def test_an_empty_run_leaves_a_complete_one(tapecheck, tmp_path, command):
    assert tapecheck("check", *QUICK).status == 0
    files = [path for path in tmp_path.glob("tapecheck-out/*") if path.is_file()]
    before = [path.read_bytes() for path in files]
    # It interrupts the command as it is imported, and so before any check has ended.
    (tmp_path / "slow.py").write_text(
        "import os, time\n"
        f"os.kill(int(open('pid').read()), {signal.SIGINT.value})\n"
        "time.sleep(600)\n"
    )
    arguments = [sys.executable, "-m", "tapecheck", *command, "-s", "slow:tf", "-n", "1"]
    with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as run:
        (tmp_path / "pid").write_text(str(run.pid))
        assert "the earlier results in tapecheck-out stay" in run.stdout.read()
        assert run.wait() == 2
    assert [path.read_bytes() for path in files] == before


def test_a_script_that_the_user_has_edited_is_not_cleared_away(tapecheck, tmp_path):
    run = ("check", "--ops", "cos", "--family", "probes,programs", "-n", 1)
    tapecheck(*run, "-s", "tapecheck.tests.unruly:doubles")
    edited, *others = tmp_path.glob("tapecheck-out/findings/*.py")
    edited.write_text(edited.read_text() + "# Mine.\n")
    assert tapecheck(*run, "-s", "reference").status == 0
    assert others
    assert list(tmp_path.glob("tapecheck-out/findings/*.py")) == [edited]


def test_modules_in_the_working_folder_do_not_reach_a_framework(tapecheck, tmp_path):
    for name in "random", "tensorflow", "numpy", "reftape", "pickle":
        (tmp_path / f"{name}.py").write_text("raise RuntimeError('the working folder')")
    done = tapecheck("check", "-s", "tf", "-s", "reference", "--rule", "WATCH-01", "-n", 2)
    assert done.status == 0, done.text


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_corpora_can_be_joined_end_to_end(tmp_path, mark):
    header, *lines = (FORMAT_1 / "corpus.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "both.jsonl").write_text("".join(mark + header + line for line in lines))
    assert read_corpus(tmp_path / "both.jsonl") == read_corpus(FORMAT_1 / "corpus.jsonl")


def test_words_that_the_terminal_cannot_show_are_escaped(tapecheck, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = tapecheck("check", "-s", "reference", "--rule", "WATCH-01", "-n", 1, "--out", "caf\xe9")
    assert (done.status, "caf\\xe9" in done.printed) == (0, True)
