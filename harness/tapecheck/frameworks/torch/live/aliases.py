"""The value that each tensor holds now, though ops write in place and through views."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from tapecheck.frameworks.torch.live.tensors import array_of, is_differentiable, storage_of
from tapecheck.live.step import Slot


@dataclass
class Held:
    tensor: Any
    slot: Slot
    writes: int
    """How many writes to its memory it has heard of."""


class Aliases:
    """A slot shares the memory of its tensor until that is written to."""

    def __init__(self) -> None:
        self.held: dict[int, Held] = {}
        """By the id of the tensor, which is kept so that no other gets that."""
        self.writes: dict[int, list[Held]] = defaultdict(list)
        """By memory: each tensor that was written, with its new value."""
        self._sharing: dict[int, list[Slot]] = defaultdict(list)

    def new(self, tensor: Any) -> Slot:
        value, is_float = array_of(tensor), is_differentiable(tensor)
        slot = Slot(value, value.dtype if is_float else None, carries=is_float)
        self._sharing[storage_of(tensor)].append(slot)
        self.bind(tensor, slot)
        return slot

    def bind(self, tensor: Any, slot: Slot) -> None:
        self.held[id(tensor)] = Held(tensor, slot, len(self.writes.get(storage_of(tensor), ())))

    def wrote(self, tensor: Any) -> Slot:
        slot = self.new(tensor)
        self.writes[storage_of(tensor)].append(held := self.held[id(tensor)])
        held.writes += 1
        return slot

    def missed(self, tensor: Any) -> list[Held]:
        """The writes through other views since it was last looked at."""
        return self.writes.get(storage_of(tensor), [])[self.held[id(tensor)].writes :]

    def part_with(self, key: int) -> list[Slot]:
        """Before this memory changes."""
        slots = self._sharing.pop(key, [])
        for slot in slots:
            slot.value = slot.value.copy("K")
        return slots


def overlay(whole: Any, part: Any) -> Any:
    """A function of the values of two views of one memory: the first, once the second is written.

    None if they share no entry.
    """
    size = whole.untyped_storage().nbytes() // whole.element_size()
    places = torch.full([size], -1, device=whole.device)
    seen = partial(_seen_as, places)
    seen(part).copy_(torch.arange(part.numel(), device=part.device).view(part.shape))
    taken = seen(whole).clone()

    def written_in_place(old: Any, new: Any) -> Any:
        return torch.where(taken >= 0, new.reshape(-1)[taken], old)

    return written_in_place if (taken >= 0).any() else None


def _seen_as(memory: Any, like: Any) -> Any:
    return memory.as_strided(like.shape, like.stride(), like.storage_offset())
