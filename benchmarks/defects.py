"""Which real defects of TensorFlow 2.22.0 and JAX 0.10.2 a fuzz run found, and how soon.

    tapecheck fuzz -s tf -s tf,mode=function -s tf,mode=xla -s jax --no-known --time 20m --out OUT
    python benchmarks/defects.py OUT/results.json

A defect counts as found when a finding on its subject has a cause that matches its pattern. The
last three need more than one op, so they are looked for in the scripts of tape programs' findings.
"""

import re
import sys
from pathlib import Path
from typing import NamedTuple

import msgspec

from tapecheck.core.results import Finding, Results


class Defect(NamedTuple):
    subject: str
    what: str
    cause: str = ""
    script: str = ""

    def is_shown_by(self, finding: Finding) -> bool:
        if finding.subject != self.subject:
            return False
        if self.cause:
            return re.search(rf"(^|\.){self.cause}$", finding.cause) is not None
        is_tape = (finding.witness or {}).get("type") == "tape"
        text = f"{finding.kind}\n{finding.source}"
        return is_tape and re.match(self.script, text, re.DOTALL) is not None


BAD = "(wrong|nonfinite)"
DEFECTS = [
    Defect("tf", "xdivy at x = 0", "xdivy/wrong/gradient/d_x/zero"),
    Defect("tf", "sinc at 0", "sinc/nonfinite/gradient/zero"),
    Defect("tf", "logaddexp at a tie", "logaddexp/wrong/gradient/d_x/tie"),
    Defect("tf", "cumprod at two zeros, 2nd", "cumprod/wrong/second/zero"),
    Defect("tf", "pinv at the identity", f"pinv/{BAD}/gradient/degenerate"),
    Defect("jax", "i0 at 0, 2nd", "bessel_i0/wrong/second/zero"),
    Defect("jax", "gammainc(1, x) at 0", "igamma/nonfinite/gradient/d_x/zero"),
    Defect("tf", "sinc near 0, 2nd", "sinc/order2/tiny"),
    Defect("tf", "sigmoid's tail", "sigmoid/accuracy"),
    Defect("jax", "tanh's tail", "tanh/accuracy"),
    Defect("jax", "expm1's tail", "expm1/accuracy"),
    Defect("tf", "complex silu", "silu/wrong/gradient/d_x/complex.*"),
    Defect("tf", "complex xlogy", "xlogy/wrong/gradient/d_x/complex"),
    Defect("tf", "complex cumprod", "cumprod/wrong/gradient/complex"),
    Defect("tf,mode=xla", "complex sqrt", "sqrt/wrong/gradient/complex"),
    Defect("tf", "top_k with int64 indices", r"top_k/raises-\w+/gradient/index_type-int64"),
    Defect("tf", "rfft that crops", r"rfft/raises-\w+/gradient/fft_length"),
    Defect("tf", "Jacobian of einsum ii->i", r"einsum/raises-\w+/jacobian/.*equation-iii.*"),
    Defect("tf", "segment_max, empty, forward", "segment_max/nonfinite/forward/segment_ids"),
    Defect("tf", "silu's beta loses its shape", "silu/shape/gradient/d_beta.*"),
    Defect("tf", "softmax cross-entropy, 2nd", "softmax_cross_entropy_with_logits/wrong/second"),
    Defect("jax", "asinh at 1e20", "asinh/order1/huge"),
    Defect("tf", "atan2 at 1e-20", "atan2/order1/tiny"),
    Defect("tf", "nested accumulators", script=r"wrong.*ForwardAccumulator.*ForwardAccumulator"),
    Defect("tf,mode=function", "Jacobian over cond", script=r"raises(?=.*cond\()(?=.*jacobian\()"),
    Defect(
        "tf,mode=function",
        "one trace for two variables",
        script=r"wrong(?=.*tf\.function)(?=.*Variable.*Variable)(?!.*Accumulator)",
    ),
]


def main(path: str) -> None:
    findings = msgspec.json.decode(Path(path).read_bytes(), type=Results).findings
    found = 0
    for defect in DEFECTS:
        showing = [finding for finding in findings if defect.is_shown_by(finding)]
        first = min(showing, key=lambda finding: finding.found_after or 0, default=None)
        when = f"{first.found_after or 0:7.1f} s  {first.cause}" if first else "not found"
        print(f"{defect.subject:17} {defect.what:30} {when}")
        found += first is not None
    print(f"{found} of {len(DEFECTS)} found ({found / len(DEFECTS):.0%})")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
