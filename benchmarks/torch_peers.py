"""PyTorch, against what it has itself.

    python benchmarks/torch_peers.py opinfo RESULTS   How much of its OpInfo list a run judged.
    python benchmarks/torch_peers.py cost             `audit` in steps, on two pretrained models.
    python benchmarks/torch_peers.py gradcheck SEED   Planted faults that each catches.

The list is only counted: none of its inputs is used.
"""

import re
import sys
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from audit_zoo import can_hold
from zoo import ZOO, faults

import tapecheck
from tapecheck.core.results import JUDGED
from tapecheck.frameworks.torch.probes import TorchProbes
from tapecheck.probes.printer import expression
from tapecheck.run.output import read_results
from tapecheck.run.suite import shipped_by_id


def opinfo(results):
    from torch.testing._internal.common_methods_invocations import op_db

    checks = read_results(Path(results)).checks
    probes = (
        shipped_by_id()[x.case.lower()].content for x in checks if x.dtype and x.status in JUDGED
    )
    text = " ".join(expression(TorchProbes(), x.row, x.form) for x in probes if hasattr(x, "form"))
    called = set(re.findall(r"torch\.([\w.]+)\(", text.replace("F.", "torch.nn.functional.")))
    called |= {name.removeprefix("Tensor.") for name in called} | {
        *re.findall(r"\.(m?[TH])\b", text)
    }
    names = {}
    for op in op_db:
        if op.supports_autograd and any(x.is_floating_point for x in op.backward_dtypes):
            names.setdefault(op.name, {op.name}).update(alias.name for alias in op.aliases)
    missed = sorted(name for name, aliases in names.items() if not aliases & called)
    print("Not judged:", *missed)
    print(f"{len(names) - len(missed)} of {len(names)} on torch {torch.__version__}")


def cost():
    import timm
    import transformers

    images = timm.create_model("resnet50.a1_in1k", pretrained=True).train()
    text = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").train()
    x, y, tokens = torch.randn(8, 3, 224, 224), torch.arange(8), torch.randint(50000, (4, 128))
    for name, model, loss in (
        ("ResNet50", images, lambda: torch.nn.functional.cross_entropy(images(x), y)),
        ("distilgpt2", text, lambda: text(tokens, labels=tokens).loss),
    ):
        optimizer = torch.optim.AdamW(model.parameters(), 1e-5)

        def step(optimizer=optimizer, loss=loss):
            optimizer.zero_grad()
            loss().backward()
            optimizer.step()

        step()
        once, _ = _timed(step)
        seconds, report = _timed(lambda step=step: tapecheck.audit(step))
        print(f"{name}: {seconds / once:.1f} steps of {once:.1f} CPU s. {report}", flush=True)


def _timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def _passes_gradcheck(step):
    """As its manual asks: the loss as a function of the weights, in float64, with fixed draws."""
    model, loss = step.parts
    weights = [w for w in model.double().parameters() if w.requires_grad]
    batch = [x.double() if x.is_floating_point() else x for x in step.args]
    seeded = lambda *_: torch.manual_seed(0) and loss(*batch)  # noqa: E731
    # Only to word its message, it would then take the whole Jacobian, which is not charged here.
    module = sys.modules["torch.autograd.gradcheck"]
    with mock.patch.object(module, "_run_slow_mode_and_get_error", return_value=""):
        return torch.autograd.gradcheck(seeded, weights, fast_mode=True, raise_exception=False)


def gradcheck(seed, count="70"):
    """Only on the steps that gradcheck passes when they are sound."""
    rng, totals = np.random.default_rng(int(seed)), Counter()
    names = [name for name, x in ZOO.items() if x.module == "torch_models" and not x.missing()]
    names.remove("torch_vae")  # Most of its time is the compiler's, for both.
    sound = [name for name in names if _passes_gradcheck(ZOO[name].build(0))]
    print("It fails these with no fault:", *sorted({*names} - {*sound}))
    for k in range(int(count)):
        kind = faults.KINDS[k % len(faults.KINDS)]
        name = rng.choice([name for name in sound if can_hold(name, kind)])
        least = 0.2 if ZOO[name].precision.startswith("mixed") else 0.02
        factor, own = 1 + np.exp(rng.uniform(np.log(least), np.log(3))), int(rng.integers(2**31))
        ours, theirs = (ZOO[name].build(own, faults.planted(kind, "torch", factor)) for _ in "12")
        seconds, report = _timed(lambda step=ours: tapecheck.audit(step.fn, *step.args))
        totals.update(audit=report.verdict == "FAILED", audit_seconds=seconds)
        seconds, passes = _timed(lambda step=theirs: _passes_gradcheck(step))
        totals.update(gradcheck=not passes, gradcheck_seconds=seconds)
        if report.verdict != "FAILED":
            print(name, kind, factor, report.verdict, flush=True)
    print(f"Of {count}:", {key: round(x) for key, x in totals.items()})


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    {"opinfo": opinfo, "cost": cost, "gradcheck": gradcheck}[sys.argv[1]](*sys.argv[2:])
