"""Drawing a program as episodes: a tape is entered, things happen, and it is asked.

An episode of order two holds one of order one, and so on. Every move is valid where it is made.
"""

from collections.abc import Callable

from tapecheck.tapes.generator.calls import CallGenerator
from tapecheck.tapes.generator.options import GeneratorOptions
from tapecheck.tapes.generator.swarm import SwarmRandom
from tapecheck.tapes.generator.values import ValueGenerator
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import DTYPES
from tapecheck.tapes.program.misuses import MISUSES
from tapecheck.tapes.program.reference_run import ReferenceRun
from tapecheck.tapes.program.spelling import BRANCH_NEEDS

Move = Callable[[str], None]

# No optional move is made once a program is this long.
_ROOM = 24
_ROOM_WHEN_SHORT = 12
_MOST_TAPES = 4
# Each level around an accumulator multiplies what TensorFlow traces, until a sound run would pass
# for a hang. So only a program of order three has a third, and it is kept to a few ops.
_MOST_TAPES_IN_FORWARD_MODE = 2


class ProgramGenerator:
    def __init__(self, run: ReferenceRun, swarm: SwarmRandom, options: GeneratorOptions) -> None:
        self.run, self.swarm, self.options = run, swarm, options
        run.placement = swarm.choice(("inside", "around"))
        is_for_graphs = options.is_traced or options.is_shared
        self._has_roles = swarm.enabled("roles", 0.12 * is_for_graphs * options.has("Variable"))
        self.stock = ValueGenerator(run, swarm, options, is_positive=self._has_roles)
        if self._has_roles:
            run.placement = "inside"
        share = 0.35 if options.is_traced else 0.15
        has_flow = swarm.enabled("branch", share) | swarm.enabled("loop", share / 2)
        # A graph records several ops as one, so its tapes must not look between them.
        self._is_coarse = options.is_traced and (run.placement == "around" or has_flow)
        self._questioner = CallGenerator(self.stock, keeps_to_tracked=self._is_coarse)
        self._is_short = options.compiles or self.stock.is_forward
        self._moves = self._choose_moves()
        self._longest_play = _ROOM

    def _choose_moves(self) -> dict[Move, float]:
        """The moves of this program beside ops, each with its weight against the ops' 10."""
        options, enabled = self.options, self.swarm.enabled
        can_create = not (options.is_traced and self.run.placement == "inside")
        can_list = options.is_eager_tape and options.has("GradientTape.watched_variables")

        def wants(feature: str, share: float, *needs: str) -> bool:
            return enabled(feature, share) and options.has(*needs)

        # A tape must come back from each break with the options that it had.
        breaks = 2.5 if enabled("no auto watch", 0.2) else 1.0
        table: list[tuple[Move, float, bool]] = [
            (lambda _: self.stock.branch(), 5, wants("branch", 0, *BRANCH_NEEDS)),
            (lambda _: self.stock.loop(), 4, wants("loop", 0)),
            (lambda _: self.stock.cut(), 3, wants("cut", 0.12)),
            (self._watch_more, 4, wants("late watch", 0.25, "GradientTape.watch")),
            (self._pause, 4, wants("pause", 0.18 * breaks, "GradientTape.stop_recording")),
            (self._reset, 4, wants("reset", 0.15 * breaks, "GradientTape.reset")),
            (self._assign, 4, wants("assign", 0.2, "Variable.assign") and not self._has_roles),
            (self._new_variable, 2, wants("new variable", 0.07, "Variable") and can_create),
            (self._gap, 3, wants("gap", 0.13 * breaks)),
            (self._overlap, 4, wants("overlap", 0.12)),
            (self._second_tape, 2, wants("second tape", 0.12)),
            (self._ask_inside, 3, wants("ask inside", 0.18)),
            (self._list_variables, 1.5, wants("list", 0.18) and can_list),
            (self._misuse, 2, wants("misuse", 0.2) and options.is_eager_tape),
        ]
        return {move: weight for move, weight, is_on in table if is_on}

    def compose(self) -> None:
        run, swarm = self.run, self.swarm
        self._leaves()
        while swarm.chance(0.15):
            self.stock.apply()
        orders = {1: 45.0, 2: 50, 3: 5} if self.stock.is_forward else {1: 68, 2: 25, 3: 7}
        order = 1 if self._has_roles else swarm.weighted(orders)
        if self.stock.is_forward and order > 2:
            self._moves, self._longest_play = {}, 1
        self._episode(order)
        if self._has_room and swarm.chance(0.12):
            self._episode(1)
        computed = [name for name in run.makers if name in run.values and name not in run.derived]
        if not run.results or (computed and swarm.chance(0.05)):
            run.add(s.Show(swarm.recent(computed or [run.leaves[0].name])))

    @property
    def _has_room(self) -> bool:
        return len(self.run.steps) < (_ROOM_WHEN_SHORT if self._is_short else _ROOM)

    def _leaves(self) -> None:
        swarm, stock, options = self.swarm, self.stock, self.options
        if self._has_roles:
            self._roles()
        elif stock.is_forward and swarm.chance(0.7):
            stock.leaf("constant")
        for _ in range(swarm.weighted({1: 3, 2: 4, 3: 2, 4: 0.7}) - bool(self.run.leaves)):
            stock.leaf()
        if self._list_variables in self._moves and options.has("Variable"):
            for _ in range(swarm.randint(1, 2)):
                stock.leaf("variable")
        reals = [dtype for dtype in options.dtypes if DTYPES[dtype] == "f"]
        others = [*reals, "int32", "int32", "int32", "int64", "bool"]
        while swarm.enabled("other dtypes", 0.2) and len(self.run.leaves) < 6 and swarm.chance(0.7):
            dtype = swarm.choice(others[: len(reals) + 1] if options.is_frugal else others)
            if options.allows_dtype(dtype):
                # A graph cannot hold the gradient, even the None, of a variable of integers.
                is_float = DTYPES[dtype] == "f"
                stock.leaf(None if is_float or not options.is_traced else "constant", dtype)

    def _roles(self) -> None:
        """Like variables, and parameters that take them in different orders."""
        swarm, stock = self.swarm, self.stock
        variables = [
            stock.leaf("variable", shape=stock.family[0]) for _ in range(swarm.randint(2, 3))
        ]
        if swarm.chance(0.5):
            stock.private.update(variables)  # They are used only through their roles.
        for _ in range(swarm.randint(1, 2)):
            self.run.add(s.Role(stock.name("v"), tuple(swarm.sample(variables, len(variables)))))

    def _episode(self, order: int) -> None:
        run, swarm = self.run, self.swarm
        swarm.roll()
        tape = self._new_accumulator() or self._new_tape()
        is_tape = run.is_tape(tape)
        if is_tape and swarm.chance(0.1):
            self._sometimes(tape, self._misuse, self._list_variables)
        self._block(tape, order)
        self._ask_after(tape)
        if is_tape and self._has_room and swarm.enabled("second block", 0.14) and swarm.chance(0.7):
            self._block(tape, 1)
            self._ask_after(tape)

    def _new_tape(self) -> str:
        swarm, has = self.swarm, self.options.has
        wants_more = self._ask_inside in self._moves or swarm.enabled("persistent", 0.3)
        tape = s.NewTape(
            self.stock.name("t"),
            persistent=has("GradientTape(persistent)")
            and swarm.chance(0.85 if wants_more else 0.2),
            watch_accessed_variables=not (
                has("GradientTape(watch_accessed_variables)")
                and swarm.chance(0.7 if swarm.enabled("no auto watch", 0) else 0.02)
            ),
        )
        self.run.add(tape)
        return tape.out

    def _new_accumulator(self) -> str | None:
        run, swarm, stock = self.run, self.swarm, self.stock
        leaves = [leaf.name for leaf in run.leaves if leaf.name not in stock.private]
        leaves = [name for name in leaves if run.is_float(name)]
        if not stock.is_forward or self._has_roles or not leaves or swarm.chance(0.25):
            return None
        if swarm.chance(0.7):
            leaves = [name for name in leaves if not run.is_variable(name)] or leaves
        primals = stock.nest(leaves[: swarm.choice((1, 2, 3))])
        tangents = [stock.constant_like(primal) for primal in s.members(primals)]
        made = s.NewAccumulator(stock.name("t"), primals, s.refilled(primals, tangents))
        run.add(made)
        return made.out

    def _block(self, tape: str, order: int) -> None:
        run, swarm = self.run, self.swarm
        run.add(s.Enter(tape))
        self._watch_leaves(tape)
        if order > 1:
            self._play(tape, swarm.choice((0, 0, 0, 1, 2)))
            self._episode(order - 1)
            self._play(tape, swarm.choice((0, 0, 1, 2)))
        else:
            # Accumulators trace each op, and keep the trace.
            if swarm.chance(0.5 if self.stock.is_forward else 0.02) and self._longest_play > 1:
                self.stock.repeat()
            else:
                self.stock.apply()
            lengths = (1, 2, 3, 4) if self._is_short else (1, 2, 3, 4, 5, 6, 8)
            self._play(tape, swarm.choice(lengths))
        if run.blocks[tape] == "open":
            is_abrupt = run.is_tape(tape) and self.options.is_eager_tape and swarm.chance(0.03)
            run.add(s.Exit(tape, abrupt=is_abrupt))

    def _play(self, tape: str, count: int) -> None:
        """Some moves. An op follows each event, or the event would have nothing to bear on."""
        swarm = self.swarm
        share = sum(self._moves.values())
        for _ in range(min(count, self._longest_play)):
            swarm.roll()
            if self._has_room and swarm.chance(share / (share + 10)):
                swarm.weighted(self._moves)(self._some_open_tape(tape))
                if swarm.chance(0.3):
                    continue
            self.stock.apply()

    def _some_open_tape(self, tape: str) -> str:
        """Usually this episode's own."""
        others = [name for name in self.run.tapes if self._is_recording(name)]
        return self.swarm.choice(others) if others and self.swarm.chance(0.25) else tape

    def _is_recording(self, tape: str) -> bool:
        run = self.run
        is_tape = run.is_tape(tape) and run.within_reach(tape)
        return is_tape and run.blocks[tape] == "open" and run.state(tape) == "recording"

    def _sometimes(self, tape: str, *moves: Move) -> None:
        for move in moves:
            if move in self._moves and self.swarm.chance(0.6):
                move(tape)

    def _ask_after(self, tape: str) -> None:
        run, swarm = self.run, self.swarm
        if not run.is_tape(tape):
            for _ in range(swarm.choice((1, 1, 2))):
                self._questioner.ask(tape)
            return
        while swarm.chance(0.1):
            self.stock.apply()
        if swarm.chance(0.5):
            self._sometimes(tape, self._assign, self._misuse, self._list_variables)
        counts = (1, 1, 2) if run.live() else (1, 2, 3) if self._is_short else (1, 2, 3, 3, 4, 5)
        for _ in range(swarm.choice(counts) if run.is_persistent(tape) else 1):
            if run.state(tape) != "spent":
                self._questioner.ask(tape)
                if swarm.chance(0.15):
                    self._sometimes(tape, self._assign)
        self._sometimes(tape, self._misuse, self._list_variables)

    def _watchable(self, tape: str) -> list[str]:
        run = self.run
        recording = run.recording(tape)
        missed = recording.missed if recording and self._is_coarse else ()
        unwatchable = run.derived | self.stock.private
        return [x for x in run.values if x not in unwatchable and run.root(x) not in missed]

    def _watch(self, tape: str, names: list[str]) -> None:
        if not self.options.has("GradientTape.watch"):
            return
        self.swarm.shuffle(names)
        parts = [[name] for name in names] if self.swarm.chance(0.25) else [names]
        for part in filter(None, parts):
            self.run.add(s.Watch(tape, self.stock.nest(part)))

    def _watch_leaves(self, tape: str) -> None:
        run, swarm, made = self.run, self.swarm, self.run.tapes[tape]
        if not isinstance(made, s.NewTape):
            return
        recording = run.recording(tape)
        assert recording is not None
        usual = 0.6 if self._watch_more in self._moves else 0.88

        def odds(name: str) -> float:
            if run.follows(recording, name):
                return 0.08
            if run.is_variable(name) and not made.watch_accessed_variables:
                return 0.55  # What such a tape ignores is as telling as what it follows.
            return usual if run.is_leaf(name) else 0.3

        self._watch(tape, [name for name in self._watchable(tape) if swarm.chance(odds(name))])

    def _watch_more(self, tape: str) -> None:
        recording, names = self.run.recording(tape), self._watchable(tape)
        if recording and names and self._is_recording(tape):
            untracked = [name for name in names if not self.run.tracks(recording, name)]
            pool = untracked if untracked and self.swarm.chance(0.8) else names
            self._watch(tape, self.swarm.sample(pool, min(len(pool), self.swarm.choice((1, 1, 2)))))

    def _watch_while_idle(self, tape: str) -> None:
        is_due = self.options.allows_accidents and self._watch_more in self._moves
        if is_due and self.run.state(tape) == "idle" and self.swarm.chance(0.3):
            self._watch(tape, [self.swarm.choice(self._watchable(tape))])

    def _interlude(self, tape: str) -> None:
        """What happens while a tape is not looking."""
        swarm = self.swarm
        self._watch_while_idle(tape)
        for _ in range(swarm.choice((1, 1, 2))):
            self.stock.apply()
        if swarm.chance(0.4):
            self._sometimes(tape, self._assign, self._misuse, self._second_tape)
        odds = 0.2 if self.run.is_persistent(tape) else 0.05
        if self.run.state(tape) == "idle" and swarm.chance(odds):
            self._questioner.ask(tape)

    def _pause(self, tape: str) -> None:
        if self._is_recording(tape):
            self.run.add(s.Pause(tape))
            others = list(filter(self._is_recording, self.run.tapes))
            if others and self.swarm.chance(0.65):
                self._pause(self.swarm.choice(others))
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
            if self.swarm.chance(0.4):
                self._watch_leaves(tape)
            self.swarm.shuffle(forgotten)
            self._take_up(sorted(forgotten, key=self.run.is_leaf))

    def _take_up(self, names: list[str]) -> None:
        """Usually, use the last of some values that a tape did not see or has forgotten."""
        if names and self.swarm.chance(0.75):
            self.stock.join(self.swarm.recent(names))
        if self.run.variables and self.swarm.chance(0.6 * self.swarm.enabled("no auto watch", 0)):
            self.stock.join(self.swarm.choice(list(self.run.variables)))

    def _overlap(self, tape: str) -> None:
        """Leave an outer tape's block before this one's."""
        outer = [name for name in self.run.tapes if name != tape and self._is_recording(name)]
        if outer:
            self.run.add(s.Exit(self.swarm.choice(outer)))
        else:
            self._second_tape(tape)

    def _second_tape(self, _: str) -> None:
        most = _MOST_TAPES_IN_FORWARD_MODE if self.stock.is_forward else _MOST_TAPES
        if len(self.run.tapes) < most:
            self._episode(1)

    def _assign(self, _: str) -> None:
        run, swarm = self.run, self.swarm
        variables = [name for name in run.variables if run.is_float(name)]
        if not variables:
            return
        read = [x for x in variables if any(x in step.reads for step in run.steps)]
        variable = swarm.choice(read or variables)
        values = [x for x in self.stock.operands() if run.layout(x) == run.layout(variable)]
        values = [name for name in values if run.root(name) != variable]
        value = swarm.recent(values) if values else self.stock.constant_like(variable)
        assignment = s.Assign(variable, swarm.choice(("assign", "assign_add", "assign_sub")), value)
        if self.options.has(f"Variable.{assignment.method}"):
            run.add(assignment)
            if swarm.chance(0.6):
                self.stock.apply(variable)

    def _new_variable(self, _: str) -> None:
        if floats := list(filter(self.run.is_float, self.stock.operands())):
            made = s.NewVariable(self.stock.name("v"), self.swarm.recent(floats))
            self.run.add(made)
            self.stock.apply(made.out)

    def _ask_inside(self, tape: str) -> None:
        if not self._is_recording(tape):
            return
        may_end = self.options.allows_accidents and self.swarm.chance(0.5)
        if self.run.is_persistent(tape) or may_end:
            self._questioner.ask(tape)

    def _list_variables(self, tape: str) -> None:
        if self.run.is_tape(tape):
            self.run.add(s.Watched(self.stock.name("g"), tape))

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
            name = names[0] if self.swarm.chance(0.3) else self.swarm.choice(names)
            run.add(s.Refused(self.stock.name("g"), name, tape, run.leaves[0].name))
