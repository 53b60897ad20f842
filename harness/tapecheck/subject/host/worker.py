"""Answering the supervisor's requests."""

from __future__ import annotations

import linecache
import os
import platform
from functools import lru_cache
from itertools import count
from types import CodeType
from typing import Any

import numpy as np

from .library import Library
from .needs import has
from .wire import Channel, Message, Packer, unpack_array

_SCRIPTS_KEPT = 64
_LONGEST_MESSAGE = 2000


class ScriptRunner:
    def __init__(self, library: Library, channel: Channel) -> None:
        self._library = library
        self._channel = channel
        self._notes: list[tuple[str, Any]] = []
        self._serial = count()
        self._program = lru_cache(_SCRIPTS_KEPT)(self._define)
        self._compile = lru_cache(_SCRIPTS_KEPT)(self._register)

    def serve(self, hardware: str) -> None:
        library, send = self._library, self._channel.send
        about = {"version": library.version, "hardware": hardware, "machine": platform.machine()}
        about["engine"], about["engine_version"] = library.engine
        send(ready=os.getpid(), python=platform.python_version(), numpy=np.__version__, **about)
        while (request := self._channel.receive()) is not None:
            if "needs" in request:
                send(has=[self._has(need) for need in request["needs"]])
            elif "main" in request:
                send(**self._run_main(request["main"]))
            else:
                for inputs in request["inputs"]:
                    send(**self._run(request["source"], inputs))

    def _has(self, need: str) -> bool | Message:
        try:
            return has(self._library, need)
        except Exception as error:
            return self._raised(error)

    def _register(self, source: str) -> CodeType:
        """AutoGraph reads a function's source through `linecache`."""
        number = next(self._serial)
        name = f"<script {number}>"
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        linecache.cache.pop(f"<script {number - 4 * _SCRIPTS_KEPT}>", None)
        return compile(source, name, "exec", dont_inherit=True)

    def _define(self, code: CodeType, filename: str) -> Any:
        """`filename` is part of the cache's key: code objects compare equal without it."""
        scope = {"__name__": "script", "note": self._note, **self._library.names()}
        exec(code, scope)
        return scope["program"]

    def _note(self, name: str, value: Any) -> Any:
        # Read later: reading now could make a tape watch. A variable may have changed by then.
        if not hasattr(value, "assign"):
            self._notes.append((name, value))
        return value

    def _run(self, source: str, packed: list[Any]) -> Message:
        library = self._library
        code = self._compile(source)  # A SyntaxError here is ours, and ends the host.
        bfloat16 = library.bfloat16 if any(array[0] == "bfloat16" for array in packed) else None
        inputs = [unpack_array(array, bfloat16) for array in packed]
        packer = Packer(library)
        library.strays.clear()
        try:
            with library.placed():
                result = self._program(code, code.co_filename)(library.root, *inputs)
            # Reading belongs here too: a framework that runs ahead raises when it is read.
            value = packer.pack(result)
            notes = [(name, packer.pack(tensor)) for name, tensor in self._notes]
        except Exception as error:
            return self._raised(error)
        finally:
            self._notes.clear()
            library.tidy()
        if library.device != "cpu":
            for number in packer.floats:  # Shapes and indices stay on the host by design.
                library.note_device("a result", library.device_of(number))
        if library.strays:
            return {"misplaced": library.strays[-1]}
        return {"value": value, "notes": notes}

    def _run_main(self, source: str) -> Message:
        code = self._compile(source)
        try:
            with self._library.placed():
                exec(code, {"__name__": "__main__"})
        except Exception as error:
            return self._raised(error)
        return {"value": None, "notes": []}

    def _raised(self, error: BaseException) -> Message:
        # Python wraps an error that C code left pending, but only until it has optimised the call.
        if error.__context__ and str(error).endswith("returned a result with an exception set"):
            return self._raised(error.__context__)
        if self._library.device != "cpu" and (why := self._library.misplacement(error)):
            return {"misplaced": why}
        types = [cls.__name__ for cls in type(error).__mro__[:-1]]
        message = str(error)[:_LONGEST_MESSAGE].encode(errors="replace").decode()
        return {"raised": types, "message": message}
