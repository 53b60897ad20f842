"""A host's replies as outcomes: the inverse of `host.wire.Packer`."""

from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from tapecheck.core.exceptions import Errors
from tapecheck.script import Misplaced, Opaque, Outcome, Returned, Sparse, Value
from tapecheck.subject.host.wire import Message, unpack_array


def outcome_of(reply: Message, errors: Errors) -> Outcome:
    if "raised" in reply:
        return errors.read(tuple(reply["raised"]), reply["message"])
    if "misplaced" in reply:
        return Misplaced(reply["misplaced"])
    notes = [(name, _unpack(tensor)) for name, tensor in reply["notes"]]
    return Returned(_unpack(reply["value"]), notes)


def _unpack(packed: Any) -> Value:
    if isinstance(packed, list):
        return [_unpack(item) for item in packed]
    if not isinstance(packed, dict):
        return packed
    ((tag, body),) = packed.items()
    match tag:
        case "array":
            return unpack_array(body, bfloat16)
        case "tuple":
            return tuple(_unpack(body))
        case "dict":
            return dict(_unpack(body))
        case "float":
            return float(body)
        case "complex":
            return complex(body)
        case "bytes":
            return bytes.fromhex(body)
        case "objects":
            items, shape = body
            return np.fromiter(_unpack(items), object, len(items)).reshape(shape)
        case "sparse":
            values, indices, shape = _unpack(body)
            if shape is None:
                return Opaque("IndexedSlices with no dense_shape")
            return Sparse(values, np.asarray(indices), tuple(int(size) for size in shape))
        case _:
            return Opaque(body)
