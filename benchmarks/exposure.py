"""For each defect, the steps of the zoo that can meet it, and those in which it fires.

    python benchmarks/exposure.py [PATTERN]

It audits the entries that match and that this interpreter can run, and replaces what the shipped
exposure.json says of those. `audit` knows a back end's defects. One of Keras's own counts as met by
a step that runs its function in a dtype in which it shows at ordinary values with no option.
"""

import re
import sys
from collections import defaultdict

import msgspec
from audit_zoo import in_children
from zoo import ZOO

from tapecheck.core.causes import Cause
from tapecheck.core.defects import catalogue
from tapecheck.core.exposure import EXPOSURE, Exposures, Met, exposures
from tapecheck.core.files import write_atomically
from tapecheck.run.suite import shipped_by_id


def of_keras(uses, backend):
    for defect in (x for x in catalogue().values() if x.framework == "keras"):
        for one in (x for x in defect.measurements if backend in x.releases):
            cause, witness = (
                Cause.parse(one.cause),
                shipped_by_id().get(f"found/{one.cause}".lower()),
            )
            is_plain = cause.needs_size or "=" not in getattr(
                witness and witness.content, "call", ""
            )
            if is_plain and {*one.reach.ordinary.get("gradient", ())} & {*uses.get(cause.op, ())}:
                yield defect.id


def of_the_ops(uses, entry):
    """The defects of the functions that it runs, in whichever dtype, way or call."""
    frameworks = {"tf" if x == "tensorflow" else x for x in (entry.framework, *entry.packages)}
    for defect in (x for x in catalogue().values() if x.framework in frameworks):
        if any(Cause.parse(cause).op in uses for cause in defect.causes):
            yield defect.id


def main(pattern=""):
    names = [name for name, x in ZOO.items() if re.search(pattern, name) and not x.missing()]
    steps, fires, near = (
        defaultdict(
            set, {key: {*getattr(met, part)} - {*names} for key, met in exposures().items()}
        )
        for part in ("steps", "fires", "near")
    )
    for found in in_children("exposed", [(name, 0) for name in names]):
        name, entry = found["name"], ZOO[found["name"]]
        own = of_keras(found["uses"], entry.framework) if "keras" in entry.packages else ()
        for key in (*found["defects"], *own):
            steps[key].add(name)
            fires[key].update([name] * bool(found["defects"].get(key)))
        for key in of_the_ops(found["uses"], entry):
            near[key].add(name)
        print(name, found["defects"], flush=True)
    defects = {}
    for key in (key for key in catalogue() if steps[key] or near[key]):
        parts = steps[key], fires[key], {ZOO[x].field for x in steps[key]}, near[key] - steps[key]
        defects[key] = Met(*(tuple(sorted(part)) for part in parts))
    text = msgspec.json.encode(Exposures(defects=defects)).decode()
    write_atomically(EXPOSURE, text.replace("},", "},\n") + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
