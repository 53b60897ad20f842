"""Three back ends of a made-up framework, whose one op has no definition here."""

from dataclasses import replace
from typing import ClassVar

import pytest

from tapecheck.ops.table import OPS
from tapecheck.probes.data import Probe
from tapecheck.probes.printer import ProbePrinter
from tapecheck.probes.trial import try_probe
from tapecheck.probes.values import freeze, plain
from tapecheck.subject.framework import Framework, Profile
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host

OP = replace(OPS["sin"], exact=None)
HOST = """\
import numpy
from tapecheck.subject.host.library import Library

def load(name, device):
    return Library("lib", numpy, device)
"""
GRADIENT = """\
[x], [c] = sources, {c}
return {call}, [lib.resize(c, x.shape) * ({f})(lib.ones_like(x))[0]]
"""


class Scaling(ProbePrinter):
    roots: ClassVar = {"lib": ""}
    convert = "lib.asarray"
    bodies: ClassVar = {None: "return ({call},)\n", "gradient": GRADIENT}

    def __init__(self, factor):
        self.factor = factor

    def spelling(self, op):
        return f"{self.factor} * x"


@pytest.fixture
def verdict_among(tmp_path, monkeypatch):
    """The verdict on the first of some back ends, each of which multiplies by its own factor."""
    (tmp_path / "host.py").write_text(HOST)
    monkeypatch.setitem(OPS, OP.name, OP)

    def verdict(*factors):
        first, *others = (
            Framework(
                profile=Profile(name="lib", title="", modes=(mode,)),
                root="lib",
                host=tmp_path / "host.py",
                parts=[Scaling(factor)],
                imports=lambda _: "import numpy as lib",
            )
            for mode, factor in zip("abc", factors, strict=False)
        )
        first = replace(first, peer=lambda: others if others[1:] else others[0])
        operands = freeze(OP, "float32", plain(OP, OP.calls[0], "float32"))
        probe = Probe(OP.name, OP.calls[0].key, "float32", "gradient", OP.names, operands)
        with Host(Subject(first, "lib", mode="a")) as host:
            return try_probe(probe, host)

    return verdict


def test_three_that_agree_pass(verdict_among):
    verdict = verdict_among(2, 2, 2)
    assert (verdict.status, verdict.reason) == ("pass", "")


def test_one_against_two_is_the_odd_one_out(verdict_among):
    failure = verdict_among(3, 2, 2).failure
    assert failure.cause == f"{OP.name}/peer-value"
    assert "differs from that on lib,mode=b and lib,mode=c" in failure.summary
    assert "lib,mode=a is the odd one out" in failure.basis


def test_one_of_the_two_passes_and_names_the_third(verdict_among):
    verdict = verdict_among(2, 3, 2)
    assert (verdict.status, verdict.reason) == ("pass", "The odd one out: lib,mode=b")


@pytest.mark.parametrize("factors", [(2, 3), (2, 3, 4)])
def test_without_a_majority_none_is_named(verdict_among, factors):
    failure = verdict_among(*factors).failure
    assert failure.cause == f"{OP.name}/peer-value"
    assert failure.basis.endswith("lib,mode=b gives this for the same call. One of them is wrong.")
