"""The causes of a None, each with its rule and its fix, and the result that lists them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from tapecheck.core.display import Displayed, Section, listed
from tapecheck.core.wording import counted
from tapecheck.frameworks.tensorflow.live.places import Place
from tapecheck.live.seam import UNTRACKED


class Reason(Enum):
    """A cause, a rule and a fix. Several rules may lead to one cause."""

    NEVER_WATCHED = "never watched", "WATCH-02", "Call tape.watch on it before its first use."
    NOT_AUTOMATIC = (
        "never watched",
        "WATCH-11",
        "Call tape.watch on it (on `.value` for a Keras weight), or let the tape watch variables.",
    )
    FROZEN = (
        "frozen",
        "WATCH-02",
        "Make it with trainable=True, or call tape.watch on it (on `.value` for a Keras weight).",
    )
    LATE = "watched too late", "WATCH-07", "Move tape.watch above its first use."
    WATCHED_IN_VAIN = "watched too late", "WATCH-10", "Call tape.watch while the tape is recording."
    OUTSIDE = "computed outside the block", "WATCH-25", "Move that computation into the block."
    LATER_SOURCE = (
        "computed outside the block",
        "WATCH-22",
        "Ask for the very tensor or variable that was used, and slice or cast its gradient.",
    )
    PAUSED = "computed in a pause", "PERSIST-10", "Move that computation out of stop_recording."
    RESET = "forgotten by a reset", "PERSIST-09", "Compute it again afterwards, or use a new tape."
    INTEGER_SOURCE = "integer source", "INT-01", "Make it a float from the start: 3.0, not 3."
    INTEGER_TARGET = "integer detour", "INT-05", "Differentiate a float, such as a loss."
    INTEGER_DETOUR = (
        "integer detour",
        "INT-06",
        "Stay in floats: use a smooth stand-in, such as softmax for argmax or sigmoid for `>`.",
    )
    STOPPED = "stop_gradient", "NONE-04", "Remove it, or leave this source out if it is meant."
    NO_GRADIENT = (
        "op without a gradient",
        "NONE-08",
        "Use a smooth stand-in, or pass the gradient through with tf.grad_pass_through.",
    )
    UNREGISTERED = (
        "op without a gradient",
        "NONE-11",
        "Use another op, or give this one a gradient with tf.custom_gradient.",
    )
    NUMPY = (
        "trip through NumPy",
        "NONE-06",
        "Use TensorFlow's ops there, or wrap the NumPy code in tf.custom_gradient.",
    )
    PREDICT = (
        "trip through NumPy",
        "NONE-06",
        "Call the model itself, as model(x): predict returns NumPy arrays.",
    )
    SECOND_PASS = (
        "second forward pass",
        "NONE-01",
        "Take both from one pass: in Keras, make one model whose outputs are both.",
    )
    METRIC = (
        "metric as a loss",
        "WATCH-16",
        "Use the loss of that name from keras.losses, or a smooth one, and keep the metric to log.",
    )
    ASSIGNED = (
        "assignment",
        "WATCH-16",
        "Go on with the tensor that was assigned, not the variable.",
    )
    INITIAL_VALUE = "assignment", "WATCH-15", "Go on with the tensor, without making it a variable."
    REPLACED = (
        "variable replaced by a tensor",
        "NONE-07",
        "Update a variable with assign, assign_add or assign_sub, and keep its name for it.",
    )
    CUSTOM_NONE = "custom gradient", "CUSTOM-02", "Return a gradient for this argument."
    CUSTOM_CLOSURE = "custom gradient", "CUSTOM-08", "Pass it as a positional argument."
    TRACED = (
        "inside a traced function",
        "MODE-01",
        "Ask tapecheck.why_none(fn), which runs each tf.function op by op.",
    )
    DATASET_LOOP = (
        "inside a traced function",
        "MODE-01",
        "Loop over iter(dataset), or call the function once for each element.",
    )
    SIBLING = (
        "inside a traced function",
        "MODE-01",
        "Make this source in one function and the target in another, or open the tape inside.",
    )
    UNTRACKED = "not tracked by its layer", None, UNTRACKED[1]
    UNUSED = "unused", "NONE-01", "Use it, leave it out, or pass unconnected_gradients='zero'."
    UNKNOWN = "unknown", None, "Ask about tensors between the source and the target."

    def __init__(self, cause: str, rule: str | None, fix: str) -> None:
        self.cause, self.rule, self.fix = cause, rule, fix


@dataclass(frozen=True)
class Break:
    """One place at which a gradient stops."""

    reason: Reason
    place: Place
    detail: str
    certain: bool = True


@dataclass(frozen=True, kw_only=True)
class NoneCause:
    """Why the gradient of one source is None."""

    source: str
    cause: str
    certain: bool
    detail: str
    file: str
    line: int
    code: str
    layer: str | None
    rule: str | None
    fix: str
    further: tuple[str, ...]
    """Other breaks on the same path, which remain when this one is mended."""

    @classmethod
    def of(cls, source: str, first: Break, *others: Break) -> "NoneCause":
        return cls(
            source=source,
            cause=first.reason.cause,
            certain=first.certain,
            detail=first.detail,
            file=first.place.file,
            line=first.place.line,
            code=first.place.text,
            layer=first.place.layer,
            rule=first.reason.rule,
            fix=first.reason.fix,
            further=tuple(f"{other.reason.cause} at {other.place}" for other in others),
        )


@dataclass(frozen=True, repr=False)
class Explanation(Displayed):
    """Iterate for the causes, or index by a source's name. It is empty if no gradient is None."""

    causes: Sequence[NoneCause]
    connected: Sequence[str]
    notes: Sequence[str] = ()
    """What to bear in mind about the connected sources."""

    def __iter__(self) -> Iterator[NoneCause]:
        return iter(self.causes)

    def __len__(self) -> int:
        return len(self.causes)

    def __getitem__(self, source: str) -> NoneCause:
        by_name = {cause.source: cause for cause in self.causes}
        if source in self.connected:
            raise KeyError(f"{source} is connected, so it has no cause")
        if source not in by_name:
            names = listed([*by_name, *self.connected])
            raise KeyError(f"{source} is not a source; these are: {names}")
        return by_name[source]

    def _headline(self) -> str:
        total = counted(len(self.causes) + len(self.connected), "source")
        if not self.causes:
            return f"No gradient is None, among {total}."
        return f"The gradient is None for {len(self.causes)} of {total}."

    def _sections(self) -> Sequence[Section]:
        # One break often cuts off every layer below it.
        groups: dict[object, list[NoneCause]] = {}
        for cause in self.causes:
            key = cause.cause, cause.file, cause.line, cause.layer, cause.detail, cause.further
            groups.setdefault(key, []).append(cause)
        sections = [_section(group) for group in groups.values()]
        if self.connected:
            notes = [("note", note) for note in self.notes]
            sections.append(Section(f"{listed(self.connected)}: connected", notes))
        return sections


def _section(group: Sequence[NoneCause]) -> Section:
    first = group[0]
    details = [
        ("why", first.detail),
        ("where", f"{first.file}:{first.line}"),
        ("code", first.code),
        ("layer", first.layer),
        ("rule", first.rule),
        ("fix", first.fix),
        *(("then", other) for other in first.further),
    ]
    hedge = "" if first.certain or first.cause == "unknown" else " (probably)"
    return Section(
        f"{listed([cause.source for cause in group])}: {first.cause}{hedge}",
        [(label, text) for label, text in details if text],
    )
