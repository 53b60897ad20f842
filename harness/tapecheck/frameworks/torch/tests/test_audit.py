"""`audit`, `check_gradient` and `compare` on PyTorch, as its users write it."""

import copy
import subprocess
import sys

import numpy as np
import pytest

import tapecheck

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, g):
        return 2 * g


doubled = Doubled.apply


class Net(nn.Module):
    def __init__(self, between=lambda h: h):
        super().__init__()
        self.first, self.norm, self.last = nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 3)
        self.between = between

    def forward(self, x):
        h = F.dropout(F.relu(self.norm(self.first(x)), inplace=True), 0.25, self.training)
        return self.last(self.between(h))


def batch():
    return torch.randn(16, 4), torch.randint(3, (16,))


def step_of(model, optimizer=None):
    optimizer = optimizer or torch.optim.Adam(model.parameters())

    def step(x, y):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 100.0)
        optimizer.step()
        return loss.item()

    return step


def statuses(report):
    return {weight.name: weight.status for weight in report.weights}


def failing(report):
    return [finding for finding in report.findings if finding.fails]


def test_a_sound_step_is_right_op_by_op():
    report = tapecheck.audit(step_of(Net()), *batch())
    assert report.ok, report
    assert report.ops == 6
    assert statuses(report)["last.weight"] == "right"


@pytest.mark.parametrize("is_step", [True, False])
def test_a_wrong_function_is_named_with_the_weights_behind_it(is_step):
    model = Net(doubled)
    fn = step_of(model) if is_step else lambda x, y: F.cross_entropy(model(x), y)
    report = tapecheck.audit(fn, *batch())
    [finding] = failing(report)
    assert (finding.kind, finding.op) == ("wrong", "the custom gradient Doubled")
    assert "self.between(h)" in finding.code
    assert "first.weight" in finding.weights
    assert statuses(report)["last.weight"] == "right"
    assert tapecheck.audit(fn, *batch(), ignore="Doubled").ok


def function_of(kind, factor):
    class Own(torch.autograd.Function):
        backward = staticmethod(lambda ctx, g, *_: factor * g)

    if kind == "returns its input":
        Own.forward = staticmethod(lambda ctx, x: x)
    elif kind == "writes in place":
        Own.forward = staticmethod(lambda ctx, x: ctx.mark_dirty(x) or x.add_(1))
    elif kind == "has two results":
        Own.forward = staticmethod(lambda ctx, x: (x + 1, x.argmax()))
    else:
        Own.forward = staticmethod(lambda x: x + 1)
        Own.setup_context = staticmethod(lambda ctx, inputs, output: None)
    apply = Own.apply
    return (lambda x: apply(x)[0].relu_()) if kind == "has two results" else apply


@pytest.mark.parametrize("factor", [1, 2])
@pytest.mark.parametrize(
    "kind", ["returns its input", "writes in place", "has two results", "sets up its context"]
)
def test_a_function_is_one_op_however_it_is_written(kind, factor):
    report = tapecheck.audit(step_of(Net(function_of(kind, factor))), *batch())
    assert [x.op for x in failing(report)] == ["the custom gradient Own"] * (factor - 1), report


def test_a_hook_that_changes_a_gradient_is_placed_at_its_tensor():
    def hooked(h):
        h = h.tanh()
        h.register_hook(lambda g: g * 1.05)
        return h

    [finding] = failing(tapecheck.audit(step_of(Net(hooked)), *batch()))
    assert (finding.kind, finding.op) == ("wrong", "tanh")


@pytest.mark.parametrize("reentrant", [True, False])
@pytest.mark.parametrize("same_draws", [True, False])
def test_a_checkpoint_must_draw_the_same_numbers_again(reentrant, same_draws):
    options = {"use_reentrant": reentrant, "preserve_rng_state": same_draws}
    model = Net(lambda h: checkpoint(lambda h: F.dropout(h).sin(), h, **options))
    report = tapecheck.audit(step_of(model), *batch())
    assert {finding.kind for finding in failing(report)} == (set() if same_draws else {"wrong"})


def test_a_reentrant_checkpoint_of_data_alone_trains_nothing_inside_it():
    first, last = nn.Linear(4, 4), nn.Linear(4, 1)
    x = torch.randn(8, 4)
    report = tapecheck.audit(lambda: last(checkpoint(first, x, use_reentrant=True)).sum())
    assert {name for x in failing(report) for name in x.weights} == {"first.weight", "first.bias"}


def test_writes_through_views_are_followed():
    w = nn.Parameter(torch.randn(3, 4))

    def loss(bent=lambda row: row):
        whole = w * 2
        column = whole[:, 1]
        whole[0].mul_(3)
        whole[1] = bent(whole[2].clone().sin())
        whole.T[3] += column
        return (whole**2).sum() + column.sum()

    assert statuses(tapecheck.audit(loss)) == {"w": "right"}
    assert statuses(tapecheck.audit(lambda: loss(doubled))) == {"w": "wrong"}


@pytest.mark.parametrize("between", [torch.tanh, doubled])
def test_a_gradient_penalty(between):
    critic = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1, bias=False))

    def step(x):
        x = x.clone().requires_grad_()
        (slope,) = torch.autograd.grad(critic(between(x)).sum(), x, create_graph=True)
        ((slope.norm(dim=1) - 1) ** 2).mean().backward()

    report = tapecheck.audit(step, torch.randn(8, 4))
    assert report.ok == (between is torch.tanh), report


def test_two_models_that_train_in_turn():
    maker, critic = nn.Linear(2, 4), nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 1))
    optimizers = [torch.optim.SGD(x.parameters(), 0.5) for x in (critic, maker)]

    def step(real):
        fake = maker(torch.randn(8, 2))
        F.softplus(critic(fake.detach()) - critic(real).tanh()).mean().backward()
        optimizers[0].step()
        F.softplus(-critic(fake)).mean().backward()
        optimizers[1].step()

    report = tapecheck.audit(step, torch.randn(8, 4))
    assert report.ok, report
    assert statuses(report)["maker.weight"] == statuses(report)["critic.0.weight"] == "right"


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("between", [torch.tanh, doubled])
def test_autocast_with_a_scaler_that_starts_too_high(dtype, between):
    model, scaler = Net(between), torch.amp.GradScaler("cpu", init_scale=2.0**24)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)

    def step(x, y):
        with torch.autocast("cpu", dtype):
            loss = F.cross_entropy(model(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    report = tapecheck.audit(step, *batch())
    assert {x.kind for x in failing(report)} == ({"wrong"} if between is doubled else set()), report
    assert scaler.get_scale() == 2.0**24


@pytest.mark.parametrize("share", [0.5, 1.0])
def test_accumulation_is_held_to_the_whole_batch(share):
    model = nn.Linear(4, 3)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)

    def step(x, y):
        for xs, ys in zip(x.chunk(2), y.chunk(2), strict=True):
            (F.cross_entropy(model(xs), ys) * share).backward()
        optimizer.step()

    report = tapecheck.audit(step, *batch(), against=lambda x, y: F.cross_entropy(model(x), y))
    assert report.ok == (share == 0.5), report


def test_a_compiled_module_is_also_run_as_it_is_written():
    def halving(graph, inputs):
        return lambda *xs: [y / 2 + y.detach() / 2 for y in graph(*xs)]

    for backend, kinds in ("aot_eager", set()), (halving, {"disagrees"}):
        model = torch.compile(
            nn.Sequential(nn.Linear(4, 3), nn.Dropout(), nn.Tanh()), backend=backend
        )
        report = tapecheck.audit(step_of(model), *batch())
        assert {finding.kind for finding in failing(report)} == kinds, report


def test_a_missing_grad_is_explained():
    a, b, c = (nn.Parameter(torch.randn(())) for _ in range(3))
    report = tapecheck.audit(lambda: a * a + torch.tensor([b * 2]).sum() + c.detach())
    assert statuses(report) == {"a": "right", "b": "none", "c": "stopped"}
    assert "leaves PyTorch" in failing(report)[0].detail


def test_a_number_that_comes_back_from_python_is_a_hidden_path():
    w = nn.Parameter(torch.randn(4))
    report = tapecheck.audit(lambda: (w / (w.norm().item() + 1)).sum())
    assert [finding.kind for finding in failing(report)] == ["hidden"]
    logged = []
    assert tapecheck.audit(lambda: logged.append(w.sum().item()) or (w * w).sum()).ok


def test_a_padded_embedding_is_sound_and_a_masked_nan_is_not():
    table, ids = nn.Embedding(5, 3, padding_idx=0), torch.tensor([0, 2, 2, 4])
    assert tapecheck.audit(lambda: (table(ids) + 1).pow(2).sum()).ok
    w = nn.Parameter(torch.tensor([0.0, 4.0]))
    [finding] = failing(tapecheck.audit(lambda: torch.where(w > 0, w.sqrt(), 0).sum()))
    assert (finding.kind, finding.op) == ("nonfinite", "sqrt")


def test_training_goes_on_bit_for_bit():
    def trained(audits):
        torch.manual_seed(1)
        model, noise = Net(), torch.Generator().manual_seed(2)
        optimizer = torch.optim.AdamW(model.parameters())
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1)
        average, step = copy.deepcopy(model), step_of(model, optimizer)

        def whole(x, y):
            step(x + torch.randn(x.shape, generator=noise), y)
            schedule.step()
            for mean, weight in zip(average.parameters(), model.parameters(), strict=True):
                mean.data = 0.5 * mean.data + 0.5 * weight.data

        for _ in range(3):
            x, y = batch()
            held = model.last.weight.square().sum()
            if audits:
                assert tapecheck.audit(whole, x, y).ok
            held.backward()
            grads = [w.grad.clone() for w in model.parameters() if w.grad is not None]
            whole(x, y)
        state = [x for own in optimizer.state.values() for x in own.values()]
        return [*model.state_dict().values(), *average.parameters(), *state, *grads]

    assert all(torch.equal(*pair) for pair in zip(trained(True), trained(False), strict=True))


def test_a_step_that_raises_midway_harms_nothing():
    model = Net()
    before, step = copy.deepcopy(model.state_dict()), step_of(model)
    with pytest.raises(tapecheck.UsageError, match="ZeroDivisionError"):
        tapecheck.audit(lambda x, y: step(x, y) / 0, *batch())
    assert all(torch.equal(before[name], x) for name, x in model.state_dict().items())
    assert all(weight.grad is None for weight in model.parameters())
    assert torch._C._len_torch_dispatch_stack() == torch._C._len_torch_function_stack() == 0


def test_what_cannot_be_put_back_is_refused():
    lazy, batches = nn.LazyLinear(2), iter(torch.utils.data.DataLoader(torch.ones(4, 3), 2))
    with pytest.raises(tapecheck.UsageError, match="is lazy"):
        tapecheck.audit(lambda: lazy(torch.ones(3)).sum())
    model = nn.Linear(3, 1)
    with pytest.raises(tapecheck.UsageError, match="cannot be put back"):
        tapecheck.audit(lambda: model(next(batches)).sum())
    assert len(list(batches)) == 2


def test_the_script_of_a_defect_stands_alone(tmp_path):
    w = nn.Parameter(torch.tensor([1.5, 1.5]))
    report = tapecheck.audit(lambda: torch.ldexp(w, torch.tensor([-2, 3])).sum())
    if report.ok:
        pytest.skip("this release has mended ldexp")
    (script := tmp_path / "fault.py").write_text(failing(report)[0].script)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")


def test_check_gradient_to_the_second_order():
    x = torch.randn(5)
    assert tapecheck.check_gradient(lambda x: F.gelu(x).cumsum(0), x, order=2).status == "pass"
    assert tapecheck.check_gradient(nn.Linear(5, 2), x.numpy()).status == "pass"
    with pytest.raises(tapecheck.WrongGradient):
        tapecheck.check_gradient(lambda x: doubled(x).sin(), x)
    assert not x.requires_grad


def test_compare_holds_one_function_to_another():
    x = np.array([0.5, -1.5], "float32")
    alike = tapecheck.compare(torch.sigmoid, lambda x: 1 / (1 + torch.exp(-x)), x)
    assert alike.kind in ("same", "rounding")
    assert tapecheck.compare(torch.sigmoid, lambda x: doubled(x).sigmoid(), x).kind == "different"
