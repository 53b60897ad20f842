import gzip
import json
import tomllib
from collections.abc import Iterator
from pathlib import Path

import pytest

from tapecheck.core.causes import Cause

ROOT = Path(__file__).parents[4]
DATA = ROOT / "spec_cases" / "tapecheck_cases"
STORED = [DATA / "defects.toml", DATA / "known.toml", *sorted(ROOT.glob("reports/results/*.gz"))]


def _causes_in(data: object, key: str = "") -> Iterator[str]:
    if isinstance(data, dict):
        for name, value in data.items():
            yield from _causes_in(value, name)
    elif isinstance(data, list):
        for value in data:
            yield from _causes_in(value, key)
    elif isinstance(data, str) and key in ("cause", "causes", "unconfirmed"):
        yield data


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_every_stored_cause_is_read_whole_and_written_back_the_same(path: Path) -> None:
    if path.suffix == ".toml":
        texts = set(_causes_in(tomllib.loads(path.read_text())))
    else:
        texts = set(_causes_in(json.loads(gzip.decompress(path.read_bytes()))))
    assert texts
    assert {text for text in texts if str(Cause.parse(text)) != text} == set()
    assert {text for text in texts if "/" in Cause.parse(text).what} == set()


@pytest.mark.parametrize(
    ("text", "cause", "order"),
    [
        (
            "math.xlogy/wrong/second/d_x/half/zero",
            Cause("math.xlogy", "wrong", "second", source="x", dtype="half", what="zero"),
            2,
        ),
        ("abs/order1/huge", Cause("abs", way="order1", what="huge"), 1),
        ("abs/accuracy", Cause("abs", "accuracy"), None),
        ("abs/shape/forward/shape", Cause("abs", "shape", "forward", what="shape"), 1),
        ("abs/value/complex/huge", Cause("abs", way="value", dtype="complex", what="huge"), 0),
        ("abs/peer-value/raises-KeyError", Cause("abs", "raises-KeyError", "peer-value"), 0),
        ("jacobian/raises/empty-output", Cause("jacobian", "raises", what="empty-output"), None),
        ("tape/tanh/gradient/value", Cause("tape", "value", within=("tanh", "gradient")), None),
        (
            "tape/cond/raises-KeyError/value",
            Cause("tape", "raises-KeyError", within=("cond",), what="value"),
            None,
        ),
    ],
)
def test_each_part_has_its_field(text: str, cause: Cause, order: int | None) -> None:
    assert (Cause.parse(text), str(cause), cause.order) == (cause, text, order)


@pytest.mark.parametrize("text", ["", "tape", "abs", "a/b/c/d/e/f", "abs/wrong/value"])
def test_a_text_of_no_known_form_is_kept(text: str) -> None:
    assert str(Cause.parse(text)) == text
