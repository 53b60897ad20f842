"""Drawing the calls that ask a tape for derivatives."""

from msgspec.structs import replace

from tapecheck.tapes.generator.choices import nearly
from tapecheck.tapes.generator.values import FLAT_OPS, ValueGenerator
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.history import TapeRecording, ancestry, forms_of
from tapecheck.tapes.program.spelling import statement_needs
from tapecheck.tapes.program.state import HIGHEST_ORDER

_LARGEST_JACOBIAN = 150
# Rows times recorded ops. A tape that saw one Jacobian holds all its rows, so these multiply.
_MOST_JACOBIAN_WORK = 2000


class CallGenerator:
    def __init__(self, values: ValueGenerator, *, keeps_to_tracked: bool) -> None:
        """If `keeps_to_tracked`, a source is a leaf or else is tracked, as a graph requires."""
        self.values, self.run, self.options = values, values.run, values.options
        self.choices, self.swarm = values.choices, values.swarm
        self._keeps_to_tracked = keeps_to_tracked
        self._previous: dict[str, s.Gradient] = {}

    def ask(self, tape: str) -> None:
        """Make one call. If another tape is recording, leave it the answer to work on."""
        run, choices = self.run, self.choices
        if (recording := run.recording(tape)) is None:
            return
        is_reused = choices.chance(0.05) or bool(run.live())
        is_tape = run.is_tape(tape)
        call = self._reverse(recording, is_reused) if is_tape else self._forward(recording)
        if call is None:
            return
        is_exact = is_tape and run.derived.isdisjoint(s.members(call.targets))
        run.add(self._with_unconnected(call, must_be_zero=is_reused and not is_exact))
        odds = nearly(is_reused and call.out not in run.values)
        choices.maybe(odds * self.options.has("convert_to_tensor"), self._pick, call.out)

    def _pick(self, call: str) -> None:
        count = len(self.run.answers[call])
        usable = [index for index in range(count) if self.run.is_reusable(call, index)]
        for index in self.choices.rotated(usable)[: 1 + self.choices.chance(0.33)]:
            self.run.add(s.Pick(self.values.name("a"), call, index))

    def _with_unconnected(self, call: s.Call, *, must_be_zero: bool) -> s.Call:
        odds = 0.6 if self.swarm["unconnected"] else 0.04
        spellings: tuple[s.Unconnected, ...] = ("zero", "ZERO", "zero", "ZERO", "none", "NONE")
        spelling = self.choices.maybe(odds, self.choices.one_of, spellings) or "default"
        varied = replace(call, unconnected=spelling)
        if must_be_zero and not s.wants_zeros(varied):
            varied = replace(call, unconnected="zero")
        return varied if self._is_possible(varied) else call

    def _is_possible(self, call: s.Call) -> bool:
        return self.options.has(*statement_needs(call))

    def _targets(self, recording: TapeRecording) -> list[str]:
        run, choices = self.run, self.choices
        tensors = [x for x in run.values if x not in self.values.private and not run.is_variable(x)]
        recorded = [
            name
            for name in tensors
            if name in recording.steps
            and run.is_float(name)
            and (name not in run.derived or run.order(recording, [name]) <= HIGHEST_ORDER)
        ]
        plain = [name for name in tensors if name not in run.derived]
        odd = [*plain, *run.variables] if self.options.allows_accidents else plain
        if choices.usually(0.6):  # What comes after a cut has only None and zeros to tell.
            recorded = [name for name in recorded if not self._is_cut(name)] or recorded
        higher = [name for name in recorded if name in run.derived]
        if not (best := higher or recorded or plain):
            return []
        others = recorded if higher else plain[-1:]  # The tape may have missed the last value.
        targets = [choices.among((best[-1:], 62), (best, 26), (others, 9), (odd, 3))]

        def add_target() -> None:
            name = choices.among((recorded, 6), (targets, 2), (odd, 2))
            place = choices.index(len(targets) + 1)
            # The seeds of a repeated target are added up, which booleans cannot be.
            if run.dtype(name) != "bool" or run.root(name) not in map(run.root, targets):
                targets.insert(place, name)

        choices.repeatedly(4, 0.6 if self.swarm["many targets"] else 0.04, add_target)
        return targets

    def _is_cut(self, name: str) -> bool:
        return any(form.op in FLAT_OPS for form in forms_of([self.run.makers[name]]))

    def _sources(self, recording: TapeRecording, targets: list[str], is_reused: bool) -> list[str]:
        run, choices = self.run, self.choices
        touched = {name for step in recording.behind(map(run.root, targets)) for name in step.reads}
        fair = run.fair_sources(recording, targets)
        tracked = [name for name in fair if run.tracks(recording, name)]
        if self._keeps_to_tracked:
            fair = [name for name in fair if name in tracked or run.is_leaf(name)]
        if not self.options.allows_accidents:
            roots = {run.root(name) for name in targets}
            fair = [
                x for x in fair if run.root(x) not in roots or (x in tracked and run.is_float(x))
            ]
        if not fair:
            return []
        connected = [x for x in fair if x in tracked and run.root(x) in touched and run.is_float(x)]
        leaves = [name for name in connected if run.is_leaf(name)]
        # What feeds a target unbeknown to the tape is where a faulty one most often differs.
        upstream = ancestry(run.makers, map(run.root, targets), recording)
        used = {name for step in upstream for name in step.reads}
        near = [name for name in fair if name not in connected and run.root(name) in used]
        both = [name for name in targets if name in fair]
        both = [name for name in both if name in touched and name not in tracked] or both
        unseen = 0.1 if is_reused else 6
        sources = [choices.among((leaves, 80), (connected, 14), (near or fair, unseen))]

        def add_source() -> None:
            unasked = [name for name in connected if name not in sources]
            name = choices.among((unasked, 12), (near, 5), (fair, 1), (sources, 1), (both, 1.5))
            place, is_again = choices.index(len(sources) + 1), choices.chance(0.4)
            if is_again or name not in sources:
                sources.insert(place, name)

        more = 0.2 if is_reused else 0.8 if self.swarm["many sources"] else 0.45
        choices.repeatedly(7, more, add_source)
        return sources

    def _reverse(self, recording: TapeRecording, is_reused: bool) -> s.Call | None:
        choices, values, tape = self.choices, self.values, recording.tape
        targets, previous = self._targets(recording), self._previous.get(tape)
        # The same question twice shows what a tape keeps from one call to the next.
        if choices.chance(0.3) and recording.calls and previous:
            targets = s.members(previous.targets)
        is_deep = self.run.has_several_accumulators  # Vectorising those takes seconds.
        odds = 0.7 * (bool(targets) and self.swarm["jacobian"] and not is_deep)
        if jacobian := choices.maybe(odds, self._jacobian, recording, targets[:1], is_reused):
            return jacobian
        if not (sources := targets and self._sources(recording, targets, is_reused)):
            return None
        call = s.Gradient(values.name("g"), tape, values.nest(targets), values.nest(sources))
        call = choices.maybe(0.7 if self.swarm["seeds"] else 0.03, self._with_seeds, call) or call
        is_dict = isinstance(call.sources, s.Group) and call.sources.kind == "dict"
        if (
            choices.chance(0.2)
            and is_dict
            and self._is_possible(named := replace(call, named=True))
        ):
            call = named
        self._previous[tape] = call
        return call

    def _with_seeds(self, call: s.Gradient) -> s.Gradient:
        run, choices = self.run, self.choices
        targets = s.members(call.targets)
        is_possible = self._is_possible(replace(call, seeds=call.targets))
        if not is_possible or not all(map(run.is_float, targets)):
            return call
        if not all(self.options.allows_shape(run.shape(target)) for target in targets):
            return call
        seeds = [self.values.constant_like(target) for target in targets]
        outer = [recording.tape for recording in run.live() if run.is_tape(recording.tape)]
        if choices.chance(0.5) and outer and outer[0] != call.tape and run.within_reach(outer[0]):
            run.add(s.Watch(outer[0], seeds[0]))
        is_flat = choices.chance(0.3) and len(seeds) <= len(s.KEYS)
        shape = s.Group("list", tuple(targets)) if is_flat else call.targets
        return replace(call, seeds=s.refilled(shape, seeds))

    def _jacobian(
        self, recording: TapeRecording, targets: list[str], is_reused: bool
    ) -> s.Jacobian | None:
        run, values, [target] = self.run, self.values, targets
        size = run.values[target].size
        sources = self._sources(recording, targets, is_reused)
        sources = [x for x in sources if size * run.values[x].size <= _LARGEST_JACOBIAN][:4]
        if not sources or size * run.ops_on(recording.tape) > _MOST_JACOBIAN_WORK:
            return None
        whole = s.Jacobian(values.name("g"), recording.tape, target, values.nest(sources))
        batched = replace(whole, sources=self.choices.one_of(sources), batch=True)
        # A vectorised Jacobian is traced, which costs as much as fifty gradients.
        traced = sum(isinstance(x, s.Jacobian) and x.pfor for x in run.calls.values())
        weights = {
            call: (2 if call.batch else 1)
            * ((traced <= 1) if call.pfor else 1.5)
            * (run.suits_jacobian(call) and self._is_possible(call))
            for kind in (whole, batched)
            for call in (kind, replace(kind, pfor=False))
        }
        return self.choices.weighted(weights) if any(weights.values()) else None

    def _forward(self, recording: TapeRecording) -> s.Jvp | None:
        run, made = self.run, self.run.tapes[recording.tape]
        assert isinstance(made, s.NewAccumulator)
        primals = set(s.members(made.primals))
        targets: list[str] = []
        for target in self._targets(recording):
            # Targets that are fair one by one need not be fair together.
            is_fair = primals <= set(run.fair_sources(recording, [*targets, target]))
            if is_fair and run.is_float(target) and not run.is_variable(target):
                targets.append(target)
        if not targets:
            return None
        return s.Jvp(self.values.name("g"), recording.tape, self.values.nest(targets))
