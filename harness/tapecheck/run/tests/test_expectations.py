import pytest

from tapecheck.core.errors import UsageError
from tapecheck.frameworks import parse_subject
from tapecheck.run.expectations import KNOWN, read_expectations
from tapecheck.run.policy import Policy
from tapecheck.run.suite import shipped_checks
from tapecheck.subject.supervisor import About

SAMPLE = """\
format = 1

[[divergence]]
case = "mine/cos"
cause = "cos/wrong"
subject = ["tf", "tf,mode=xla"]
versions = ">=2.15,<2.20"
observed = "float32(0.0)"
reason = "Lost."
"""


def read(tmp_path, text):
    path = tmp_path / "my file.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_expectations(path)


def expected(expectations, name, version, tensorflow=""):
    return Policy(expectations, uses_shipped=False).expected(
        parse_subject(name), About(version, "", "", "", tensorflow and "tf", tensorflow)
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SAMPLE,
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.upper(),
        SAMPLE.replace("\n", "  # a comment\n"),
        SAMPLE.replace("[[divergence]]", "  [[ Divergence ]]").rstrip(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text):
    found = expected(read(tmp_path, text), "tf,mode=xla", "2.18.1")
    assert found.by_case["mine/cos"][0].line == found.by_cause["cos/wrong"][0].line == 3


@pytest.mark.parametrize(
    ("name", "version", "applies"),
    [
        ("tf", "2.15.0", True),
        ("tf==2.19.1", "2.19.1", True),
        ("tf", "2.19.0-dev20250101", True),
        ("tf", "2.20.0", False),
        ("tf", "unknown", False),
        ("tf,mode=function", "2.18.1", False),
        ("tf,device=gpu", "2.18.1", False),
        ("jax", "2.18.1", False),
    ],
)
def test_an_entry_applies_to_its_subjects_and_versions(tmp_path, name, version, applies):
    assert bool(expected(read(tmp_path, SAMPLE), name, version).by_case) == applies


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SAMPLE.replace("= 1", "= 3"), "format 3 is newer"),
        (SAMPLE.replace("format = 1", ""), "needs a `format`"),
        (SAMPLE.replace('"Lost."', '"Lost.'), "not valid TOML.*line 9"),
        (SAMPLE.replace("Lost.", " "), ":3: give a `reason`"),
        (SAMPLE.replace("reason", "reasons"), ":3: .*unknown field `reasons`"),
        (SAMPLE.replace('observed = "float32(0.0)"', ""), ":3: say what is `observed`"),
        (SAMPLE.replace('"float32(0.0)"', "0.0"), ":3: Expected `str.*observed"),
        (SAMPLE.replace(">=2.15,", "2.15 to "), ":3: .*no version range"),
        (SAMPLE.replace("xla", "fast"), ":3: .*no mode `fast`"),
        (SAMPLE.replace("divergence", "divergences"), ":3: .*did you mean `divergence`"),
        (SAMPLE.replace("[[divergence]]", "[divergence]"), "begin each `divergence` entry"),
        (SAMPLE + 'Reason = "Again."', "`reason` is given twice"),
        (SAMPLE.encode("utf-16"), ":1: this is not UTF-8"),
    ],
)
def test_a_malformed_file_is_refused_with_the_place_and_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=f"my file.toml.*{message}"):
        read(tmp_path, text)


def test_an_unknown_case_is_refused(tmp_path):
    with pytest.raises(
        UsageError, match=":3: no case is named `mine/cos`; did you mean `mine/cosh`"
    ):
        read(tmp_path, SAMPLE).require_cases(["mine/cosh"])


def test_every_shipped_entry_has_a_range_and_a_reviewed_reason():
    known = read_expectations(KNOWN)
    known.require_cases([check.id for check in shipped_checks()])
    assert known.divergences
    for placed in known.divergences:
        assert placed.entry.versions != "*"
        assert "Unreviewed" not in placed.entry.why


def test_a_gpu_and_a_wrapper_borrow_the_shipped_entries_without_being_held_to_them():
    def shipped(name, engine):
        return Policy().expected(parse_subject(name), About("2.22.0", "", "", "", engine, "2.22.0"))

    plain = shipped("tf", "tf")
    for name in "tf,device=gpu", "wrapper:tf":
        assert shipped(name, "tf").borrowed == plain.by_case != {}
        assert not shipped(name, "tf").by_case
    assert not shipped("mine:tf", "").borrowed
