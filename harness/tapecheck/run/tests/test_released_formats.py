"""Files in each released format open whole. They were written by that release: never edit them."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from tapecheck.run.output import read_results

FORMAT_1 = Path(__file__).parent / "format_1"
SUBJECT = "tapecheck.tests.unruly:doubles"


def holds(whole, part):
    """Whether nothing of `part` is lost. A later release may add keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("name", ["check.json", "fuzz.json"])
def test_results_lose_nothing(name):
    read = json.loads(msgspec.json.encode(read_results(FORMAT_1 / name)))
    assert holds(read, json.loads((FORMAT_1 / name).read_text()))


def test_a_corpus_meets_its_expectations(tapecheck):
    files = [FORMAT_1 / "corpus.jsonl", "--expect", FORMAT_1 / "expected.toml"]
    done = tapecheck("check", *files, "-s", SUBJECT, "--family", "kept", "-n", 1)
    assert done.status == 0, done.text
    assert {check["status"] for check in done.results["checks"]} == {"known"}


def test_a_journal_is_replayed(tapecheck, tmp_path):
    (tmp_path / "tapecheck-out").mkdir()
    journal = Path(shutil.copy(FORMAT_1 / "journal.json", tmp_path / "tapecheck-out"))
    earlier = json.loads(journal.read_text())["findings"].keys()
    done = tapecheck("fuzz", "-s", SUBJECT, "--ops", "add", "--examples", 1, "-n", 1)
    assert {finding["id"] for finding in done.results["findings"]} == earlier
