"""`tapecheck check` as a gate, on the real command."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

CASES = '''
from tapecheck_cases import case

@case(expect=-1.0)
def cos_falls(tf):
    """The cosine falls fastest at a right angle."""
    x = tf.Variable(np.float32(np.pi / 2))
    with tf.GradientTape() as tape:
        y = tf.cos(x)
    return tape.gradient(y, x)

@case(expect=0.0)
def sin_starts_at_zero(tf):
    return tf.sin(0.0)

@case("MINE-02", "accidental", expect=5.0)
def quirk(tf):
    return tf.constant(4.0)
'''
TAPE = """
import reftape

class Tape:
    def __getattr__(self, name):
        if name == {lacks!r}:
            raise AttributeError(name)
        return getattr(reftape, name)

    def cos(self, x):
        return {factor} * reftape.cos(x)

tf = Tape()
"""


@pytest.fixture
def gate(tapecheck, tmp_path):
    """Check three cases on a tape whose cosine is off by a factor, and that lacks a name."""
    (tmp_path / "mine.py").write_text(CASES)

    def run(*arguments, factor=2.0, lacks=None):
        (tmp_path / "tape.py").write_text(TAPE.format(factor=factor, lacks=lacks))
        for stale in tmp_path.glob("__pycache__/tape.*"):
            stale.unlink()
        return tapecheck("check", "mine.py", "-s", "tape:tf", "-n", 1, *arguments)

    return run


def test_a_failure_gives_the_contracts_files_and_a_script_that_fails(gate, tmp_path):
    done = gate()
    assert done.status == 1
    assert "FAIL mine/cos_falls on tape:tf" in done.text
    counts = done.results["subjects"][0]["counts"]
    assert (counts["pass"], counts["fail"], counts["noted"]) == (1, 1, 1)
    out = tmp_path / "tapecheck-out"
    assert len(ElementTree.parse(out / "junit.xml").findall(".//failure")) == 1
    assert (out / "index.html").exists()
    assert "cos" in (out / "summary.md").read_text()

    script = out / done.results["findings"][0]["script"]

    def run_script():
        return subprocess.run([sys.executable, "-B", script], cwd=tmp_path, capture_output=True)

    assert b"AssertionError" in run_script().stderr
    assert gate("--out", "mended", factor=1.0).status == 0
    assert run_script().returncode == 0
    assert gate("--fail-on", "accidental", factor=1.0).status == 1
    assert not script.exists()


@pytest.mark.slow
def test_expectations_are_strict_and_one_option_keeps_them_current(gate, tmp_path):
    file = tmp_path / "my list.toml"
    expect = ("--expect", file.name)
    first = gate(*expect, "--update", "--reason", 'Not "yet".')
    assert first.status == 0
    assert "Accepted mine/cos_falls on tape:tf: float32(-2.0)" in first.text
    assert "my list.toml needed no change" in gate(*expect, "--update").text
    commented = file.read_text().replace("[[divergence]]", "# Why.\n[[divergence]]  # Who.")
    file.write_text(commented.replace("reason =", "# When.\nreason ="))
    assert gate(*expect).results["findings"][0]["reason"] == 'Not "yet".'

    for change, words in [
        ({"factor": 3.0}, "it now gives float32(-3.0), but my list.toml:5 expects float32(-2.0)"),
        ({"factor": 1.0}, "it passes, but my list.toml:5 expects a failure"),
        ({"factor": 1.0, "lacks": "sin"}, "it has become unsupported (needs sin)"),
        ({"factor": 1.0}, "it is supported now"),
    ]:
        done = gate(*expect, **change)
        assert done.status == 1
        assert words in done.text
        assert gate(*expect, "--update", **change).status == 0
        assert all(comment in file.read_text() for comment in ("# Why.", "# Who.", "# When."))


def test_an_own_case_that_could_not_run_is_named(gate):
    done = gate(factor=1.0, lacks="sin")
    assert done.status == 0
    assert "Unsupported mine/sin_starts_at_zero on tape:tf: needs sin" in done.text


def test_results_with_no_judged_check_in_common_are_not_called_alike(gate, tapecheck):
    gate("--out", "judged", "--rule", "MINE-02")
    gate("--out", "unsupported", "--rule", "MINE-02", lacks="constant")
    done = tapecheck("diff", "judged", "unsupported")
    assert (done.status, "nothing was compared" in done.complaints) == (2, True)


def test_a_malformed_file_is_not_overwritten(gate, tmp_path):
    (tmp_path / "list.toml").write_text("format = ")
    assert gate("--expect", "list.toml", "--update").status == 2
    assert (tmp_path / "list.toml").read_text() == "format = "
    assert not (tmp_path / "tapecheck-out").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-s", "mxnet"], "unknown subject `mxnet`"),
        (["--rule", "WATCH-1"], "no rule is named `WATCH-1`; did you mean"),
        (["--ops", "sine"], "no op is named `sine`"),
        (["--dtypes", "float8"], "unknown dtype `float8`"),
        (["--family", "watch", "--rule", "NONE-01"], "nothing was checked"),
        (["-n", "many"], "give a number of workers"),
        (["nowhere.py"], "no such file"),
        (["-s", "nowhere:tf", "--rule", "WATCH-01", "-n", "2"], "nowhere:tf did not start"),
    ],
)
def test_a_run_that_cannot_be_made_gets_one_line(tapecheck, arguments, words):
    done = tapecheck("check", *arguments, *([] if "-s" in arguments else ["-s", "reference"]))
    assert done.status == 2
    [line] = done.complaints.splitlines()
    assert words in line
    assert "Report" not in done.printed


def test_a_subject_that_ran_nothing_is_not_a_pass(tapecheck):
    done = tapecheck("check", "-s", "reference", "-s", "nowhere:tf", "--rule", "MODE-10", "-n", 1)
    assert done.status == 2
    assert "nothing was checked on reference" in done.text
    assert "did not start" in done.results["subjects"][1]["not_run"]


@pytest.mark.slow
def test_the_verdicts_do_not_depend_on_the_workers(tapecheck):
    subjects = ("-s", "reference", "-s", "tapecheck.tests.unruly:aborts")
    runs = [
        tapecheck("check", *subjects, "--ops", "cos", "-n", workers).results for workers in (1, 3)
    ]
    assert runs[0] | {"run": None} == runs[1] | {"run": None}
    assert {finding["kind"] for finding in runs[0]["findings"]} >= {"crash"}


def test_the_suite_runs_in_a_users_pytest_beside_their_own(gate, tmp_path):
    gate()
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_unused_plugin_is_light(pytestconfig):\n"
        "    assert ('tapecheck.run.suite' in sys.modules) == pytestconfig.option.tapecheck\n"
    )

    def run(*arguments):
        command = [sys.executable, "-m", "pytest", "-q", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert "1 passed" in run()
    printed = run(
        *("-n", "2", "--tapecheck", "--tapecheck-subject=tape:tf", "--tapecheck-cases=mine.py"),
        *("--tapecheck-rule=MINE,MINE-02,WATCH-01", "--tapecheck-out=inside"),
    )
    assert "1 failed" in printed
    assert "1 xfailed" in printed
    checks = json.loads((tmp_path / "inside" / "results.json").read_text())["checks"]
    assert {check["rule"] for check in checks} == {"MINE", "MINE-02", "WATCH-01"}


@pytest.mark.slow
def test_results_are_compared_and_merged_however_they_were_saved(gate, tapecheck, tmp_path):
    gate("--out", "good", factor=1.0)
    gate("--out", "bad")
    text = json.dumps(json.loads((tmp_path / "bad/results.json").read_text()), indent=1)
    text = text.replace('"checks": [', '"Checks": [').replace(
        '"status": "fail"', '"status": "FAIL"'
    )
    (tmp_path / "as saved.json").write_text(f"\ufeff// Tuesday\n{text}", newline="\r\n")
    regressed = tapecheck("diff", "good", "as saved.json")
    assert (regressed.status, regressed.text) == (1, tapecheck("diff", "good", "bad").text)
    assert "mine/cos_falls" in regressed.text
    assert tapecheck("diff", "bad", "good").status == 0
    assert tapecheck("report", "good", "bad", "--out", "site").status == 0
    assert (tmp_path / "site" / "index.html").exists()

    for broken, words in [
        (text[:200], "not valid JSON"),
        (text.replace('"format": 1', '"format": 2'), "format 2 is newer"),
        (text.replace('"FAIL"', '"failed"'), "at `$.findings[0].status`"),
        ("[]", "not a results file"),
    ]:
        (tmp_path / "broken.json").write_text(broken)
        done = tapecheck("report", "broken.json", "--out", "untouched")
        assert done.status == 2
        assert done.text.startswith("tapecheck: broken.json")
        assert words in done.text
    assert not (tmp_path / "untouched").exists()


def test_help_imports_nothing_heavy():
    probe = "import sys, tapecheck.cli; print({'numpy', 'pytest', 'hypothesis'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"


def test_a_noisy_entry_accepts_any_number_but_no_exception(gate, tmp_path):
    (tmp_path / "list.toml").write_text(
        'format = 1\n[[divergence]]\ncase = "mine/cos_falls"\n'
        'subject = "tape:tf"\nobserved = "float32(-7.0)"\nnoisy = true\nreason = "Noise."\n'
    )
    assert gate("--expect", "list.toml").results["findings"][0]["known"]
    assert gate("--expect", "list.toml", factor=1.0).status == 0
    assert "it now gives raises" in gate("--expect", "list.toml", factor="1 / 0").text


def test_the_names_are_listed_and_only_probes_can_be_asked_for(tapecheck):
    assert "watch" in tapecheck("list", "families").printed.split()
    ops = tapecheck("list", "ops", "-s", "jax").printed
    assert ("jax.lax.cummax" in ops, "keras" in ops) == (True, False)
    done = tapecheck("check", "-s", "reference", "--ops", "sin", "--only", "probes")
    assert {check["op"] for check in done.results["checks"]} == {"sin"}
