"""A failing network, cut down to the fewest ops and transformations.

Each try costs a compilation. So whole parts are taken out, in a few dozen tries.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

from msgspec.structs import replace

from tapecheck.networks.data import Block, Network, NetworkOp, Transformed
from tapecheck.networks.patterns import PATTERNS, STAND_INS
from tapecheck.networks.words import NetworkWords
from tapecheck.ops.row import Call

Body = tuple[Block, ...]


def shrink_network(
    network: Network, words: NetworkWords, still_fails: Callable[[Network], bool]
) -> Network:
    tried = {network}

    def is_better(smaller: Network) -> bool:
        is_new = smaller not in tried
        tried.add(smaller)
        return is_new and still_fails(smaller)

    while smaller := next(filter(is_better, _smaller(network, words)), None):
        network = smaller
    return network


def _smaller(network: Network, words: NetworkWords) -> Iterator[Network]:
    yield replace(network, dtype="float32")
    yield replace(network, way="gradient")
    for edit in (_without_some, partial(_unwrapped, words), _with_a_stand_in):
        yield from (replace(network, body=body) for body in _anywhere(network.body, edit))
    yield replace(network, spread=2.0)


def _anywhere(body: Body, edit: Callable[[Body], Iterator[Sequence[Block]]]) -> Iterator[Body]:
    yield from map(tuple, edit(body))
    for k, block in enumerate(body):
        if isinstance(block, Transformed):
            for inner in _anywhere(block.body, edit):
                yield (*body[:k], replace(block, body=inner), *body[k + 1 :])


def _without_some(body: Body) -> Iterator[Sequence[Block]]:
    """Halves, then quarters, down to single blocks."""
    length = len(body)
    while length:
        yield from (body[:k] + body[k + length :] for k in range(0, len(body), length)[::-1])
        length //= 2


def _unwrapped(words: NetworkWords, body: Body) -> Iterator[Sequence[Block]]:
    for k, block in enumerate(body):
        if isinstance(block, Transformed):
            yield (*body[:k], *block.body, *body[k + 1 :])
            if simpler := words.transformations[block.transformation].simpler:
                yield (*body[:k], replace(block, transformation=simpler), *body[k + 1 :])


def _with_a_stand_in(body: Body) -> Iterator[Sequence[Block]]:
    for k, node in enumerate(body):
        if isinstance(node, NetworkOp) and node.op not in STAND_INS:
            shape = node.form.shapes[0]
            # An op that asks to share a value has a weight instead, if none has its shape.
            for name, shares in product(sorted(STAND_INS), sorted({0, node.shares})):
                call = Call((shape,) * len(PATTERNS[name].operands))
                yield (*body[:k], NetworkOp(name, call.key, shape, shares=shares), *body[k + 1 :])
