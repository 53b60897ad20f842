"""TensorFlow's exception classes, which derive from none of Python's specific ones."""


class OpError(Exception):
    """An op could not run."""

    @property
    def message(self) -> str:
        return str(self)


class InvalidArgumentError(OpError):
    """An op refused the dtype, shape or value of an operand."""


class InternalError(OpError):
    """The tape's own state is broken (PERSIST-06)."""


class FailedPreconditionError(OpError):
    """Something that the op depends on is not ready."""


class NotFoundError(OpError):
    """Something that the op names does not exist."""


class OutOfRangeError(OpError):
    """An op ran past the end of its input."""


class UnimplementedError(OpError):
    """The op does not support these operands."""


class StagingError(Exception):
    """An error of a kind that tracing cannot pass on as it is (JAC-08)."""
