"""Inside `shard_map` and `pmap`. A value that differs between devices is kept as their stack."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, TypeAlias

import jax
from jax.sharding import PartitionSpec

from tapecheck.frameworks.jax.live.equations import Bind, Bound, bound
from tapecheck.frameworks.jax.live.small import has_a_rule
from tapecheck.live.step import Floats, Slot

Axes: TypeAlias = tuple[str, ...]


@dataclass
class Region:
    """The body of one `shard_map`, run op by op."""

    params: Mapping[str, Any]
    axes: dict[Slot, Axes] = field(default_factory=dict)
    """Along which each value differs."""

    @property
    def devices(self) -> int:
        return self._count(self._manual)

    def varying(self, aval: Any) -> Axes:
        if not self.params["check_vma"]:
            return self._manual
        return tuple(name for name in self._manual if name in aval.mat.varying)

    def bind(self, eqn: Any, inputs: Sequence[Axes]) -> Bind:
        """A plain op, in which no device waits on another, needs no mesh and no compiling."""
        outputs = [self.varying(var.aval) for var in eqn.outvars]
        plain = eqn.replace(
            params={k: None if "sharding" in k else v for k, v in eqn.params.items()}
        )
        if eqn.primitive.name == "pvary":
            plain = eqn.replace(primitive=jax.lax.copy_p, params={})
        if not (has_a_rule(plain) and {*inputs, *outputs} <= {(), outputs[0]}):
            return self.each(partial(bound, eqn), inputs, outputs)
        devices = self._count(outputs[0]) if outputs[0] else 0
        return replace(Bound.of(plain), devices=devices, stacked=tuple(map(bool, inputs)))

    def each(self, bind: Bind, inputs: Sequence[Axes], outputs: Sequence[Axes]) -> Bind:
        def on_a_device(floats: Floats | None, *blocks: Any) -> list[Any]:
            values = [x[0] if axes else x for x, axes in zip(blocks, inputs, strict=True)]
            pairs = zip(bind(values, floats), outputs, strict=True)
            return [y[None] if axes else y for y, axes in pairs]

        return self._mapped(on_a_device, [*map(_spec, inputs)], [*map(_spec, outputs)])

    def entering(self, spec: Any, axes: Axes) -> Bind:
        return self._mapped(lambda _, x: [x[None] if axes else x], [spec], [_spec(axes)])

    def leaving(self, spec: Any, axes: Axes) -> Bind:
        return self._mapped(lambda _, x: [x[0] if axes else x], [_spec(axes)], [spec])

    def _count(self, axes: Axes) -> int:
        return math.prod(self.params["mesh"].shape[name] for name in axes)

    @property
    def _manual(self) -> Axes:
        return tuple(
            x for x in self.params["mesh"].axis_names if x in self.params["newly_manual_axes"]
        )

    def _mapped(self, fn: Callable[..., Any], inputs: Sequence[Any], outputs: list[Any]) -> Bind:
        mesh = self.params["mesh"]

        @cache
        def compiled(floats: Floats | None) -> Any:
            options = {"axis_names": {*self._manual}, "check_vma": self.params["check_vma"]}
            specs = {"in_specs": tuple(inputs), "out_specs": outputs}
            return jax.jit(jax.shard_map(partial(fn, floats), mesh=mesh, **specs, **options))

        def bind(values: Sequence[Any], floats: Floats | None) -> list[Any]:
            pairs = zip(values, inputs, strict=True)
            return list(compiled(floats)(*(_sharded(x, mesh, spec) for x, spec in pairs)))

        return bind


def _sharded(value: Any, mesh: Any, spec: Any) -> Any:
    if isinstance(mesh, jax.sharding.Mesh):
        return jax.device_put(value, jax.NamedSharding(mesh, spec))
    return jax.reshard(value, spec) if mesh.explicit_axes else value


def _spec(axes: Axes) -> Any:
    return PartitionSpec(axes) if axes else PartitionSpec()
