"""The features that one program goes in for.

Programs with much of a few features reach combinations that an even mix would not.
"""

from tapecheck.tapes.generator.choices import Choices
from tapecheck.tapes.generator.options import GeneratorOptions
from tapecheck.tapes.program.forms import CUSTOM_OPS
from tapecheck.tapes.program.spelling import ACCUMULATOR, BRANCH_NEEDS

Swarm = dict[str, bool]


def draw_swarm(choices: Choices, options: GeneratorOptions) -> Swarm:
    swarm: Swarm = {}

    def flag(feature: str, share: float, *needs: str) -> bool:
        swarm[feature] = choices.chance(share * options.has(*needs))
        return swarm[feature]

    has_roles = flag("roles", 0.12 * (options.is_traced or options.is_shared), "Variable")
    flag("ties", 0.18 * (not has_roles))
    flag("empty", 0.02 * (not options.is_frugal))
    flag("broadcast", 0.3)
    flag("other dtypes", 0.2)

    can_push = not set(options.forms) <= set(CUSTOM_OPS)
    is_forward = flag("forward", 0.06 * options.share_of_traces * can_push, f"{ACCUMULATOR}.jvp")
    flag("three accumulators", 0.05 * is_forward)
    flag("custom", 0.14 * (not is_forward) if can_push else 1)
    flow = 0.35 if options.is_traced else 0.15
    flag("branch", flow, *BRANCH_NEEDS)
    flag("loop", flow / 2)
    flag("cut", 0.12)

    flag("persistent", 0.3)
    # A tape must come back from each break with the options that it had.
    breaks = 2.5 if flag("no auto watch", 0.2) else 1.0
    flag("pause", 0.18 * breaks, "GradientTape.stop_recording")
    flag("reset", 0.15 * breaks, "GradientTape.reset")
    flag("gap", 0.13 * breaks)
    flag("late watch", 0.25, "GradientTape.watch")
    flag("assign", 0.2 * (not has_roles), "Variable.assign")
    flag("new variable", 0.07, "Variable")
    flag("overlap", 0.12)
    flag("second tape", 0.12)
    flag("list", 0.18 * options.is_eager_tape, "GradientTape.watched_variables")
    flag("misuse", 0.2 * options.is_eager_tape)

    flag("ask inside", 0.18)
    flag("jacobian", options.share_of_jacobians)
    flag("many targets", 0.3)
    flag("many sources", 0.25)
    flag("seeds", 0.25)
    flag("unconnected", 0.3)
    return swarm
