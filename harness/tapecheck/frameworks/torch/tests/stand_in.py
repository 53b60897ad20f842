"""PyTorch on a CPU, made to err as CUDA's documentation allows. No GPU has any part in it.

`install` runs in a subject's process. Each function of one number is then off by up to its stated
ulps, each sum is taken in a random order, and now and then the device fails. `STAND_IN_FAULT` names
an op that is also off by 1%.
"""

import os
import random

import torch
from torch.utils._python_dispatch import TorchDispatchMode

# The largest errors that CUDA's programming guide states, in single and in double precision.
ULPS = {
    **dict.fromkeys(["exp2", "sin", "cos", "asin", "acos", "atan", "erf", "tanh", "cosh"], (2, 2)),
    **dict.fromkeys(["exp", "rsqrt", "log10"], (2, 1)),
    **dict.fromkeys(["log", "log2", "log1p", "expm1"], (1, 1)),
    **dict.fromkeys(["tan", "pow"], (4, 2)),
    **dict.fromkeys(["sinh", "atan2", "asinh", "atanh", "hypot"], (3, 2)),
    "acosh": (4, 3),
    "erfc": (4, 5),
    "erfinv": (2, 5),
    "lgamma": (6, 4),
}
FAILURES = ["CUDA error: CUBLAS_STATUS_ALLOC_FAILED", "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"]
OPS_BETWEEN_FAILURES = 20_000


class StandIn(TorchDispatchMode):
    supports_higher_order_operators = True
    _should_skip_dynamo = classmethod(lambda cls: False)
    _rng, _count = random.SystemRandom(), 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name, x = func.__name__.partition(".")[0], args[0] if args else None
        self._count += 1
        if self._count == OPS_BETWEEN_FAILURES:  # So a fresh process does not fail again at once.
            raise RuntimeError(self._rng.choice(FAILURES))
        if func is torch.ops.aten.sum.default and not x._is_zerotensor():
            args = (x.flatten()[self._rng.sample(range(x.numel()), x.numel())],)
        y = func(*args, **kwargs or {})
        if name == os.environ.get("STAND_IN_FAULT"):
            return y * 1.01
        if name in ULPS and y.dtype in (torch.float32, torch.float64):
            is_exact = (y == y.round()) | ~y.isfinite()  # As at 0 and 1, where it promises more.
            towards = torch.full_like(y, self._rng.choice([-torch.inf, torch.inf]))
            for _ in range(self._rng.randrange(ULPS[name][y.dtype is torch.float64] + 1)):
                y = torch.where(is_exact, y, torch.nextafter(y, towards))
        return y


def install():
    StandIn().__enter__()
