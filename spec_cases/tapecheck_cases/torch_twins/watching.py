# mypy: allow-untyped-defs, no-check-untyped-defs
"""What PyTorch records, and when it gives None."""

from tapecheck_cases.expected import array
from tapecheck_cases.torch_twins.attaching import twin


@twin("watch/trainable_variable_is_watched", expect=6.0)
def _(torch):
    """A `Parameter` requires a gradient from the start."""
    v = torch.nn.Parameter(torch.tensor(3.0))
    return torch.autograd.grad(v * v, v)[0]


@twin("watch/unwatched_constant_is_none", raises=RuntimeError, differs=True)
def _(torch):
    """A source without `requires_grad` is an error."""
    x = torch.tensor(3.0)
    return torch.autograd.grad(x * x, x)


@twin("watch/watched_constant", expect=6.0)
def _(torch):
    """`requires_grad_()` is `watch`, and lasts beyond any block."""
    x = torch.tensor(3.0).requires_grad_()
    return torch.autograd.grad(x * x, x)[0]


@twin("watch/feeding_a_recorded_op_is_not_watching", expect=[2.0, None])
def _(torch):
    """`backward` leaves the `.grad` of such a tensor at None."""
    x = torch.tensor(3.0, requires_grad=True)
    c = torch.tensor(2.0)
    (x * c).backward()
    return [x.grad, c.grad]


@twin("watch/nested_structure", expect={"a": 2.0, "b": [4.0]})
def _(torch):
    """Only `torch.func` takes nests."""
    point = {"a": torch.tensor(1.0), "b": [torch.tensor(2.0)]}
    return torch.func.grad(lambda p: p["a"] ** 2 + p["b"][0] ** 2)(point)


@twin("watch/python_float_is_refused", raises=ValueError)
def _(torch):
    """So it is here."""
    return torch.func.grad(lambda x: x * x)(3.0)


@twin("watch/late_watch_misses_earlier_ops", expect=9.0)
def _(torch):
    """An op records only if an input requires a gradient as it runs."""
    x = torch.tensor(3.0)
    y = x * x
    x.requires_grad_()
    return torch.autograd.grad(y * x, x)[0]


@twin("watch/late_watch_counts_in_recorded_ops", expect=None, differs=True)
def _(torch):
    """An op keeps no edge to an input that did not require a gradient then."""
    x = torch.tensor(3.0, requires_grad=True)
    c = torch.tensor(2.0)
    y = x * c
    return torch.autograd.grad(y, c.requires_grad_(), allow_unused=True)[0]


@twin("watch/only_explicit_watches", expect=[3.0, None])
def _(torch):
    """`inputs=` says which `.grad` to fill."""
    a, b = (torch.tensor(value, requires_grad=True) for value in (2.0, 3.0))
    (a * b).backward(inputs=[a])
    return [a.grad, b.grad]


@twin("watch/new_variable_is_cut_from_its_initial_value", expect=[12.0, None])
def _(torch):
    """A new `Parameter` is a leaf."""
    x = torch.tensor(3.0, requires_grad=True)
    v = torch.nn.Parameter(x * 2)
    return list(torch.autograd.grad(v * v, [v, x], allow_unused=True))


@twin("watch/assign_cuts_the_path", expect=24.0, differs=True)
def _(torch):
    """Writing in place is differentiable, unless it is under `no_grad`."""
    x = torch.tensor(3.0, requires_grad=True)
    v = torch.zeros(())
    v.copy_(x * 2)
    return torch.autograd.grad(v * v, x)[0]


@twin("watch/reads_are_summed", expect=11.0, differs=True)
def _(torch):
    """`.grad` also sums over calls of `backward`, until it is cleared."""
    x = torch.tensor(3.0, requires_grad=True)
    (x * x).backward()
    (x * 5).backward()
    return x.grad


@twin("watch/reads_are_snapshots", raises=RuntimeError, differs=True)
def _(torch):
    """Nothing is copied: changing a value that an op saved is an error."""
    x = torch.tensor(3.0, requires_grad=True)
    y = x * x
    with torch.no_grad():
        x.add_(2)
    return torch.autograd.grad(y, x)


@twin("watch/any_read_or_write_watches", raises=RuntimeError, differs=True)
def _(torch):
    """A leaf that requires a gradient cannot be written outside `no_grad`."""
    x = torch.tensor(3.0, requires_grad=True)
    return x.add_(1)


@twin("watch/gather_gives_slices", expect=array([2, 0, 1]), differs=True)
def _(torch):
    """The gradient is dense, unless `sparse=True` is asked of an embedding."""
    x = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    return torch.autograd.grad(x[[0, 0, 2]].sum(), x)[0]


@twin("watch/identity_is_a_new_tensor", expect=[7.0, 6.0])
def _(torch):
    """`clone` is a new tensor, with a path to the old one."""
    x = torch.tensor(3.0, requires_grad=True)
    same = x.clone()
    return list(torch.autograd.grad(same * same + x, [x, same]))


@twin("watch/same_dtype_cast_returns_its_argument", expect=True)
def _(torch):
    """So does `to`."""
    x = torch.tensor(3.0, requires_grad=True)
    return x.to(torch.float32) is x


@twin("watch/converting_a_list_stacks_it", expect=[False, True], differs=True)
def _(torch):
    """`torch.tensor` copies the numbers and cuts the path. Use `torch.stack`."""
    x = torch.tensor(3.0, requires_grad=True)
    return [torch.tensor([x, 2 * x]).requires_grad, torch.stack([x, 2 * x]).requires_grad]


@twin("watch/ops_after_the_block_are_missed", expect=12.0, differs=True)
def _(torch):
    """There is no block: every op records."""
    x = torch.tensor(3.0, requires_grad=True)
    y = x * x
    return torch.autograd.grad(y * 2, x)[0]


@twin("none/unconnected_source", raises=RuntimeError, differs=True)
def _(torch):
    """It is an error, unless `allow_unused=True` asks for None."""
    a, b = (torch.tensor(value, requires_grad=True) for value in (1.0, 3.0))
    return torch.autograd.grad(b * b, [a, b])


@twin("none/zero_replaces_none", expect=[array([0, 0]), 6.0])
def _(torch):
    """`materialize_grads=True` gives zeros."""
    a, b = (torch.tensor(value, requires_grad=True) for value in ([1.0, 2.0], 3.0))
    return list(torch.autograd.grad(b * b, [a, b], materialize_grads=True))


@twin("none/option_takes_enum_or_name", expect=[None, 6.0])
def _(torch):
    """`allow_unused=True` is TensorFlow's default."""
    a, b = (torch.tensor(value, requires_grad=True) for value in (1.0, 3.0))
    return list(torch.autograd.grad(b * b, [a, b], allow_unused=True))


@twin("none/stop_gradient_cuts_the_path", raises=RuntimeError, differs=True)
def _(torch):
    """A target with no path at all is an error, even with `allow_unused`."""
    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad(x.detach() * 2, x, allow_unused=True)


@twin("none/stop_gradient_spares_other_paths", expect=3.0)
def _(torch):
    """`detach` is `stop_gradient`."""
    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad(x.detach() * x, x)[0]


@twin("none/numpy_cuts_the_path", raises=RuntimeError, differs=True)
def _(torch):
    """`numpy()` refuses until the tensor is detached."""
    x = torch.tensor(3.0, requires_grad=True)
    return x.numpy()


@twin("none/item_cuts_the_path", expect=3.0)
def _(torch):
    """It does so here too, silently."""
    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad(x * x.item(), x)[0]


@twin("none/variable_rebound_to_a_tensor", expect=[False, 8.0], differs=True)
def _(torch):
    """The new tensor is no leaf, so `backward` fills the `.grad` of the old one."""
    leaf = torch.tensor(3.0, requires_grad=True)
    x = leaf + 1
    (x * x).backward()
    return [x.is_leaf, leaf.grad]


@twin("none/floor_is_none", expect=array([0]), differs=True)
def _(torch):
    """It has a gradient of zeros."""
    x = torch.tensor([1.5], requires_grad=True)
    return torch.autograd.grad(x.floor().sum(), x)[0]


@twin("none/shape_readers_are_none", expect=[False, False])
def _(torch):
    """Their results require no gradient."""
    x = torch.tensor(3.0, requires_grad=True)
    return [f(x).requires_grad for f in (torch.zeros_like, torch.ones_like)]


@twin("none/argmax_and_comparisons_are_none", expect=[False, False])
def _(torch):
    """Their results require no gradient."""
    x = torch.tensor([1.5, 2.5], requires_grad=True)
    return [x.argmax().requires_grad, (x > 2).requires_grad]


@twin("none/zero_slope_is_zero", expect=[0.0, 0.0])
def _(torch):
    """PyTorch does the same."""
    a, b = (torch.tensor(value, requires_grad=True) for value in (3.0, 3.0))
    return list(torch.autograd.grad(a * 0 + (b - b), [a, b]))


@twin("none/part_sliced_away_is_zero", expect=[1.0, 0.0])
def _(torch):
    """PyTorch does the same."""
    a, b = (torch.tensor(value, requires_grad=True) for value in (1.0, 2.0))
    return list(torch.autograd.grad(torch.stack([a, b])[0], [a, b]))


@twin("none/missing_gradient_raises_late", raises=RuntimeError)
def _(torch):
    """An op with no derivative raises only when the backward pass reaches it."""
    x = torch.tensor(1.5, requires_grad=True)
    y = torch.floor_divide(x, 2.0)
    return torch.autograd.grad(y, x)


@twin("none/source_that_is_the_target_gets_ones", expect=1.0)
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad(x, x)[0]
