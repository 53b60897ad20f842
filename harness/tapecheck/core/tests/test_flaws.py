import pytest

from tapecheck.core.flaws import flaw_of, is_within


@pytest.mark.parametrize(
    ("expected", "observed", "flaw"),
    [
        ("[2.0, 4.0]", "[2.02, 4.04]", "error 0.01"),
        ("float32([2.0, 0.0])", "float32([-2000.0, 1e-09])", "error 1e+03"),
        ("[1.0, 1e-20]", "[1.0, 0.0]", "zero"),
        ("[1.0, 0.5]", "[1.0000001, -0.0]", "zero"),
        ("complex(1.0, 0.5)", "complex(1.0, -0.5)", "error 2"),
        ("[0.0, 0.0]", "[0.0, 0.25]", "error 1"),
        ("[1.0, 2.0]", "[nan, 2.0]", "nonfinite"),
        ("[inf, 2.0]", "[inf, 0.0]", "zero"),
        ("[1.0]", "None", "None"),
        ("float32[2]", "float32[]", "float32[]"),
        ("[1.0]", "raises Error2", "raises Error2"),
        ("raises ValueError", "float32(3.0)", "wrong"),
    ],
)
def test_a_flaw_says_how_a_result_is_wrong(expected, observed, flaw):
    assert flaw_of(expected, observed) == flaw


@pytest.mark.parametrize(
    ("pinned", "accepted", "new"),
    [
        ("error 0.01", ["error 0.02", "error 1e-05"], ["error 0.1", "zero", "nonfinite", "None"]),
        ("error 2", ["zero", "error 4"], ["error 1e+03", "nonfinite"]),
        ("zero", ["zero"], ["error 2", "nonfinite", "None"]),
        ("Raises ValueError", ["raises ValueError"], ["raises TypeError", "crashes"]),
    ],
)
def test_a_pin_accepts_only_itself_and_nothing_worse(pinned, accepted, new):
    assert [flaw for flaw in accepted + new if is_within(flaw, pinned)] == accepted
