"""What the released manual shows keeps working. Nothing else is pinned here.

When a release's manual shows more, add it. Results are read through real calls, since the manual
does not say in which modules their classes lie.
"""

import dataclasses
import inspect
from pkgutil import resolve_name

import numpy as np
import pytest
import typer

import tapecheck
from tapecheck.cli import app

RUN_FLAGS = "-s -n --out --ops --dtypes --only --expect --no-known --fail-on"
FLAGS = {
    "audit": "--out --time --paths --on --ignore --seed",
    "check": f"{RUN_FLAGS} --shipped --family --rule --standing --update --reason",
    "fuzz": f"{RUN_FLAGS} --time --examples --seed --timeout --memory --scheduler",
    "report": "--out --no-scripts",
    "diff": "--fail-on-lost",
    "bisect": "--out --releases",
    "keep": "--out --to",
    "list": "-s",
}
PYTEST_FLAGS = "subject cases family rule standing ops dtypes fail-on expect no-known out"

NAMES = {
    "tapecheck": "audit check_gradient compare why_none GradientTape assert_conforms"
    " Undecided UndecidedWarning UsageError WrongGradient",
    "tapecheck.strategies": "calls programs",
    "tapecheck.judge.bound": "judge_runs",
    "tapecheck.script": "Returned",
    "tapecheck.ops.row": "ANY SINGLE Op Operand Spelling X Y bare call elementwise grid jax_only",
    "tapecheck.probes.printer": "ProbePrinter",
    "tapecheck.subject.framework": "Framework Profile",
    "tapecheck.subject.host.library": "Library",
    "tapecheck_cases": "array case slices",
    "reftape": "GradientTape Variable constant linalg math nn",
    "reftape.door": "Interceptor intercept Interceptor.evaluate Interceptor.pull_back"
    " Interceptor.backward",
}

# How many arguments the manual passes by position, and the keywords that it names.
CALLS = {
    "tapecheck:audit": (3, "time paths on ignore seed"),
    "tapecheck:check_gradient": (2, "order straight_through ignore examples spread seed time"),
    "tapecheck:compare": (5, ""),
    "tapecheck:why_none": (2, ""),
    "tapecheck:assert_conforms": (2, ""),
    "tapecheck.strategies:calls": (1, ""),
    "tapecheck.strategies:programs": (1, ""),
    "tapecheck.judge.bound:judge_runs": (3, ""),
    "tapecheck.script:Returned": (1, ""),
    "tapecheck.ops.row:Op": (4, "tf jax dtypes large selects curved random ruled_out outputs home"),
    "tapecheck.ops.row:Operand": (1, "low high structure"),
    "tapecheck.ops.row:bare": (4, ""),
    "tapecheck.ops.row:elementwise": (4, "dtypes"),
    "tapecheck.ops.row:jax_only": (3, ""),
    "tapecheck.subject.framework:Profile": (0, "name title modes package releases"),
    "tapecheck.subject.framework:Framework": (
        0,
        "profile root host parts environment peer imports settings placement",
    ),
    "tapecheck.subject.host.library:Library": (3, ""),
    "tapecheck_cases:case": (2, "expect raises family modes needs fresh native"),
    "tapecheck_cases:array": (2, ""),
    "tapecheck_cases:slices": (2, "rows"),
}
DEFAULTS = {
    "audit": {"time": 300, "seed": 0},
    "check_gradient": {
        "order": 1,
        "straight_through": False,
        "examples": 8,
        "spread": 0.5,
        "seed": 0,
        "time": 300,
    },
}


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


def lacking(result, names):
    return [name for name in names.split() if not hasattr(result, name)]


def steep(tf):
    return tf.custom_gradient(lambda x: (x * x, lambda g: 3 * g * x))


@pytest.mark.parametrize("name", FLAGS)
def test_a_command_keeps_its_flags(name):
    options = typer.main.get_command(app).commands[name].params
    flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    assert set(FLAGS[name].split()) <= flags


@pytest.mark.parametrize("flag", ["", *(f"-{name}" for name in PYTEST_FLAGS.split())])
def test_the_plugin_keeps_its_flags(flag, pytestconfig):
    assert pytestconfig.getoption(f"--tapecheck{flag}", "gone") != "gone"


@pytest.mark.parametrize("module", NAMES)
def test_a_module_keeps_its_names(module):
    assert None not in [resolve_name(f"{module}:{name}") for name in NAMES[module].split()]


@pytest.mark.parametrize("name", CALLS)
def test_a_function_takes_the_arguments_that_are_shown(name):
    count, keywords = CALLS[name]
    signature = inspect.signature(resolve_name(name))
    assert signature.bind(*range(count), **dict.fromkeys(keywords.split())).arguments


@pytest.mark.parametrize("name", DEFAULTS)
def test_an_option_keeps_its_default(name):
    parameters = inspect.signature(getattr(tapecheck, name)).parameters
    assert {option: parameters[option].default for option in DEFAULTS[name]} == DEFAULTS[name]


def test_a_case_takes_a_twin():
    twin = resolve_name("tapecheck_cases:case")("MINE-01", expect=None, family="mine")(_case).twin
    assert {"expect", "differs", "modes", "later"} <= inspect.signature(twin).parameters.keys()


def _case(tf):
    """It gives None."""
    return tf.nest.flatten(None)[0]


def test_a_ruling_of_the_error_bound():
    source = "def program(tf, x):\n    return tf.constant(x) * 2.0\n"
    outcome = resolve_name("tapecheck.script:Returned")(np.array(6, "float32"))
    judge_runs = resolve_name("tapecheck.judge.bound:judge_runs")
    [ruling] = judge_runs(source, [[np.array(3, "float32")]], [outcome])
    assert (ruling.reason or ruling.status) == "pass"


def test_the_report_of_an_audit_with_a_finding(tf, tmp_path):
    w, square = tf.Variable([1.0, 2.0], name="w"), steep(tf)
    report = tapecheck.audit(lambda: tf.reduce_sum(square(w)))
    [finding] = report.findings
    assert (report.ok, finding.kind, list(finding.weights)) == (False, "wrong", ["w"])
    assert lacking(finding, "op layer file line fix script") == []
    assert lacking(report["w"], "status size resolution") == []
    report.save(tmp_path)
    assert {"audit.html", "audit.json"} <= {path.name for path in tmp_path.iterdir()}


def test_the_defects_and_the_fast_paths_of_an_audit(tf):
    w = tf.Variable([1.0, 2.0], name="w")
    report = tapecheck.audit(lambda: tf.reduce_sum(tf.math.xdivy(w, 3.0)), paths=["function"])
    assert [lacking(x, "severity workaround mended_in fires") for x in report.defects][:1] == [[]]
    # The manual says that a path has these for each weight, and not under what name.
    [path] = report.paths
    parts = (getattr(path, field.name) for field in dataclasses.fields(path))
    weights = [one for part in parts if isinstance(part, list | tuple) for one in part]
    assert [lacking(one, "error underflow") for one in weights] == [[]]


def test_the_outcomes_of_check_gradient(tf):
    x = tf.constant([0.5, -2.0])
    assert list(tapecheck.check_gradient(tf.sin, x).undecided) == []
    with pytest.raises(tapecheck.WrongGradient) as caught:
        tapecheck.check_gradient(steep(tf), x)
    assert caught.value.mismatch.order == 1
    assert lacking(caught.value.mismatch, "op layer file line script") == []
    assert issubclass(tapecheck.WrongGradient, AssertionError)
    assert issubclass(tapecheck.Undecided, AssertionError)
    assert issubclass(tapecheck.UndecidedWarning, Warning)


def test_the_result_of_compare(tf):
    jnp = pytest.importorskip("jax.numpy")
    result = tapecheck.compare(lambda x: tf.abs(x), lambda x: jnp.abs(x), np.float32([0, 1]))
    assert (result.kind, result["x"].kind) == ("convention", "convention")
    assert result["x"].rule == "KINK-01"
    assert lacking(result, "values left_out") + lacking(result["x"], "right") == []


def test_the_explanation_of_a_none(tf):
    explanation = tapecheck.why_none(lambda w, x: tf.round(w) * x, *tf.unstack([0.4, 1.0]))
    assert (explanation["w"].cause, explanation.connected) == ("op without a gradient", ["x"])

    x = tf.constant(3.0)
    with tapecheck.GradientTape(persistent=True) as tape:
        y = x * x
        tape.watch(x)
    assert tape.gradient(y, x) is None
    (found,) = tape.why_none(y, x)
    assert (found.cause, found.rule) == ("watched too late", "WATCH-07")
    assert lacking(found, "file line fix layer certain") == []
