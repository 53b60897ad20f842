"""What programs and scripts were written against stays. Add to these lists; never take away."""

import inspect

import pytest
import typer

import tapecheck
import tapecheck_cases
from tapecheck.cli import app

RUN_FLAGS = "-s --subject -n --workers --out --ops --dtypes --expect --no-known --fail-on --seed"
RUN_FLAGS += " --timeout --memory"
FLAGS = {
    "check": f"{RUN_FLAGS} --shipped --family --rule --standing --update --reason",
    "fuzz": f"{RUN_FLAGS} --time --examples --only --scheduler",
    "report": "--out",
    "diff": "",
    "bisect": "--out --releases",
    "keep": "--out --to",
}
PYTEST_FLAGS = "subject cases family rule standing ops dtypes fail-on expect no-known out"
CASE_NAMES = "EAGER FAMILIES NOT_XLA Case CaseError all_cases array case cases_in slices"
PARAMETERS = {
    "check_gradient": "fn args order straight_through ignore examples spread seed",
    "compare": "tf_fn jax_fn args",
    "why_none": "fn args",
    "GradientTape": "persistent watch_accessed_variables",
}


@pytest.mark.parametrize("name", FLAGS)
def test_a_command_keeps_its_flags(name):
    command = typer.main.get_command(app).commands[name]
    assert set(FLAGS[name].split()) <= {flag for option in command.params for flag in option.opts}


@pytest.mark.parametrize("name", PYTEST_FLAGS.split())
def test_the_plugin_keeps_its_flags(name, pytestconfig):
    assert pytestconfig.getoption(f"--tapecheck-{name}", "gone") != "gone"


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_function_keeps_its_parameters_in_order(name):
    released = PARAMETERS[name].split()
    assert list(inspect.signature(getattr(tapecheck, name)).parameters)[: len(released)] == released


def test_the_packages_keep_their_names():
    exceptions = {"Undecided", "UndecidedWarning", "UsageError", "WrongGradient"}
    assert {*PARAMETERS, *exceptions} <= set(tapecheck.__all__)
    assert set(CASE_NAMES.split()) <= set(tapecheck_cases.__all__)
