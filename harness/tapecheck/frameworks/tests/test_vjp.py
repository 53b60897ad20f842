"""The real autograd, through the manual's adapter."""

import pytest

from tapecheck.core.errors import UsageError
from tapecheck.frameworks import parse_subject
from tapecheck.probes.referee.tests.making import probe
from tapecheck.probes.trial import try_probe
from tapecheck.subject.reproducer import reproduces
from tapecheck.subject.supervisor import Host
from tapecheck.tests.terminal_session import ROOT

ADAPTER = ROOT / "docs" / "examples" / "on_autograd.py"

pytestmark = pytest.mark.skipif(not ADAPTER.exists(), reason="needs a checkout")


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def start(change="", keys=",mode=vjp"):
        (tmp_path / "adapter.py").write_text(f"{ADAPTER.read_text()}\n{change}")
        return Host(parse_subject(f"adapter:lib{keys}"))

    return start


def test_its_numbers_are_judged(start):
    assert len(ADAPTER.read_text().splitlines()) <= 25
    with start() as host:
        failure = try_probe(probe("reduce_prod", [0, 1.5, -1.25]), host).failure
        assert (failure.kind, failure.expected) == ("nonfinite", "[-1.875, 0.0, 0.0]")
        assert reproduces(failure, host)
        assert try_probe(probe("tanh", 10, dtype="float32"), host).status == "pass"
        assert try_probe(probe("sin", 1 + 2j, dtype="complex128"), host).status == "pass"
        assert try_probe(probe("maximum", 1.5, 1.5), host).failure.kind == "convention"
        assert try_probe(probe("sin", 1, dtype="float16"), host).status == "unsupported"


def test_the_declared_convention_is_held_to(start):
    with start("lib.conjugates = True") as host:
        assert try_probe(probe("sin", 1 + 2j, dtype="complex128"), host).status == "fail"


def test_widening_is_one_finding_whatever_the_op(start):
    widen = """
def wide(f, *operands):
    outputs, pullback = vjp(f, *operands)
    return outputs, lambda seeds: [g.astype("float64") for g in pullback(seeds)]
lib.vjp = wide
"""
    with start(widen) as host:
        checks = [probe(op, 0.75, dtype="float32") for op in ("sin", "exp", "tanh")]
        assert {try_probe(x, host).failure.cause for x in checks} == {"derivative/widened"}


@pytest.mark.parametrize(
    ("change", "keys", "words"),
    [
        ("", "", "name it adapter:lib,mode=vjp"),
        ("del lib.dtypes", ",mode=vjp", "it has no `dtypes`"),
        ("del lib.conjugates", ",mode=vjp", "whether its vjp `conjugates`"),
    ],
)
def test_what_is_missing_is_named(start, change, keys, words):
    with pytest.raises(UsageError, match=words):
        start(change, keys)
