# mypy: allow-untyped-defs, no-check-untyped-defs
"""Higher orders, Jacobians, custom gradients and compiling in PyTorch."""

from tapecheck_cases.expected import array
from tapecheck_cases.torch_twins.attaching import twin


@twin("nest/outer_tape_records_the_backward_pass", expect=18.0)
def _(torch):
    """`create_graph=True` stands for the outer tape."""
    x = torch.tensor(3.0, requires_grad=True)
    (slope,) = torch.autograd.grad(x * x * x, x, create_graph=True)
    return torch.autograd.grad(slope, x)[0]


@twin("nest/third_derivative", expect=72.0)
def _(torch):
    """`torch.func.grad` nests without any option."""
    grad = torch.func.grad
    return grad(grad(grad(lambda x: x**4)))(torch.tensor(3.0))


@twin("nest/inner_gradient_must_run_in_the_outer_block", expect=6.0)
def _(torch):
    """Without `create_graph` the inner gradient is a constant, silently."""
    x = torch.tensor(3.0, requires_grad=True)
    (slope,) = torch.autograd.grad(x * x, x)
    return torch.autograd.grad(slope * x, x)[0]


@twin("nest/pause_is_for_one_tape", expect=18.0, differs=True)
def _(torch):
    """There is one graph, so `no_grad` hides an op from every order."""
    x = torch.tensor(3.0, requires_grad=True)
    with torch.no_grad():
        square = x * x
    (slope,) = torch.autograd.grad(square * x * x, x, create_graph=True)
    return torch.autograd.grad(slope, x)[0]


@twin("nest/second_derivative_of_a_line_is_none", raises=RuntimeError, differs=True)
def _(torch):
    """The first derivative requires no gradient, so asking for a second is an error."""
    x = torch.tensor(2.0, requires_grad=True)
    (slope,) = torch.autograd.grad(3 * x, x, create_graph=True)
    return torch.autograd.grad(slope, x, allow_unused=True)


@twin("nest/second_derivative_of_relu_is_zero", expect=0.0)
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor(2.0, requires_grad=True)
    (slope,) = torch.autograd.grad(x.relu(), x, create_graph=True)
    return torch.autograd.grad(slope, x)[0]


@twin("nest/gradient_is_differentiable_in_its_seed", expect=6.0)
def _(torch):
    """PyTorch does the same."""
    a, b = (torch.tensor(value, requires_grad=True) for value in (3.0, 5.0))
    (slope,) = torch.autograd.grad(a * a, a, b, create_graph=True)
    return torch.autograd.grad(slope, b)[0]


@twin("nest/inner_source_collects_every_use", expect=2.0)
def _(torch):
    """As with a tape, the inner source is the tensor itself, in each of its uses."""
    x = torch.tensor(1.0, requires_grad=True)
    (slope,) = torch.autograd.grad(x + x, x, create_graph=True)
    return torch.autograd.grad(x * slope, x)[0]


@twin("nest/forward_over_reverse", expect=array([6, 0]))
def _(torch):
    """By `torch.func.jvp`."""
    x, direction = torch.tensor([1.0, 2.0]), torch.tensor([1.0, 0.0])
    return torch.func.jvp(torch.func.grad(lambda x: (x**3).sum()), (x,), (direction,))[1]


@twin("jac/shape_is_target_then_source", expect=array([[3, 0], [0, 4], [5, 6]]))
def _(torch):
    """PyTorch does the same."""
    matrix = torch.tensor([[3.0, 0.0], [0.0, 4.0], [5.0, 6.0]])
    return torch.func.jacrev(lambda x: matrix @ x)(torch.ones(2))


@twin("jac/list_of_targets_raises", expect=[6.0, 2.0], differs=True)
def _(torch):
    """Each target gets its own Jacobian."""
    return torch.func.jacrev(lambda x: [x * x, 2 * x])(torch.tensor(3.0))


@twin(
    "jac/batch_jacobian_is_one_jacobian_a_row", expect=array([[[2, 0], [0, 4]], [[6, 0], [0, 8]]])
)
def _(torch):
    """By `vmap`."""
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    return torch.vmap(torch.func.jacrev(lambda row: row * row))(x)


@twin("custom/grad_fn_replaces_the_derivative", expect=14.0)
def _(torch):
    """By an `autograd.Function`."""

    class Custom(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * x)
        backward = staticmethod(lambda ctx, dy: dy * 7)

    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad(2 * Custom.apply(x), x)[0]


@twin("custom/none_means_unconnected", expect=[1.0, None])
def _(torch):
    """PyTorch does the same."""

    class Custom(torch.autograd.Function):
        forward = staticmethod(lambda ctx, a, b: a * b)
        backward = staticmethod(lambda ctx, dy: (dy, None))

    a, b = (torch.tensor(value, requires_grad=True) for value in (2.0, 3.0))
    return list(torch.autograd.grad(Custom.apply(a, b), [a, b], allow_unused=True))


@twin("custom/wrong_count_raises", raises=RuntimeError)
def _(torch):
    """PyTorch does the same."""

    class Custom(torch.autograd.Function):
        forward = staticmethod(lambda ctx, a, b: a * b)
        backward = staticmethod(lambda ctx, dy: dy)

    a, b = (torch.tensor(value, requires_grad=True) for value in (2.0, 3.0))
    return torch.autograd.grad(Custom.apply(a, b), a)


@twin("custom/wrong_shape_is_not_checked", expect=7.0, differs=True)
def _(torch):
    """One that the input broadcasts to is summed, silently. Any other is an error."""

    class Custom(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * x)
        backward = staticmethod(lambda ctx, dy: torch.tensor([1.0, 2.0, 4.0]))

    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad(Custom.apply(x), x)[0]


@twin("custom/wrong_dtype_is_not_checked", expect=7.0, differs=True)
def _(torch):
    """It is cast to the input's dtype."""

    class Custom(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * x)
        backward = staticmethod(lambda ctx, dy: dy.double() * 7)

    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad(Custom.apply(x), x)[0]


@twin("custom/unused_output_gets_zeros", expect=1.0)
def _(torch):
    """PyTorch does the same, unless `set_materialize_grads(False)` asks for None."""

    class Custom(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: (x * 2, x * x))
        backward = staticmethod(lambda ctx, first, second: first + 5 * second)

    x = torch.tensor(3.0, requires_grad=True)
    return torch.autograd.grad(Custom.apply(x)[0], x)[0]


@twin("custom/variables_get_their_own_gradients", expect=[10.0, None], differs=True)
def _(torch):
    """A parameter that `forward` closes over gets nothing. Pass it to `apply`."""

    class Custom(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * b)
        backward = staticmethod(lambda ctx, dy: dy * 10)

    a, b = (torch.tensor(value, requires_grad=True) for value in (2.0, 3.0))
    return list(torch.autograd.grad(Custom.apply(a), [a, b], allow_unused=True))


@twin("custom/higher_derivatives_differentiate_grad_fn", expect=5.0)
def _(torch):
    """PyTorch does the same."""

    class Custom(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * x)
        backward = staticmethod(lambda ctx, dy: dy * 5 * x)

    x = torch.tensor(3.0, requires_grad=True)
    (slope,) = torch.autograd.grad(Custom.apply(x), x, create_graph=True)
    return torch.autograd.grad(slope, x)[0]


@twin("custom/pass_through_has_slope_one", expect=[2.0, 1.0])
def _(torch):
    """By `detach`."""
    x = torch.tensor(2.25, requires_grad=True)
    y = x + (x.round() - x).detach()
    return [y, torch.autograd.grad(y, x)[0]]


@twin("custom/recompute_sees_only_its_arguments", expect=[2.0, 3.0], differs=True)
def _(torch):
    """A checkpoint that is not reentrant also sees what it closes over."""
    from torch.utils.checkpoint import checkpoint

    a, b = (torch.tensor(value, requires_grad=True) for value in (3.0, 2.0))
    return list(torch.autograd.grad(checkpoint(lambda x: x * b, a, use_reentrant=False), [a, b]))


@twin("custom/recompute_reads_variables_again", expect=False, differs=True)
def _(torch):
    """A reentrant one gives its parameters nothing if no argument requires a gradient."""
    from torch.utils.checkpoint import checkpoint

    v = torch.tensor(2.0, requires_grad=True)
    return checkpoint(lambda x: x * v, torch.tensor(3.0), use_reentrant=True).requires_grad


@twin("flow/only_the_branch_taken_is_recorded", expect=[5.0, None])
def _(torch):
    """PyTorch does the same."""
    a, b = (torch.tensor(value, requires_grad=True) for value in (2.0, 3.0))
    return list(torch.autograd.grad(a * 5 if a > 0 else b * b, [a, b], allow_unused=True))


@twin("flow/python_loop_is_unrolled", expect=32.0)
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor(2.0, requires_grad=True)
    y = x
    for _ in range(3):
        y = y * x
    return torch.autograd.grad(y, x)[0]


@twin("mode/none_survives_inside", expect=[3.0, None], modes=["compile"])
def _(torch):
    """A detached argument of a compiled function still gets None."""
    a, b = (torch.tensor(value, requires_grad=True) for value in (2.0, 3.0))
    y = torch.compile(lambda a, b: a * b.detach())(a, b)
    return list(torch.autograd.grad(y, [a, b], allow_unused=True))


@twin("mode/unused_output_gives_zeros", expect=[6.0, 0.0], modes=["compile"])
def _(torch):
    """A compiled function is one op, so it gives zeros too."""
    a, b = (torch.tensor(value, requires_grad=True) for value in (3.0, 4.0))
    y, _ = torch.compile(lambda a, b: (a * a, b * b))(a, b)
    return list(torch.autograd.grad(y, [a, b], allow_unused=True))


@twin("mode/second_derivative_around_is_zero", raises=RuntimeError, differs=True, modes=["compile"])
def _(torch):
    """A compiled function has no second derivative."""
    x = torch.tensor(3.0, requires_grad=True)
    (slope,) = torch.autograd.grad(torch.compile(lambda x: x * x * x)(x), x, create_graph=True)
    return torch.autograd.grad(slope, x)
