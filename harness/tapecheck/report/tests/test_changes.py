import pytest

from tapecheck.core.errors import UsageError
from tapecheck.report.changes import consecutive_releases, diff, variants
from tapecheck.report.columns import columns_of
from tapecheck.report.tests.samples import check, finding, published, run, subject, together


def between(old_checks, new_checks):
    """Both runs also hold a check that passes, so that they are always comparable."""
    old = run(subject(version="2.12.1"), [check("a/same"), *old_checks])
    return diff(old, run(subject(), [check("a/same"), *new_checks]))


def categories(result):
    return [change.category for each in result.comparisons for change in each.changes]


def fuzzed(version, *findings):
    return run(subject(version=version, counts={"pass": 9}), findings=findings)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("pass", "pass", []),
        ("pass", "fail", ["regression"]),
        ("pass", "known", ["regression"]),
        ("pass", "noted", ["changed"]),
        ("fail", "pass", ["fix"]),
        ("known", "pass", ["fix"]),
        ("fail", "known", []),
        ("noted", "fail", []),
        ("fail", "unsupported", ["lost"]),
        ("fail", "inconclusive", ["lost"]),
        ("fail", None, ["lost"]),
        ("pass", None, ["lost"]),
        (None, "fail", ["gained"]),
        ("unsupported", "pass", ["gained"]),
        ("unsupported", "inconclusive", []),
    ],
)
def test_each_change_of_status(old, new, expected):
    result = between(*([check("a/b", status)] if status else [] for status in (old, new)))
    assert categories(result) == expected
    assert bool(result.regressions) == (expected == ["regression"])


@pytest.mark.parametrize(
    ("observed", "expected"), [("float32(0.33333334)", []), ("float32(0.34)", ["changed"])]
)
def test_rounding_is_no_change(observed, expected):
    old = check("a/b", "fail", observed="float32(0.33333331)")
    assert categories(between([old], [check("a/b", "fail", observed=observed)])) == expected


def test_a_loss_of_accuracy_that_becomes_a_nan_is_a_regression():
    old = check("a/b", "noted", kind="accuracy")
    new = check("a/b", "fail", kind="nonfinite", observed="float64(nan)")
    assert categories(between([old], [new])) == ["regression"]


def test_regressions_come_before_fixes_and_name_op_rule_and_observations():
    old = [check("a/fixed", "fail", op="math.atan2", observed="-0.5"), check("z/broken")]
    new = [
        check("a/fixed", op="math.atan2"),
        check("z/broken", "fail", rule="KINK-14", finding="c"),
    ]
    findings = [finding("c", case="z/broken")]
    text = diff(run(subject(version="2.12.1"), old), run(subject(), new, findings)).render()
    assert text == (
        "TensorFlow 2.12.1 -> TensorFlow 2.22.0\n"
        "1 regression, 1 fix, 0 changed observations; 2 stored checks judged on both.\n"
        "\nRegressions:\n"
        "  math.cumprod, KINK-14: z/broken\n"
        "    old   passes\n"
        "    new   wrong: float64([0.0, 0.0])\n"
        "    right float64([2.0, 0.0])\n"
        "\nFixes:\n"
        "  math.atan2: a/fixed\n"
        "    old   wrong: -0.5\n"
        "    new   passes\n"
    )


def test_checks_of_one_cause_are_one_change_and_a_second_cause_is_another():
    causes = {"p/1": "c", "p/2": "c", "p/3": "d"}
    old = run(subject(), [check(name) for name in causes])
    failures = [check(name, "fail", finding=cause) for name, cause in causes.items()]
    new = run(subject(), failures, [finding("c"), finding("d")])
    assert [change.checks for change in diff(old, new).regressions] == [["p/1", "p/2"], ["p/3"]]


def test_what_fuzzing_did_not_meet_is_neither_fixed_nor_broken():
    result = diff(fuzzed("2.12.1", finding("gone")), fuzzed("2.22.0", finding("fresh")))
    assert categories(result) == ["lost", "gained"]


def test_a_stored_witness_settles_what_fuzzing_found():
    found = fuzzed("2.12.1", finding("c"))
    replayed = run(subject(), [check("found/c")])
    assert categories(diff(found, replayed)) == ["fix", "gained"]
    assert categories(diff(replayed, found)) == ["regression", "lost"]


@pytest.mark.parametrize(("witness", "expected"), [(1, ["changed"]), (2, [])])
def test_fuzzed_observations_are_compared_on_the_same_witness_only(witness, expected):
    old = fuzzed("2.12.1", finding("c", witness={"x": 1}))
    new = fuzzed("2.22.0", finding("c", witness={"x": witness}, observed="float64(7.0)"))
    assert categories(diff(old, new)) == expected


def passing(*args, **fields):
    return run(subject(*args, **fields), [check("a/b")])


def pairs(result):
    return [(each.old, each.new) for each in result.comparisons]


def test_one_subject_is_compared_with_one_whatever_they_are():
    result = diff(passing(), passing("jax", "0.10.2", device="gpu"))
    assert pairs(result) == [("TensorFlow 2.22.0", "JAX 0.10.2 (gpu)")]


def test_several_subjects_pair_by_library_and_mode():
    xla = {"name": "tf,mode=xla", "mode": "xla"}
    old = together(passing("jax", "1"), passing(version="2.9", **xla), passing(version="2.9"))
    result = diff(old, together(passing(), passing(**xla)))
    assert pairs(result) == [
        ("TensorFlow 2.9", "TensorFlow 2.22.0"),
        ("TensorFlow 2.9 (xla)", "TensorFlow 2.22.0 (xla)"),
    ]
    assert "Not compared: JAX 1, of the old results" in result.render()


@pytest.mark.parametrize(
    "new",
    [
        run(subject(not_run="it would not start")),
        run(subject(), [check("other/check")]),
        together(passing("jax"), run(subject(not_run="it would not start"))),
        together(),
    ],
)
def test_nothing_comparable_is_an_error(new):
    with pytest.raises(UsageError, match="nothing to compare"):
        diff(passing(), new)


def test_a_patch_does_not_hide_what_its_series_changed():
    runs = [fuzzed(version, finding("c")) for version in ("2.20.0", "2.22.0", "2.22.1")]
    assert [(old.id, new.id) for old, new in consecutive_releases(columns_of(runs))] == [
        ("tf-2.20.0", "tf-2.22.1"),
        ("tf-2.22.0", "tf-2.22.1"),
    ]


def test_the_site_pairs_releases_in_numeric_order_and_modes_with_eager():
    columns = columns_of(published())
    assert [(old.id, new.id) for old, new in consecutive_releases(columns)] == [
        ("tf-2.15.1", "tf-2.22.0"),
        ("tf-2.9.3", "tf-2.15.1"),
    ]
    assert [(old.id, new.id) for old, new in variants(columns)] == [("tf-2.22.0", "tf-2.22.0-xla")]
