"""For each defect, the steps of the zoo that can meet it, and those in which it fires.

    python benchmarks/exposure.py [PATTERN]

It audits the entries that match and that this interpreter can run, and replaces what the shipped
exposure.json says of those. `audit` knows a back end's defects. One of Keras's own counts as met by
a step that runs its function in a dtype in which it shows at ordinary values.
"""

import re
import sys

import msgspec
from audit_zoo import in_children
from zoo import ZOO

from tapecheck.core.causes import Cause
from tapecheck.core.defects import catalogue
from tapecheck.core.exposure import EXPOSURE, Exposures, Met, exposures
from tapecheck.core.files import write_atomically


def of_keras(uses, backend):
    for defect in (x for x in catalogue().values() if x.framework == "keras"):
        for one in (x for x in defect.measurements if backend in x.releases):
            if {*one.reach.ordinary.get("gradient", ())} & {
                *uses.get(Cause.parse(one.cause).op, ())
            }:
                yield defect.id


def main(pattern=""):
    names = [name for name, x in ZOO.items() if re.search(pattern, name) and not x.missing()]
    steps = {key: {*met.steps} - {*names} for key, met in exposures().items()}
    fires = {key: {*met.fires} - {*names} for key, met in exposures().items()}
    for found in in_children("exposed", [(name, 0) for name in names]):
        name, own = found["name"], of_keras(found["uses"], ZOO[found["name"]].framework)
        for key in (*found["defects"], *(own if "keras" in ZOO[name].packages else ())):
            steps.setdefault(key, set()).add(name)
            fires.setdefault(key, set()).update([name] * bool(found["defects"].get(key)))
        print(name, *found["defects"], flush=True)
    defects = {
        key: Met(*(tuple(sorted(x)) for x in (some, fires[key], {ZOO[y].field for y in some})))
        for key, some in sorted(steps.items())
        if some and key in catalogue()
    }
    text = msgspec.json.encode(Exposures(defects=defects)).decode()
    write_atomically(EXPOSURE, text.replace("},", "},\n") + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
