"""`--update` on files as people write them."""

import pytest

from tapecheck.core.results import CheckRecord, Finding, Results, SubjectRecord, Work
from tapecheck.run.expectations import read_expectations
from tapecheck.run.updating import update

ENTRY = """\
format = 1
[[Divergence]]
Case = "mine/cos"
subject = ["tf", "reference"]
versions = ">=2.12"
observed = "None"
reason = "Lost."
"""


def results_on_tf(*, failure=None):
    """A run of one check on TensorFlow 2.22. `failure` is the summary of how it failed."""
    subject = SubjectRecord(name="tf", library="tf", version="2.22.0", device="cpu", counts={})
    check = CheckRecord(case="mine/cos", subject="tf", status="pass")
    findings = []
    if failure:
        check.status, check.finding, check.observed = "fail", "cos", "raises ValueError"
        absent = dict.fromkeys(["op", "rule", "dtype", "order"])
        names = {"id": "cos", "subject": "tf", "case": check.case, "cause": check.case}
        findings = [
            Finding(**names, **absent, kind="raises", known=False, script="", summary=failure)
        ]
    return Results(format=1, subjects=[subject], work=Work(), findings=findings, checks=[check])


@pytest.fixture
def file(tmp_path):
    return tmp_path / "list.toml"


def test_what_an_entry_says_of_other_subjects_is_left(file):
    file.write_text(ENTRY, newline="\r\n")
    update(file, results_on_tf(), None)
    text = file.read_bytes().decode()
    assert 'subject = "tf"\r\nversions = ">=2.12,!=2.22.*"' in text
    assert 'subject = ["reference"]\r\nversions = ">=2.12"' in text


def test_whatever_a_subject_says_the_file_can_be_read_again(file):
    update(file, results_on_tf(failure='\x1b[1m"Bad"\x00\n[[divergence]] \\e\udc80'), None)
    [placed] = read_expectations(file).divergences
    assert placed.entry.reason.split() == ["Unreviewed:", '[1m"Bad"', "[[divergence]]", "\\e"]


def test_the_comments_in_a_list_outlive_their_lines(file):
    file.write_text(
        'format = 1\n[[unsupported]] # Head\nsubject = "tf" # "Who"\nversions = "==2.22.*"\n'
        'cases = [ # Open\n  # Above\n  "mine/cos", # TICKET-2\n  "mine/#sin", # Stays\n] # Close\n'
    )
    update(file, results_on_tf(), None)
    [placed] = read_expectations(file).unsupported
    assert (placed.entry.cases, placed.entry.inconclusive) == (["mine/#sin"], [])
    text = file.read_text()
    comments = ("Head", '"Who"', "Open", "Above", "TICKET-2", "Stays", "Close")
    assert [text.count(f"# {comment}") for comment in comments] == [1] * len(comments)
    assert text.startswith("format = 2\n")
