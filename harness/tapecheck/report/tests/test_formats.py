"""JUnit XML and Markdown, read back by real parsers."""

from xml.etree import ElementTree as ET

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

from tapecheck.core.results import Run
from tapecheck.report import junit, markdown, quoting, upstream
from tapecheck.report.cleaning import cleaned
from tapecheck.report.columns import columns_of
from tapecheck.report.tests.samples import HOSTILE, check, finding, hostile, run, subject, together

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def endings(results):
    """Each test's name, with its ending and message."""
    root = ET.fromstring(junit.render(results).encode())
    for suite in root:
        assert int(suite.get("tests")) == len(suite.findall("testcase"))
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            assert int(suite.get(total)) == len(suite.findall(f"testcase/{tag}"))
    assert int(root.get("failures")) == len(root.findall(".//failure"))
    return {
        case.get("name"): (case[0].tag, case[0].get("message")) if len(case) else "pass"
        for case in root.iter("testcase")
    }


def test_junit_passes_only_what_passed():
    skipped = ("known", "noted", "inconclusive", "unsupported")
    checks = [
        check("a/pass"),
        check("a/stale", problem="remove its entry"),
        check("a/fail", "fail", finding="c"),
        *(check(f"a/{status}", status, reason="why") for status in skipped),
    ]
    results = run(subject(), checks, [finding("c", summary="It is 0.")], problems=["too few"])
    assert endings(results) == {
        "a/pass": "pass",
        "a/stale": ("failure", "remove its entry"),
        "a/fail": ("failure", "It is 0."),
        **{f"a/{status}": ("skipped", f"{status}: why") for status in skipped},
        "too few": ("failure", "too few"),
    }
    assert "tape.watch(x)" in junit.render(results)


def test_junit_of_a_fuzz_run():
    findings = [finding("new", summary="It is 0."), finding("old", "known", reason="Reported.")]
    results = run(subject(counts={"pass": 5, "fail": 1, "inconclusive": 2}), findings=findings)
    assert endings(results) == {
        "programs that pass": "pass",
        "programs that are inconclusive": ("skipped", "inconclusive: 2 checks"),
        "new": ("failure", "It is 0."),
        "old": ("skipped", "known: Reported."),
    }


def test_a_consumer_reads_junit_as_it_was_meant():
    checks = [check("a/pass"), check("a/fail", "fail"), check("b.c/known", "known", reason="why")]
    results = together(run(subject("tf==2.22.0"), checks), run(subject("jax", not_run="no GPU")))
    results.problems = ["too few\n" * 100]
    results.run = Run(started="2026-01-02T03:04:05+00:00", seconds=1.5)
    report = JUnitXml.fromstring(junit.render(results).encode())
    cases = [case for suite in report for case in suite]
    assert [(case.classname, [type(each) for each in case.result]) for case in cases] == [
        ("tf==2_22_0.a", [Failure]),
        ("tf==2_22_0.a", []),
        ("tf==2_22_0.b_c", [Skipped]),
        ("jax.run", [Error]),
        ("tapecheck.run", [Failure]),
    ]
    assert {suite.timestamp for suite in report} == {results.run.started}
    # Some consumers show only the message, and others only the text.
    assert all(each.message and each.text for case in cases for each in case.result)
    [long] = cases[-1].result
    assert (len(cases[-1].name), len(long.message), long.text) == (201, 501, *results.problems)

    def totals():
        return [(each.tests, each.failures, each.errors) for each in (report, *report)]

    stated = totals()
    report.update_statistics()
    assert stated == totals() == [(5, 2, 1), (3, 1, 0), (1, 0, 1), (1, 1, 0)]


def test_a_failure_that_was_not_confirmed_is_listed():
    results = run(subject(counts={"pass": 5}, unconfirmed=["sinc/nan"]))
    assert endings(results)["sinc/nan"] == ("skipped", "inconclusive: seen, but not confirmed")
    assert "### Seen, but not confirmed\n\n- tf: sinc/nan" in markdown.render(results)


@pytest.mark.parametrize("who", [subject(not_run="no GPU"), subject(counts={"unsupported": 3})])
def test_a_subject_without_results_is_an_error(who):
    assert [ending for ending, _ in endings(run(who)).values()] == ["error"]
    assert markdown.render(run(who)).startswith("## tapecheck: 1 problem")


def test_junit_keeps_hostile_text_as_text():
    root = ET.fromstring(junit.render(hostile()).encode())
    messages = [ending.get("message") for ending in root.findall(".//testcase/*")]
    assert all(HOSTILE in message and r"\x00\x1b[31m? " in message for message in messages)
    assert len(messages) == 3


@pytest.mark.parametrize("render", [junit.render, markdown.render])
def test_no_path_is_published(render):
    text = render(hostile())
    assert "alice" not in text
    assert "model.py" in text


def test_markdown_gives_counts_then_failures():
    results = run(subject(), [check("a/b"), check("a/c", "fail", finding="c")], [finding("c")])
    text = markdown.render(results)
    assert text.startswith("## tapecheck: 1 unexpected finding\n")
    assert "| tf | 2.22.0 | cpu | 1 | 1 | 0 | 0 | 0 | 0 |" in text
    assert "observed: float64([0.0, 0.0])" in text
    assert "```python\n" + finding("c").source in text
    assert markdown.render(run(subject(), [check("a/b")])).startswith("## tapecheck: as expected")


def test_markdown_fits_a_step_summary():
    long = dict.fromkeys(("summary", "observed", "expected", "reason"), "𝑥" * 5000)  # noqa: RUF001
    findings = [
        finding(f"{status}/{index}", status, source="#" * 4000, **long)
        for status in ("fail", "known", "noted")
        for index in range(100)
    ]
    text = markdown.render(run(subject(counts={"fail": 1}), findings=findings))
    assert len(text.encode()) < 2**20
    assert "and 30 more" in text


def test_hostile_text_makes_no_markup():
    [column] = columns_of([cleaned(hostile())])
    [found] = column.findings.values()
    before, after = upstream.around_script(found, column, [], [])
    for text in (markdown.render(hostile()), before + found.source + after):
        page = GITHUB.render(text)
        assert "&lt;img src=x" in page
        assert not [tag for tag in ("<img", "<script", "<a ", "<h1", "<em") if tag in page]
    fences = [token.content for token in GITHUB.parse(text) if token.type == "fence"]
    assert fences[-1] == found.source + "\n"


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("aw1 \n\\`*_[]()<>&|~!#@:/.-+=$;", min_size=1).filter(str.strip))
@example("1. see www.example.org, `@someone` and #12")
def test_quoted_text_reads_as_it_was_written(words):
    for frame in ("{}", "- {}", "#### {}", "| {} |\n| --- |"):
        tokens = GITHUB.parse(frame.format(quoting.text(words)))
        [inline] = [token for token in tokens if token.type == "inline"]
        assert {child.type for child in inline.children} <= {"text", "code_inline"}
        shown = "".join(child.content for child in inline.children)
        assert shown.replace("`", "") == " ".join(words.split()).replace("`", "")


def test_code_in_a_sentence_stays_code():
    assert quoting.text("`x[0] * y` is 2*3, as in `f`.") == r"`x[0] * y` is 2\*3, as in `f`."


def test_quoted_text_mentions_and_links_nobody():
    assert (
        quoting.text("ask @bob of #12 at https://x.org") == "ask `@bob` of `#12` at `https://x.org`"
    )
