"""TensorFlow's exceptions: a class for each status, and a message that begins with its place."""

import re

from tapecheck.frameworks.xla import XlaErrors

_PREAMBLE = r"\s|in user code|Graph execution error|Detected at node|<stack"


class TensorFlowErrors(XlaErrors):
    device_errors = XlaErrors.device_errors | {
        *("InternalError", "ResourceExhaustedError", "UnknownError", "AbortedError"),
        *("CancelledError", "UnavailableError", "DataLossError", "DeadlineExceededError"),
    }
    refusals = XlaErrors.refusals | {"UnimplementedError"}
    objections = XlaErrors.objections | {"InvalidArgumentError"}
    rejections = XlaErrors.rejections | {"InvalidArgumentError", "NotFoundError"}

    def headline(self, message: str) -> str:
        """AutoGraph indents the error that it wraps, and the innermost comes last."""
        lines = [line for line in message.splitlines() if line.strip()]
        wrapped = [line.partition(": ")[2] for line in lines if re.match(r"\s+\w+Error: ", line)]
        own = [line for line in lines if not re.match(_PREAMBLE, line)]
        return re.sub(r"\{\{function_node .*?\}\}", "", next(iter(wrapped[::-1] + own), ""))
