# mypy: allow-untyped-defs, no-check-untyped-defs
"""PyTorch's choices where there is no derivative."""

import numpy as np

from tapecheck_cases.expected import array
from tapecheck_cases.torch_twins.attaching import twin


@twin("kink/abs_at_zero", expect=array([0, 0]))
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor([0.0, -0.0], requires_grad=True)
    return torch.autograd.grad(x.abs().sum(), x)[0]


@twin("kink/relu_at_zero", expect=0.0)
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor(0.0, requires_grad=True)
    return torch.autograd.grad(x.relu(), x)[0]


@twin("kink/relu6_at_both_ends", expect=array([0, 1, 0]))
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor([0.0, 3.0, 6.0], requires_grad=True)
    return torch.autograd.grad(torch.nn.functional.relu6(x).sum(), x)[0]


@twin("kink/leaky_relu_at_zero", expect=0.25)
def _(torch):
    """It takes the left slope too."""
    x = torch.tensor(0.0, requires_grad=True)
    return torch.autograd.grad(torch.nn.functional.leaky_relu(x, 0.25), x)[0]


@twin("kink/maximum_at_a_tie", expect=[0.5, 0.5], differs=True)
def _(torch):
    """Each gets half."""
    a, b = (torch.tensor(value, requires_grad=True) for value in (2.0, 2.0))
    return list(torch.autograd.grad(torch.maximum(a, b), [a, b]))


@twin("kink/minimum_at_a_tie", expect=[0.5, 0.5], differs=True)
def _(torch):
    """Each gets half."""
    a, b = (torch.tensor(value, requires_grad=True) for value in (2.0, 2.0))
    return list(torch.autograd.grad(torch.minimum(a, b), [a, b]))


@twin("kink/reduce_max_shares_a_tie", expect=[array([0.5, 0.5, 0]), array([1, 0, 0])], differs=True)
def _(torch):
    """`amax` shares it. `max` along an axis gives it all to one entry."""
    x = torch.tensor([2.0, 2.0, 1.0], requires_grad=True)
    return [torch.autograd.grad(y, x)[0] for y in (x.amax(), x.max(0).values)]


@twin(
    "kink/clip_includes_its_bounds",
    expect=array([0, 1, 1, 1, 0]),
    differs=True,
    later={"expect": array([0, 0, 1, 0, 0])},
)
def _(torch):
    """So does 2.13. By 2.16, a value on a bound gets nothing."""
    x = torch.tensor([-1.0, 0.0, 0.5, 1.0, 2.0], requires_grad=True)
    return torch.autograd.grad(x.clamp(0, 1).sum(), x)[0]


@twin("kink/sqrt_is_not_guarded", expect=array([np.inf, np.nan]))
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor([0.0, -1.0], requires_grad=True)
    return torch.autograd.grad(x.sqrt().sum(), x)[0]


@twin("kink/log_is_not_guarded", expect=array([np.inf, -0.5]))
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor([0.0, -2.0], requires_grad=True)
    return torch.autograd.grad(x.log().sum(), x)[0]


@twin("kink/root_of_a_square_at_zero", expect=np.nan)
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor(0.0, requires_grad=True)
    return torch.autograd.grad((x * x).sqrt(), x)[0]


@twin("kink/zero_cotangent_times_infinite_slope", expect=array([np.nan, 0.25]))
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor([0.0, 4.0], requires_grad=True)
    return torch.autograd.grad(x.log()[1], x)[0]


@twin("kink/sqrt_ignores_a_zero_cotangent", expect=array([np.nan, 0.25]), differs=True)
def _(torch):
    """It does not: 0 over 0 is NaN."""
    x = torch.tensor([0.0, 4.0], requires_grad=True)
    return torch.autograd.grad(x.sqrt()[1], x)[0]


@twin("kink/where_does_not_shield_log", expect=array([0, np.nan, 0.25]))
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor([-1.0, 0.0, 4.0], requires_grad=True)
    return torch.autograd.grad(torch.where(x > 0, x.log(), 0).sum(), x)[0]


@twin("kink/where_seems_to_shield_sqrt", expect=array([np.nan, np.nan, 0.25]), differs=True)
def _(torch):
    """It shields nothing."""
    x = torch.tensor([-1.0, 0.0, 4.0], requires_grad=True)
    return torch.autograd.grad(torch.where(x > 0, x.sqrt(), 0).sum(), x)[0]


@twin("kink/masking_the_input_too_is_the_cure", expect=array([0, 0, 0.25]))
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor([-1.0, 0.0, 4.0], requires_grad=True)
    return torch.autograd.grad(torch.where(x > 0, torch.where(x > 0, x, 1).sqrt(), 0).sum(), x)[0]


@twin("kink/relu_multiplies_by_its_mask", expect=array([0, 0]), differs=True)
def _(torch):
    """It selects, so an infinite cotangent is dropped."""
    x = torch.tensor([-1.0, 0.0], requires_grad=True)
    return torch.autograd.grad(x.relu().sqrt().sum(), x)[0]


@twin("kink/integer_exponent_zero_at_base_zero", expect=0.0, differs=True)
def _(torch):
    """An exponent of 0 gives 0."""
    x = torch.tensor(0.0, requires_grad=True)
    return torch.autograd.grad(x**0, x)[0]


@twin("kink/euclidean_norm_at_zero", expect=array([0, 0]), differs=True)
def _(torch):
    """It takes the subgradient 0."""
    x = torch.tensor([0.0, 0.0], requires_grad=True)
    return torch.autograd.grad(x.norm(), x)[0]


@twin("kink/std_of_equal_values", expect=array([0, 0]), differs=True)
def _(torch):
    """It takes the subgradient 0."""
    x = torch.tensor([1.0, 1.0], requires_grad=True)
    return torch.autograd.grad(x.std(), x)[0]


@twin("kink/reduce_prod_with_one_zero", expect=array([0, 6, 0]))
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor([2.0, 0.0, 3.0], requires_grad=True)
    return torch.autograd.grad(x.prod(), x)[0]


@twin("kink/cumprod_with_one_zero", expect=array([1, 8, 0]))
def _(torch):
    """The true derivative."""
    x = torch.tensor([2.0, 0.0, 3.0], requires_grad=True)
    return torch.autograd.grad(x.cumprod(0).sum(), x)[0]


@twin("kink/naive_softplus_overflows", expect=np.nan)
def _(torch):
    """PyTorch does the same."""
    x = torch.tensor(100.0, requires_grad=True)
    return torch.autograd.grad(torch.log(1 + x.exp()), x)[0]


@twin("kink/subnormals_are_flushed", expect=True, differs=True)
def _(torch):
    """They are kept, unless `set_flush_denormal` is on."""
    return bool(torch.tensor(1e-39) * 1.0 > 0)
