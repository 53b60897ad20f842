"""The shipped cases cover the rules."""

from collections import Counter

import pytest

from tapecheck_cases import FAMILIES, all_cases

RULES_IN = {
    "WATCH": 25,
    "NONE": 15,
    "INT": 11,
    "TARGET": 14,
    "PERSIST": 16,
    "NEST": 11,
    "JAC": 13,
    "CUSTOM": 14,
    "FLOW": 4,
    "MODE": 11,
    "KINK": 16,
}
RULES = [f"{family}-{n:02}" for family, count in RULES_IN.items() for n in range(1, count + 1)]


def test_every_rule_has_a_case_in_its_own_family_and_in_order():
    cases = [case for case in all_cases() if case.family != "tutorial"]
    assert list(dict.fromkeys(case.rule for case in cases)) == RULES
    assert [case.rule for case in cases] == sorted((c.rule for c in cases), key=RULES.index)
    assert all(case.rule.startswith(case.family.upper() + "-") for case in cases)


def test_a_case_is_named_for_its_family_and_not_for_its_module():
    assert list(dict.fromkeys(case.family for case in all_cases())) == list(FAMILIES)


def test_no_case_has_an_unknown_rule():
    assert {case.rule for case in all_cases()} <= set(RULES)


def test_ids_are_unique():
    assert max(Counter(case.id for case in all_cases()).values()) == 1


@pytest.mark.parametrize("family", FAMILIES)
def test_every_case_and_twin_has_its_sentence(family):
    cases = [case for case in all_cases() if case.family == family]
    assert cases
    for case in cases:
        assert case.tf.function.__doc__.endswith("."), case
        assert case.jax is None or case.jax.remark.endswith("."), case


def test_every_script_is_python_and_a_compiled_one_compiles_something():
    for case in all_cases():
        for example in [case.tf, *([case.jax.example] if case.jax else [])]:
            for mode in example.modes:
                if source := example.source(mode):
                    compile(source, case.id, "exec")
                    assert mode == "eager" or "tf.function" in source or "jax.jit" in source, case
