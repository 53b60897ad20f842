"""Values as JSON, and the channel that carries them, one message a line."""

from __future__ import annotations

import json
import os
import threading
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np

from .library import Library

Message = dict[str, Any]


class Channel:
    """Takes over standard input and output, out of reach of the subject's printing."""

    def __init__(self) -> None:
        self._requests: Iterator[bytes] = os.fdopen(os.dup(0), "rb")
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def watch(self, on_end: Callable[[], object]) -> None:
        """Read ahead in a thread, so that the other end is missed even while a script hangs."""
        requests, waiting = self._requests, SimpleQueue[bytes]()
        self._requests = iter(waiting.get, b"")

        def read_ahead() -> None:
            for line in requests:
                waiting.put(line)
            on_end()

        threading.Thread(target=read_ahead, daemon=True).start()

    def receive(self) -> Message | None:
        line = next(self._requests, None)
        return json.loads(line) if line else None

    def send(self, **message: Any) -> None:
        # The first newline ends whatever a process that died left unfinished.
        self._replies.write(f"\n{json.dumps(message)}\n".encode())
        self._replies.flush()


@cache
def dtype_name(dtype: np.dtype[Any]) -> str:
    """NumPy works the name out anew each time, at more than the cost of a small op."""
    return dtype.name


def pack_array(array: np.ndarray[Any, Any]) -> list[Any]:
    return [dtype_name(array.dtype), array.shape, b2a_base64(array.tobytes()).decode()]


def unpack_array(packed: list[Any], bfloat16: Any) -> np.ndarray[Any, Any]:
    name, shape, data = packed
    dtype = bfloat16 if name == "bfloat16" else name
    return np.frombuffer(bytearray(a2b_base64(data)), dtype).reshape(shape)


class Packer:
    """Turns what a script returned into JSON, and keeps what holds floating-point numbers."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self.floats: list[Any] = []

    def pack(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) in (float, complex):
            self.floats.append(value)
            return {type(value).__name__: repr(value)}  # JSON has no NaN.
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, list):
            return [self.pack(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": [self.pack(item) for item in value]}
        if (array := self._library.array(value)) is not None:
            return self._pack_tensor(value, array)
        if isinstance(value, Mapping):
            return {"dict": [[self.pack(key), self.pack(item)] for key, item in value.items()]}
        if parts := self._library.slices(value):
            return {"sparse": [self.pack(part) for part in parts]}
        return {"opaque": type(value).__name__}

    def _pack_tensor(self, tensor: Any, array: np.ndarray[Any, Any]) -> Any:
        if array.dtype.kind in "fc" or dtype_name(array.dtype) == "bfloat16":
            self.floats.append(tensor)
            return {"array": pack_array(array)}
        if array.dtype.kind in "biu":
            return {"array": pack_array(array)}
        if array.dtype.kind in "OSU":
            return {"objects": [[self.pack(item) for item in array.ravel().tolist()], array.shape]}
        return {"opaque": "float0" if array.dtype.names == ("float0",) else array.dtype.name}
