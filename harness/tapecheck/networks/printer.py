"""A network as scripts: as it is transformed, and as its plain shadow in wider floats."""

import math
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.networks.data import Network
from tapecheck.networks.words import NetworkWords
from tapecheck.networks.writer import NetworkWriter, Unspellable, Version
from tapecheck.ops.row import Shape
from tapecheck.script import Script, paths_called
from tapecheck.subject.naming import Subject

_RIPPLE = """\
def ripple(shape):
    return 0.5 + np.cos(1.7 * np.arange(np.prod(shape, dtype=int))).reshape(shape)
"""


def ripple(shape: Shape) -> Array:
    """The cotangent, and the direction of forward mode. Its sum grows with its size."""
    return np.asarray(0.5 + np.cos(1.7 * np.arange(math.prod(shape))).reshape(shape))


class PrintedNetwork:
    def __init__(self, network: Network, subject: Subject) -> None:
        if (words := subject.framework.part(NetworkWords)) is None:
            raise Unspellable("networks")
        if network.way not in words.derivatives:
            raise Unspellable(f"{network.way} mode")
        self.network, self._subject, self.words = network, subject, words
        is_wide = all(words.widest in node.row.dtypes for node in network.nodes)
        self.wide = words.widest if is_wide else "float32"
        """The shadow's dtype."""
        self._written = cache(self._write)
        self.script = cache(self._script)
        """Its program takes the values. It compiles once, however often it is run."""
        self._weights = self._written("transformed").weights

    @cached_property
    def values(self) -> list[Array]:
        """The input, and then each weight that is not a layer's."""
        rng = np.random.RandomState(self.network.seed)  # Its stream is the same in every NumPy.
        return [np.asarray(rng.uniform(*weight), np.float32) for weight in self._weights]

    def _script(self, version: Version) -> Script:
        root = self._subject.framework.root
        ending = f"run = {version}()\n\n\ndef program({root}, *arrays):\n    return run(arrays)\n"
        source = self._source([version], ending)
        return Script(source, frozenset(paths_called(source, self.words.probes.roots)))

    def standalone(self, *versions: Version) -> str:
        """Its program takes nothing, and gives a result for each version."""
        results = ", ".join(f"{version}()(values())" for version in versions)
        ending = f"def program({self._subject.framework.root}):\n    return [{results}]\n"
        return self._source(versions, ending)

    def _source(self, versions: Sequence[Version], ending: str) -> str:
        written = list(map(self._written, versions))
        arrays = "".join(f"        rng.uniform{tuple(weight)},\n" for weight in self._weights)
        values = (
            f"def values():\n    rng = np.random.RandomState({self.network.seed})\n"
            f"    arrays = [\n{arrays}    ]\n    return [np.float32(x) for x in arrays]\n"
        )
        helpers = dict.fromkeys(helper for one in written for helper in one.helpers)
        parts = [self.words.prelude, values, _RIPPLE, *helpers, *(x.text for x in written), ending]
        return "\n\n".join(filter(None, parts))

    def _write(self, version: Version) -> NetworkWriter:
        writer = NetworkWriter(self.network, self._subject, self.words, version, self.wide)
        writer.write()
        return writer
