"""The share of Keras's differentiable functions, losses and layers that `check` judges.

    python benchmarks/reach_of_keras.py RESULTS [--record]

RESULTS are those of `check` on both back ends. A name counts if a check of its row, or of another
name for the same object, passed or failed on each. unreached.toml says which have no derivative.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import keras
from reach import REASONS

from tapecheck.core.results import JUDGED
from tapecheck.core.strength import Share, record
from tapecheck.run.output import read_results

MODULES = ("ops", "ops.image", "activations", "losses", "layers")


def public():
    """The names of each function and class."""
    names = defaultdict(list)
    for path in MODULES:
        module = keras.ops.image if path == "ops.image" else getattr(keras, path)
        for name, thing in sorted(vars(module).items()):
            if callable(thing) and not name.startswith("_"):
                names[thing].append(f"keras.{path}.{name}")
    return names.values()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    results = read_results(options.results)
    judged = set.intersection(
        *(
            {x.op for x in results.checks if x.subject == subject.name and x.status in JUDGED}
            for subject in results.subjects
        )
    )
    part, rest = 0, defaultdict(list)
    for names in public():
        aside = (why for why, x in REASONS["keras"].items() if re.search(x, names[0]))
        if judged.intersection(names):
            part += 1
        else:
            why = next(aside, None)
            rest[f"Set aside: {why}" if why else "Not judged on both"].append(names[0])
    what = f"functions and layers of Keras {keras.__version__} are judged on both back ends"
    share = Share(what, part, part + len(rest["Not judged on both"]), dict(rest))
    print(*rest["Not judged on both"], share, sep="\n")
    if options.record:
        record("keras names", share)


if __name__ == "__main__":
    main()
