"""The name that all failures of one defect share, and the one place that reads or writes it.

Users' files hold these names, so a text never changes its meaning. Its forms are:

    math.xlogy/wrong/second/d_x/half/zero      op/symptom[/way][/d_source][/dtype][/what]
    abs/order2/huge                            op/orderN/what: any symptom, any way of that order
    linalg.det/value/raises-TypeError/half     op/value[/symptom][/dtype][/what], or peer-value
    tape/cond/raises-TypeError/is-not-a-list   tape[/within...]/symptom[/what]
    network/scan/xla/cumsum/wrong              network[/within...]/symptom[/what]
    kink/euclidean_norm_at_zero                the id of a spec case, read as op/symptom
"""

import re
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import Self

TAPE, NETWORK = "tape", "network"

_OF_VALUE = ("value", "peer-value")
_ORDERS = {
    **dict.fromkeys(_OF_VALUE, 0),
    **dict.fromkeys(("order1", "gradient", "forward", "jacobian", "jacobian_loop"), 1),
    **dict.fromkeys(("order2", "second", "forward_over_reverse", "forward_over_forward"), 2),
}
_GIST_WORDS = 10
_DTYPES = ("half", "complex")
_SPECIAL_VALUES = ("zero", "point", "tie", "degenerate", "ill-conditioned", "tiny", "huge")


def raising(error: str) -> str:
    """The symptom of an exception of this name, which a subject is free to make up."""
    return f"raises-{re.sub('[^A-Za-z0-9_]', '', error)}"


def gist_of(headline: str) -> str:
    """The first plain words of an exception."""
    plain = (word.rstrip(".,:;") for word in headline.lower().split())
    return "-".join([word for word in plain if re.fullmatch("[a-z]{2,20}", word)][:_GIST_WORDS])


@dataclass(frozen=True)
class Cause:
    """A part is empty if the defect does not depend on it."""

    op: str
    """Or what is at fault where no op is: `tape`, `network`, `process`, `derivative`, or a way."""
    symptom: str = ""
    """Such as `wrong`, `nonfinite`, `none`, `shape`, `crash`, `accuracy` or `raises-TypeError`."""
    way: str = ""
    """A way of differentiating; `order1` or `order2` for any; `value` or `peer-value` for none."""
    _: KW_ONLY
    source: str = ""
    """The one operand whose derivative fails."""
    dtype: str = ""
    """`half` or `complex`."""
    what: str = ""
    """The class of the values, how the call differs from the op's first, or an error's words."""
    within: tuple[str, ...] = ()
    """Of a tape program or a network: the ops, calls or machinery that it cannot do without."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """It takes any text, since files hold causes that a later tapecheck may have written."""
        op, *rest = text.split("/")
        if op in (TAPE, NETWORK) and rest:
            at = next((k for k, x in enumerate(rest) if x.startswith("raises-")), len(rest) - 1)
            return cls(op, rest[at], within=tuple(rest[:at]), what="/".join(rest[at + 1 :]))

        def take(words: Collection[str] = (), prefix: str | tuple[str, ...] = ()) -> str:
            return rest.pop(0) if rest and (rest[0] in words or rest[0].startswith(prefix)) else ""

        if way := take(_OF_VALUE):
            symptom = take(prefix="raises-")
        elif way := take(("order1", "order2")):
            symptom = ""
        else:
            symptom, way = take(prefix=""), take(_ORDERS.keys() - _OF_VALUE)
        source, dtype = take(prefix="d_").removeprefix("d_"), take(_DTYPES)
        return cls(op, symptom, way, source=source, dtype=dtype, what="/".join(rest))

    def __str__(self) -> str:
        how = (self.way, self.symptom) if self.way in _OF_VALUE else (self.symptom, self.way)
        source = self.source and f"d_{self.source}"
        return "/".join(filter(None, [self.op, *self.within, *how, source, self.dtype, self.what]))

    @property
    def order(self) -> int | None:
        """Of the derivative: 0 for the op's value, and None if the cause names no way."""
        return _ORDERS.get(self.way)

    @property
    def error(self) -> str | None:
        """The name of the exception, if the symptom is one."""
        return self.symptom.removeprefix("raises-") if self.symptom.startswith("raises-") else None

    @property
    def needs_values(self) -> bool:
        """Whether it shows only at special values, and not for some argument or shape."""
        return self.what in _SPECIAL_VALUES

    @property
    def needs_size(self) -> bool:
        """Whether it shows only over many entries."""
        return self.what.rpartition(".")[2] == "large"
