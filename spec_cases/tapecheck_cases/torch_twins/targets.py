# mypy: allow-untyped-defs, no-check-untyped-defs
"""Dtypes, targets and seeds in PyTorch, and the life of a graph."""

from tapecheck_cases.expected import array
from tapecheck_cases.torch_twins.attaching import twin


@twin("int/integer_source_is_none", raises=RuntimeError, differs=True)
def _(torch):
    """An integer cannot require a gradient."""
    return torch.tensor(3, requires_grad=True)


@twin("int/integer_target_is_none", raises=RuntimeError, differs=True)
def _(torch):
    """It requires no gradient, so it is refused as a target."""
    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad(x.int(), x, allow_unused=True)


@twin("int/integer_detour_is_a_constant_factor", expect=3.0)
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor(3.5, requires_grad=True)
    return torch.autograd.grad(x.int() * x, x)[0]


@twin("int/float_cast_is_differentiable", expect=6.0)
def _(torch):
    """The gradient comes back in the source's dtype."""
    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad(x.double() ** 2, x)[0]


@twin("int/half_precision_is_differentiable", expect=[array(6, "float16"), array(6, "bfloat16")])
def _(torch):
    """PyTorch does the same."""
    xs = [torch.tensor(3, dtype=d, requires_grad=True) for d in (torch.half, torch.bfloat16)]
    return [torch.autograd.grad(x * x, x)[0] for x in xs]


@twin("int/cotangent_underflows_at_a_cast", expect=0.0)
def _(torch):
    """PyTorch does the same, which is why there is a `GradScaler`."""
    x = torch.tensor(1.0, requires_grad=True)
    return torch.autograd.grad(x.half().float() * 1e-9, x)[0]


@twin("int/complex_gradient_is_conjugated", expect=array(6 - 8j, "complex64"))
def _(torch):
    """The convention is TensorFlow's, but a complex target needs a seed."""
    z = torch.tensor(3 + 4j, requires_grad=True)
    return torch.autograd.grad(z * z, z, torch.ones_like(z))[0]


@twin("int/real_function_of_a_complex_source", expect=array(1 + 2j, "complex64"))
def _(torch):
    """The convention is TensorFlow's."""
    z = torch.tensor(3 + 4j, requires_grad=True)
    return torch.autograd.grad(z.real + 2 * z.imag, z)[0]


@twin("int/float_and_integer_do_not_mix", expect=3.0, differs=True)
def _(torch):
    """They are promoted."""
    return torch.tensor(1.5) * torch.tensor(2)


@twin("int/float_widths_do_not_mix", expect=array([3]), differs=True)
def _(torch):
    """They are promoted, though a tensor with no axes does not widen one that has some."""
    return torch.tensor([1.5]) * torch.tensor(2, dtype=torch.float64)


@twin("target/vector_is_summed", raises=RuntimeError, differs=True)
def _(torch):
    """A target of several entries needs a seed."""
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    return torch.autograd.grad(x * x, x)


@twin("target/several_are_summed", expect=3.75)
def _(torch):
    """A list of scalars is summed too."""
    x = torch.tensor(2.0, requires_grad=True)
    return torch.autograd.grad([x * x, 1 / x], x)[0]


@twin("target/result_mirrors_the_sources", expect=(6.0,), differs=True)
def _(torch):
    """The result is a tuple, even for one source."""
    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad(x * x, x)


@twin("target/broadcast_axes_are_summed", expect=[array([[3], [3]]), array([2, 2, 2])])
def _(torch):
    """PyTorch does the same."""
    a, b = (torch.tensor(value, requires_grad=True) for value in ([[1.0], [2.0]], [1.0, 2.0, 3.0]))
    return list(torch.autograd.grad((a + b).sum(), [a, b]))


@twin("target/repeated_target_counts_twice", expect=12.0)
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad([x * x] * 2, x)[0]


@twin("target/repeated_source_gets_it_all_twice", expect=[6.0, 6.0])
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor(3.0, requires_grad=True)
    return list(torch.autograd.grad(x * x, [x, x]))


@twin("target/intermediate_as_source", expect=18.0)
def _(torch):
    """`backward` fills its `.grad` only after `retain_grad()`."""
    x = torch.tensor(3.0, requires_grad=True)
    y = x * x
    y.retain_grad()
    (y * y).backward()
    return y.grad


@twin("target/sources_do_not_block_each_other", expect=[109.0, 18.0])
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor(3.0, requires_grad=True)
    y = x * x
    return list(torch.autograd.grad(y * y + x, [x, y]))


@twin("target/unused_output_is_fed_zeros", expect=array([3, 0]))
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    return torch.autograd.grad(x.unbind()[0] * 3, x)[0]


@twin("target/seed_replaces_the_ones", expect=array([20, 400]))
def _(torch):
    """The seed is `grad_outputs`."""
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    return torch.autograd.grad(x * x, x, torch.tensor([10.0, 100.0]))[0]


@twin("target/seed_of_the_wrong_shape_is_broadcast", raises=RuntimeError, differs=True)
def _(torch):
    """It is refused."""
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    return torch.autograd.grad(x * x, x, torch.tensor(5.0))


@twin("target/none_as_a_seed_raises", expect=4.0, differs=True)
def _(torch):
    """None stands for 1, beside a scalar."""
    x = torch.tensor(2.0, requires_grad=True)
    return torch.autograd.grad([x * x], x, [None])[0]


@twin("target/empty_target_gives_zero", expect=0.0)
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor(2.0, requires_grad=True)
    return torch.autograd.grad((x * torch.zeros(0)).sum(), x)[0]


@twin("persist/default_tape_answers_once", raises=RuntimeError)
def _(torch):
    """A second backward pass finds the saved values freed."""
    x = torch.tensor(3.0, requires_grad=True)
    y = x * x
    torch.autograd.grad(y, x)
    return torch.autograd.grad(y, x)


@twin("persist/persistent_tape_answers_again", expect=[108.0, 6.0])
def _(torch):
    """`retain_graph=True` is said at the call, and not in advance."""
    x = torch.tensor(3.0, requires_grad=True)
    y = x * x
    z = y * y
    return [torch.autograd.grad(z, x, retain_graph=True)[0], torch.autograd.grad(y, x)[0]]


@twin("persist/gradient_inside_the_block_works", expect=[6.0, 27.0], differs=True)
def _(torch):
    """Only the graph that was walked is freed: later ops record anew."""
    x = torch.tensor(3.0, requires_grad=True)
    return [torch.autograd.grad(x * x, x)[0], torch.autograd.grad(x * x * x, x)[0]]


@twin("persist/persistent_tape_records_its_own_backward_pass", expect=False, differs=True)
def _(torch):
    """`retain_graph` does not record it. That takes `create_graph`."""
    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad(x * x * x, x, retain_graph=True)[0].requires_grad


@twin("persist/stop_recording_skips_ops", expect=33.0)
def _(torch):
    """`no_grad` is `stop_recording`."""
    x = torch.tensor(3.0, requires_grad=True)
    with torch.no_grad():
        cube = x * x * x
    return torch.autograd.grad(x * x + cube * x, x)[0]


@twin("persist/gradient_frees_a_default_tape", expect=[1.0, 1.0], differs=True)
def _(torch):
    """A graph whose ops saved nothing answers again."""
    x = torch.tensor(3.0, requires_grad=True)
    y = x + 1
    return [torch.autograd.grad(y, x)[0] for _ in range(2)]
