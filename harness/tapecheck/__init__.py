"""A conformance suite and differential fuzzer for gradients.

The names here check your own functions. Each is imported when first used, so that importing the
package loads no framework, nor even NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tapecheck.callback import AuditCallback
    from tapecheck.core.errors import UsageError
    from tapecheck.frameworks.tensorflow.live.why.tape import GradientTape
    from tapecheck.frameworks.tensorflow.live.why.trial import why_none
    from tapecheck.run.conformance import assert_conforms
    from tapecheck.user.auditing.entry import audit
    from tapecheck.user.findings import Undecided, UndecidedWarning, WrongGradient
    from tapecheck.user.gradient import check_gradient
    from tapecheck.user.port import compare

__all__ = [
    "AuditCallback",
    "GradientTape",
    "Undecided",
    "UndecidedWarning",
    "UsageError",
    "WrongGradient",
    "assert_conforms",
    "audit",
    "check_gradient",
    "compare",
    "why_none",
]

_HOMES = {
    "AuditCallback": "callback",
    "GradientTape": "frameworks.tensorflow.live.why.tape",
    "Undecided": "user.findings",
    "UndecidedWarning": "user.findings",
    "UsageError": "core.errors",
    "WrongGradient": "user.findings",
    "assert_conforms": "run.conformance",
    "audit": "user.auditing.entry",
    "check_gradient": "user.gradient",
    "compare": "user.port",
    "why_none": "frameworks.tensorflow.live.why.trial",
}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        except ModuleNotFoundError as error:
            if error.name is None or error.name.startswith(f"{__name__}."):
                raise
            message = f"tapecheck.{name} needs {error.name}, which is not installed."
            if name == "why_none":
                message += " In PyTorch and JAX, tapecheck.audit explains a missing gradient."
            raise ModuleNotFoundError(message, name=error.name) from None

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
