"""The names of a step's modules and weights, and where each of its ops ran."""

import sys
from collections.abc import Sequence
from typing import Any

import torch

from tapecheck.live.places import Origin, is_installed_file, is_library, module_of, stack

_CALL = torch.nn.Module._call_impl.__code__


class ModuleNames:
    """As `named_modules` has them. Of several models, each has the code's name for it in front."""

    def __init__(self, modules: Sequence[tuple[str, Any]]) -> None:
        inner = {id(x) for _, module in modules for x in module.children()}
        roots = [(name, x) for name, x in modules if id(x) not in inner]
        is_alone = sum(next(x.parameters(), None) is not None for _, x in roots) == 1
        self._names: dict[int, str] = {}
        self._roots: dict[int, Any] = {}
        self.ran: dict[int, Any] = {}
        """The models of which some module has run."""
        for name, root in roots:
            prefix = "" if is_alone else name.removeprefix("self.")
            for path, thing in (*root.named_modules(prefix=prefix), *root.named_parameters(prefix)):
                self._names.setdefault(id(thing), path.replace("_orig_mod.", ""))
                self._roots.setdefault(id(thing), root)

    def of(self, thing: Any) -> str | None:
        return self._names.get(id(thing))

    def origin(self) -> Origin:
        """Of the op that is running now."""
        lines, layer, within = list[tuple[str, int]](), None, list[str]()
        for frame in stack(sys._getframe(1)):
            code, module = frame.f_code, module_of(frame)
            if module == "tapecheck.live.seam":
                break
            if code is _CALL and layer is None:
                running = frame.f_locals["self"]
                layer = self.of(running) or type(running).__name__
                root = self._roots.get(id(running), running)
                self.ran[id(root)] = root
            elif not is_library(module):
                lines.append((code.co_filename, frame.f_lineno))
            elif not lines and module == "torch.nn.functional":
                within.insert(0, code.co_name)
        first = next(iter(lines), ("", 0))
        own = next((line for line in lines if not is_installed_file(line[0])), None)
        return Origin(*first, layer, tuple(within), caller=None if own == first else own)
