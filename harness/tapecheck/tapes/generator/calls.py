"""Drawing the calls that ask a tape for derivatives."""

from msgspec.structs import replace

from tapecheck.tapes.generator.values import FLAT_OPS, ValueGenerator
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.history import TapeRecording, ancestry, forms_of
from tapecheck.tapes.program.spelling import statement_needs
from tapecheck.tapes.program.state import HIGHEST_ORDER

_LARGEST_JACOBIAN = 150
# Rows times recorded ops. A tape that saw one Jacobian holds all its rows, so these multiply.
_MOST_JACOBIAN_WORK = 2000


class CallGenerator:
    def __init__(self, stock: ValueGenerator, *, keeps_to_tracked: bool) -> None:
        """If `keeps_to_tracked`, a source is a leaf or else is tracked, as a graph requires."""
        self.stock = stock
        self.run, self.swarm, self.options = stock.run, stock.swarm, stock.options
        self._keeps_to_tracked = keeps_to_tracked
        self._previous: dict[str, s.Gradient] = {}

    def ask(self, tape: str) -> None:
        """Make one call. If another tape is recording, leave it the answer to work on."""
        self.swarm.roll()
        recording = self.run.recording(tape)
        assert recording is not None
        is_reused = bool(self.run.live()) or self.swarm.chance(0.05)
        is_tape = self.run.is_tape(tape)
        call = self._reverse(recording, is_reused) if is_tape else self._forward(recording)
        if call is None:
            return
        is_exact = is_tape and self.run.derived.isdisjoint(s.members(call.targets))
        call = self._with_unconnected(call, must_be_zero=is_reused and not is_exact)
        self.run.add(call)
        if is_reused and call.out not in self.run.values:
            self._pick(call)

    def _pick(self, call: s.Call) -> None:
        count = len(self.run.answers[call.out])
        usable = [index for index in range(count) if self.run.is_reusable(call.out, index)]
        if usable and self.options.has("convert_to_tensor"):
            for index in self.swarm.sample(usable, min(len(usable), self.swarm.choice((1, 1, 2)))):
                self.run.add(s.Pick(self.stock.name("a"), call.out, index))

    def _with_unconnected(self, call: s.Call, *, must_be_zero: bool) -> s.Call:
        spellings: tuple[s.Unconnected, ...] = ("zero", "ZERO")
        if not must_be_zero:
            if not self.swarm.chance(0.6 if self.swarm.enabled("unconnected", 0.3) else 0.04):
                return call
            spellings = ("zero", "ZERO", "zero", "ZERO", "none", "NONE")
        varied = replace(call, unconnected=self.swarm.choice(spellings))
        return varied if self._is_possible(varied) else call

    def _is_possible(self, call: s.Call) -> bool:
        return self.options.has(*statement_needs(call))

    def _targets(self, recording: TapeRecording) -> list[str]:
        run, swarm = self.run, self.swarm
        tensors = [x for x in run.values if x not in self.stock.private and not run.is_variable(x)]
        recorded = [
            name
            for name in tensors
            if name in recording.steps
            and run.is_float(name)
            and (name not in run.derived or run.order(recording, [name]) <= HIGHEST_ORDER)
        ]
        plain = [name for name in tensors if name not in run.derived]
        if not recorded and not plain:
            return []
        # What comes after a cut has only None and zeros to tell.
        telling = [name for name in recorded if not self._is_cut(name) or swarm.chance(0.4)]
        recorded = telling or recorded
        higher = [name for name in recorded if name in run.derived]
        targets = [swarm.recent(higher if higher and swarm.chance(0.9) else recorded or plain)]
        if plain and not higher and swarm.chance(0.08):
            targets = [plain[-1]]  # The tape may have missed it.
        odd = [*plain, *run.variables] if self.options.allows_accidents else plain
        if swarm.chance(0.03) and odd:
            targets = [swarm.choice(odd)]
        while len(targets) < 5 and swarm.chance(
            0.6 if swarm.enabled("many targets", 0.3) else 0.04
        ):
            pool = swarm.choices((recorded, targets, odd), (6, 2, 2))[0] or targets
            place, name = swarm.randint(0, len(targets)), swarm.choice(pool)
            # The seeds of a repeated target are added up, which booleans cannot be.
            if run.dtype(name) != "bool" or run.root(name) not in map(run.root, targets):
                targets.insert(place, name)
        return targets

    def _is_cut(self, name: str) -> bool:
        return any(form.op in FLAT_OPS for form in forms_of([self.run.makers[name]]))

    def _sources(
        self, recording: TapeRecording, targets: list[str], *, is_reused: bool
    ) -> list[str]:
        run, swarm = self.run, self.swarm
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
        sources = [swarm.choice(leaves if leaves and swarm.chance(0.85) else connected or fair)]
        if not is_reused and swarm.chance(0.06):
            sources = [swarm.choice(near or fair)]
        if not is_reused and swarm.enabled("all sources", 0.25):
            every = [*connected, swarm.choice(near or fair)]
            sources = swarm.sample(every, min(len(every), swarm.randint(3, 8)))
        while len(sources) < 6 and swarm.chance(0.25 if is_reused else 0.55):
            unasked = [name for name in connected if name not in sources]
            pools = (unasked, near, fair, sources, both)
            if pool := swarm.choices(pools, (12, 5, 1, 1.5, 1))[0]:
                sources.insert(swarm.randint(0, len(sources)), swarm.choice(pool))
        return sources

    def _reverse(self, recording: TapeRecording, is_reused: bool) -> s.Call | None:
        swarm, stock, tape = self.swarm, self.stock, recording.tape
        previous = self._previous.get(tape)
        # The same question twice shows what a tape keeps from one call to the next.
        is_echo = previous is not None and recording.calls > 0 and swarm.chance(0.3)
        targets = s.members(previous.targets) if previous and is_echo else self._targets(recording)
        is_deep = self.run.has_several_accumulators  # Vectorising those takes seconds.
        if targets and not is_deep and stock.likes_jacobians and swarm.chance(0.7):
            sources = self._sources(recording, targets[:1], is_reused=is_reused)
            if jacobian := sources and self._jacobian(recording, targets[0], sources):
                return jacobian
        sources = self._sources(recording, targets, is_reused=is_reused) if targets else []
        if not sources:
            return None
        call = s.Gradient(stock.name("g"), tape, stock.nest(targets), stock.nest(sources))
        if swarm.chance(0.7 if swarm.enabled("seeds", 0.25) else 0.03):
            call = self._with_seeds(call)
        is_dict = isinstance(call.sources, s.Group) and call.sources.kind == "dict"
        if is_dict and swarm.chance(0.2) and self._is_possible(named := replace(call, named=True)):
            call = named
        self._previous[tape] = call
        return call

    def _with_seeds(self, call: s.Gradient) -> s.Gradient:
        run, swarm = self.run, self.swarm
        targets = s.members(call.targets)
        is_possible = self._is_possible(replace(call, seeds=call.targets))
        if not is_possible or not all(map(run.is_float, targets)):
            return call
        if not all(self.options.allows_shape(run.shape(target)) for target in targets):
            return call
        seeds = [self.stock.constant_like(target) for target in targets]
        outer = [recording.tape for recording in run.live() if run.is_tape(recording.tape)]
        if outer and outer[0] != call.tape and run.within_reach(outer[0]) and swarm.chance(0.5):
            run.add(s.Watch(outer[0], seeds[0]))
        is_flat = len(seeds) <= len(s.KEYS) and swarm.chance(0.3)
        shape = s.Group("list", tuple(targets)) if is_flat else call.targets
        return replace(call, seeds=s.refilled(shape, seeds))

    def _jacobian(
        self, recording: TapeRecording, target: str, sources: list[str]
    ) -> s.Jacobian | None:
        run, swarm = self.run, self.swarm
        size = run.values[target].size
        sources = [x for x in sources if size * run.values[x].size <= _LARGEST_JACOBIAN][:4]
        if not sources or size * run.ops_on(recording.tape) > _MOST_JACOBIAN_WORK:
            return None
        whole = s.Jacobian(self.stock.name("g"), recording.tape, target, self.stock.nest(sources))
        batched = replace(whole, sources=swarm.choice(sources), batch=True)
        # A vectorised Jacobian is traced, which costs as much as fifty gradients.
        traced = sum(isinstance(x, s.Jacobian) and x.pfor for x in run.calls.values())
        choices = {
            call: (2 if call.batch else 1) * (1 if call.pfor else 1.5)
            for kind in (whole, batched)
            for call in (kind, replace(kind, pfor=False))
            if run.suits_jacobian(call)
            and self._is_possible(call)
            and not (call.pfor and traced > 1)
        }
        return swarm.weighted(choices) if choices else None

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
        return s.Jvp(self.stock.name("g"), recording.tape, self.stock.nest(targets))
