"""Drawing a program as episodes: a tape is entered, things happen, and it is asked.

An episode of order two holds one of order one, and so on. Every move is valid where it is made.
"""

from collections.abc import Callable
from itertools import permutations

from tapecheck.tapes.generator.calls import CallGenerator
from tapecheck.tapes.generator.choices import NEARLY_ALWAYS, Choices, nearly
from tapecheck.tapes.generator.options import GeneratorOptions
from tapecheck.tapes.generator.values import ValueGenerator
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import DTYPES
from tapecheck.tapes.program.misuses import MISUSES
from tapecheck.tapes.program.reference_run import ReferenceRun

Event = Callable[[str], None]

# No event is added once a program is this long.
_ROOM = 24
_ROOM_WHEN_SHORT = 12
_MOST_TAPES = 4
# Each level around an accumulator multiplies what TensorFlow traces, until a sound run would pass
# for a hang. So only a program of order three has a third, and it is kept to a few ops.
_MOST_TAPES_IN_FORWARD_MODE = 2


class ProgramGenerator:
    def __init__(self, run: ReferenceRun, choices: Choices, options: GeneratorOptions) -> None:
        self.run, self.choices, self.options = run, choices, options
        self.values = ValueGenerator(run, choices, options)
        self.swarm = swarm = self.values.swarm
        run.placement = "around" if choices.chance(0.5 * (not swarm["roles"])) else "inside"
        # A graph records several ops as one, so its tapes must not look between them.
        has_flow = swarm["branch"] or swarm["loop"]
        self._is_coarse = options.is_traced and (run.placement == "around" or has_flow)
        self._calls = CallGenerator(self.values, keeps_to_tracked=self._is_coarse)
        self._is_short = options.compiles or swarm["forward"]
        self._events = self._weigh_events()

    def _weigh_events(self) -> dict[Event, float]:
        """What may happen beside ops, each with its weight against the ops' 10."""
        can_create = not (self.options.is_traced and self.run.placement == "inside")
        table: dict[str, tuple[Event, float]] = {
            "late watch": (self._watch_more, 4),
            "reset": (self._reset, 4),
            "assign": (self._assign, 4),
            "ask inside": (self._ask_inside, 3),
            "list": (self._list_variables, 1.5),
            "misuse": (self._misuse, 2),
            "cut": (lambda _: self.values.cut(), 3),
            "new variable": (self._new_variable, 2 * can_create),
            "pause": (self._pause, 4),
            "gap": (self._gap, 3),
            "branch": (lambda _: self.values.branch(), 5),
            "loop": (lambda _: self.values.loop(), 4),
            "overlap": (self._overlap, 4),
            "second tape": (self._second_tape, 2),
        }
        has_events = not self.swarm["three accumulators"]
        return {event: w * (has_events and self.swarm[x]) for x, (event, w) in table.items()}

    def compose(self) -> None:
        run, choices = self.run, self.choices
        self._leaves()
        choices.repeatedly(3, 0.15, self.values.apply)
        choices.nested(self._episode, *self._nesting())
        choices.maybe(0.12, lambda: self._has_room and choices.nested(self._episode))
        computed = [name for name in run.makers if name in run.values and name not in run.derived]
        shown = choices.recent(computed or [run.leaves[0].name])
        if (choices.chance(0.05) and computed) or not run.results:
            run.add(s.Show(shown))

    def _nesting(self) -> tuple[float, ...]:
        """The odds that an episode holds another, from the outermost in."""
        if self.swarm["roles"]:
            return ()
        if self.swarm["forward"]:
            return (1, 1) if self.swarm["three accumulators"] else (0.53,)
        return (0.32, 0.22)

    @property
    def _has_room(self) -> bool:
        return len(self.run.steps) < (_ROOM_WHEN_SHORT if self._is_short else _ROOM)

    def _leaves(self) -> None:
        choices, swarm, leaf = self.choices, self.swarm, self.values.leaf
        is_primal = choices.chance(0.7 * swarm["forward"])
        first = leaf("variable" if swarm["roles"] else "constant" if is_primal else None)
        choices.maybe(NEARLY_ALWAYS * swarm["roles"], self._roles, first)
        choices.repeatedly(3, 0.55, leaf)
        choices.repeatedly(2, 0.8 * swarm["list"] * self.options.has("Variable"), leaf, "variable")
        choices.repeatedly(4, 0.7 * swarm["other dtypes"], self._leaf_of_another_dtype)

    def _leaf_of_another_dtype(self) -> None:
        options = self.options
        reals = [dtype for dtype in options.dtypes if DTYPES[dtype] == "f"]
        rare = [] if options.is_frugal else ["int32", "int32", "int64", "bool"]
        dtype = self.choices.one_of([*reals, "int32", *rare])
        if options.allows_dtype(dtype):
            # A graph cannot hold the gradient, even the None, of a variable of integers.
            is_float = DTYPES[dtype] == "f"
            self.values.leaf(None if is_float or not options.is_traced else "constant", dtype)

    def _roles(self, first: str) -> None:
        """Like variables, and parameters that take them in different orders."""
        choices, values = self.choices, self.values
        others = range(choices.one_of((1, 2)))
        variables = [first, *(values.leaf("variable", *self.run.layout(first)) for _ in others)]
        if choices.chance(0.5):
            values.private.update(variables)  # They are used only through their roles.
        for _ in range(choices.one_of((1, 2))):
            self.run.add(s.Role(values.name("v"), choices.one_of([*permutations(variables)])))

    def _episode(self, *nesting: float) -> None:
        choices, swarm = self.choices, self.swarm
        is_forward = swarm["forward"] and not swarm["roles"]
        tape = choices.maybe(0.75 * is_forward, self._new_accumulator) or self._new_tape()
        is_tape = self.run.is_tape(tape)
        self._sometimes(0.06 * is_tape, tape, self._misuse, self._list_variables)
        self._block(tape, *nesting)
        self._ask_after(tape)
        is_again = choices.maybe(0.1 * is_tape, self._second_block, tape)
        choices.maybe(nearly(is_again) * is_tape, self._ask_after, tape)

    def _second_block(self, tape: str) -> bool:
        if has_room := self._has_room:
            self._block(tape)
        return has_room

    def _new_tape(self) -> str:
        chance, swarm, has = self.choices.chance, self.swarm, self.options.has
        persists = 0.85 if swarm["ask inside"] or swarm["persistent"] else 0.2
        ignores = 0.7 if swarm["no auto watch"] else 0.02
        tape = s.NewTape(
            self.values.name("t"),
            chance(persists * has("GradientTape(persistent)")),
            not chance(ignores * has("GradientTape(watch_accessed_variables)")),
        )
        self.run.add(tape)
        return tape.out

    def _new_accumulator(self) -> str | None:
        run, choices, values = self.run, self.choices, self.values
        leaves = [leaf.name for leaf in run.leaves if leaf.name not in values.private]
        if not (leaves := list(filter(run.is_float, leaves))):
            return None
        if choices.usually(0.7):
            leaves = [name for name in leaves if not run.is_variable(name)] or leaves
        primals = values.nest(leaves[: choices.one_of((1, 2, 3))])
        tangents = [values.constant_like(primal) for primal in s.members(primals)]
        made = s.NewAccumulator(values.name("t"), primals, s.refilled(primals, tangents))
        run.add(made)
        return made.out

    def _block(self, tape: str, *nesting: float) -> None:
        run, choices, is_tape = self.run, self.choices, self.run.is_tape(tape)
        run.add(s.Enter(tape))
        choices.maybe(NEARLY_ALWAYS * is_tape, self._watch_leaves, tape)
        if choices.chance(nesting[0] if nesting else nearly(False)) and nesting:
            self._play(tape, 2, 0.35)
            choices.nested(self._episode, *nesting[1:])
            self._play(tape, 2, 0.5)
        else:
            choices.maybe(NEARLY_ALWAYS, self._first_ops)
            self._move(tape)
            self._play(tape, *((3, 0.7) if self._is_short else (7, 0.8)))
        is_abrupt = choices.chance(0.03 * (is_tape and self.options.is_eager_tape))
        if run.blocks[tape] == "open":
            run.add(s.Exit(tape, abrupt=is_abrupt))

    def _first_ops(self) -> None:
        # Accumulators trace each op, and keep the trace.
        odds = 0.5 if self.swarm["forward"] else 0.02
        if self.choices.chance(odds * (not self.swarm["three accumulators"])):
            self.values.repeat()
        else:
            self.values.apply()

    def _play(self, tape: str, most: int, odds: float) -> None:
        for _ in range(0 if self.swarm["three accumulators"] else most):
            if not self.choices.chance(odds):
                return
            self._move(tape)

    def _move(self, tape: str) -> None:
        """An op follows most events, or the event would have nothing to bear on."""
        weight, steps = sum(self._events.values()), len(self.run.steps)
        self.choices.maybe(weight / (weight + 10), self._event, tape)
        self.choices.maybe(0.7 if len(self.run.steps) > steps else NEARLY_ALWAYS, self.values.apply)

    def _event(self, tape: str) -> None:
        """Usually to this episode's own tape."""
        if self._has_room:
            event = self.choices.weighted(self._events)
            event(self.choices.recent([*filter(self._is_recording, self.run.tapes), tape]))

    def _is_recording(self, tape: str) -> bool:
        run = self.run
        is_tape = run.is_tape(tape) and run.within_reach(tape)
        return is_tape and run.blocks[tape] == "open" and run.state(tape) == "recording"

    def _sometimes(self, odds: float, tape: str, *events: Event) -> None:
        for event in events:
            self.choices.maybe(odds * bool(self._events[event]), event, tape)

    def _ask_after(self, tape: str) -> None:
        run, choices, ask = self.run, self.choices, self._calls.ask
        if not run.is_tape(tape):
            ask(tape)
            choices.maybe(0.33, ask, tape)
            return
        choices.maybe(0.1, self.values.apply)
        self._sometimes(0.3, tape, self._assign, self._misuse, self._list_variables)
        choices.maybe(NEARLY_ALWAYS, ask, tape)
        again = 0.25 if run.live() else 0.6 if self._is_short else 0.75
        most = 2 if self._is_short or run.live() else 4
        choices.repeatedly(most, again if run.is_persistent(tape) else 0.01, self._ask_again, tape)
        self._sometimes(0.1, tape, self._assign)
        self._sometimes(0.6, tape, self._misuse, self._list_variables)

    def _ask_again(self, tape: str) -> None:
        self._sometimes(0.1, tape, self._assign)
        self._calls.ask(tape)

    def _watchable(self, tape: str) -> list[str]:
        run = self.run
        recording = run.recording(tape)
        missed = recording.missed if recording and self._is_coarse else ()
        unwatchable = run.derived | self.values.private
        return [x for x in run.values if x not in unwatchable and run.root(x) not in missed]

    def _watch(self, tape: str, names: list[str]) -> None:
        names, is_apart = self.choices.rotated(names), self.choices.chance(0.25)
        if names and self.options.has("GradientTape.watch"):
            for part in [[name] for name in names] if is_apart else [names]:
                self.run.add(s.Watch(tape, self.values.nest(part)))

    def _watch_leaves(self, tape: str) -> None:
        """Those that the tape would not follow, give or take a few names."""
        run, choices, recording = self.run, self.choices, self.run.recording(tape)
        assert recording is not None
        watchable = self._watchable(tape)
        names = [x for x in watchable if run.is_leaf(x) and not run.follows(recording, x)]
        others = [name for name in watchable if name not in names]
        # What a tape ignores is as telling as what it follows.
        ignored = 0.4 if self.swarm["late watch"] or self.swarm["no auto watch"] else 0.12
        added = sum(0.08 if run.follows(recording, name) else 0.3 for name in others)

        def move(source: list[str], destination: list[str]) -> None:
            if source:
                destination.append(source.pop(choices.index(len(source))))

        choices.repeatedly(3, 0.01 + min(0.5, ignored * len(names)), move, names, [])
        choices.repeatedly(3, 0.01 + min(0.6, added), move, others, names)
        self._watch(tape, names)

    def _watch_more(self, tape: str) -> None:
        choices, recording, names = self.choices, self.run.recording(tape), self._watchable(tape)
        if recording and names and self._is_recording(tape):
            untracked = [name for name in names if not self.run.tracks(recording, name)]
            pool = untracked if choices.usually(0.8) and untracked else names
            self._watch(tape, choices.rotated(pool)[: 1 + choices.chance(0.33)])

    def _interlude(self, tape: str) -> None:
        """What happens while a tape is not looking."""
        run, choices = self.run, self.choices
        may_watch = self.options.allows_accidents and self.swarm["late watch"]
        choices.maybe(
            0.3 * (may_watch and run.state(tape) == "idle"),
            lambda: self._watch(tape, [choices.one_of(self._watchable(tape))]),
        )
        choices.maybe(NEARLY_ALWAYS, self.values.apply)
        choices.maybe(0.33, self.values.apply)
        self._sometimes(0.24, tape, self._assign, self._misuse, self._second_tape)
        odds = 0.2 if run.is_persistent(tape) else 0.05
        choices.maybe(odds * (run.state(tape) == "idle"), self._calls.ask, tape)

    def _pause(self, tape: str) -> None:
        if self._is_recording(tape):
            self.run.add(s.Pause(tape))
            others = list(filter(self._is_recording, self.run.tapes))
            self.choices.maybe(
                0.65 * bool(others), lambda: self._pause(self.choices.one_of(others))
            )
            self._interlude(tape)
            self.run.add(s.Resume(tape))
            self._take_up(list(self.run.values))

    def _gap(self, tape: str) -> None:
        if self._is_recording(tape):
            self.run.add(s.Exit(tape))
            self._interlude(tape)
            self.run.add(s.Enter(tape))
            self._take_up(list(self.run.values))

    def _reset(self, tape: str) -> None:
        if self._is_recording(tape):
            recording = self.run.recording(tape)
            forgotten = [x for x in self.run.values if recording and self.run.tracks(recording, x)]
            self.run.add(s.Reset(tape))
            self.choices.maybe(0.4, self._watch_leaves, tape)
            self._take_up(sorted(self.choices.rotated(forgotten), key=self.run.is_leaf))

    def _take_up(self, names: list[str]) -> None:
        """Usually, use the last of some values that a tape did not see or has forgotten."""
        choices, join, variables = self.choices, self.values.join, list(self.run.variables)
        choices.maybe(0.75, lambda: names and join(choices.recent(names)))
        odds = 0.6 * self.swarm["no auto watch"]
        choices.maybe(odds, lambda: variables and join(choices.one_of(variables)))

    def _overlap(self, tape: str) -> None:
        """Leave an outer tape's block before this one's."""
        outer = [name for name in self.run.tapes if name != tape and self._is_recording(name)]
        if outer:
            self.run.add(s.Exit(self.choices.one_of(outer)))
        else:
            self._second_tape(tape)

    def _second_tape(self, _: str) -> None:
        most = _MOST_TAPES_IN_FORWARD_MODE if self.swarm["forward"] else _MOST_TAPES
        if len(self.run.tapes) < most:
            self.choices.nested(self._episode)

    def _assign(self, _: str) -> None:
        run, choices = self.run, self.choices
        variables = [name for name in run.variables if run.is_float(name)]
        if not variables:
            return
        read = [x for x in variables if any(x in step.reads for step in run.steps)]
        variable = choices.one_of(read or variables)
        alike = [x for x in self.values.operands() if run.layout(x) == run.layout(variable)]
        alike = [name for name in alike if run.root(name) != variable]
        value = choices.recent(alike or [self.values.constant_like(variable)])
        assign = s.Assign(variable, choices.one_of(("assign", "assign_add", "assign_sub")), value)
        if self.options.has(f"Variable.{assign.method}"):
            run.add(assign)
            choices.maybe(0.6, self.values.apply, variable)

    def _new_variable(self, _: str) -> None:
        if floats := list(filter(self.run.is_float, self.values.operands())):
            made = s.NewVariable(self.values.name("v"), self.choices.recent(floats))
            self.run.add(made)
            self.choices.maybe(NEARLY_ALWAYS, self.values.apply, made.out)

    def _ask_inside(self, tape: str) -> None:
        may_end = self.choices.chance(0.5 * self.options.allows_accidents)
        if self._is_recording(tape) and (may_end or self.run.is_persistent(tape)):
            self._calls.ask(tape)

    def _list_variables(self, tape: str) -> None:
        if self.run.is_tape(tape):
            self.run.add(s.Watched(self.values.name("g"), tape))

    def _misuse(self, tape: str) -> None:
        run, options = self.run, self.options
        names = [
            name
            for name in run.misuses(tape)
            if options.has("GradientTape.watch", *MISUSES[name].needs)
            and (options.allows_accidents or not MISUSES[name].accidental)
        ]
        if names:
            # The first of a state's misuses is the one that users meet.
            name = self.choices.among((names[:1], 3), (names, 7))
            run.add(s.Refused(self.values.name("g"), name, tape, run.leaves[0].name))
