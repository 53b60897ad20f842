"""Steps in PyTorch: its own loops, and models of transformers, PEFT, timm and torchvision."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from . import data
from .step import Step, identity


def _stepping(step, model, loss, optimizer, *batch, against=None):
    def state():
        own = model.state_dict().values()
        kept = [x for each in optimizer.state.values() for x in each.values()]
        return [np.array(x.detach().float()) for x in (*own, *kept)]

    return Step(step, batch, lambda: float(step(*batch)), state, against, (model, loss))


def _training(model, loss, *batch, dtype=None):
    optimizer = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad], 1e-3)
    scaler = torch.amp.GradScaler("cpu", enabled=dtype is torch.float16)

    def step(*batch):
        optimizer.zero_grad()
        with torch.autocast("cpu", dtype, enabled=bool(dtype)):
            value = loss(*batch)
        scaler.scale(value).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        return value.item()

    return _stepping(step, model.train(), loss, optimizer, *batch)


def _tapped(module, tap):
    module.register_forward_hook(lambda _module, _inputs, hidden: tap(hidden))


def _images(seed, count=4, side=32):
    torch.manual_seed(seed)
    return torch.randn(count, 3, side, side), torch.randint(data.CLASSES, (count,))


def _tokens(seed):
    torch.manual_seed(seed)
    return [torch.tensor(x).long() for x in data.text(seed)]


def convnet(seed, tap=identity):
    """In float16 under `autocast`, with a scaler and activations that work in place."""
    x, y = _images(seed, side=12)
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 8, 3), nn.GroupNorm(2, 8), nn.SiLU(inplace=True), nn.AdaptiveAvgPool2d(1)),
        *(nn.Flatten(), nn.Dropout(0.1), nn.Linear(8, data.CLASSES)),
    )
    _tapped(model[4], tap)
    return _training(model, lambda x, y: F.cross_entropy(model(x), y), x, y, dtype=torch.float16)


def lstm(seed, tap=identity):
    """Over packed sequences, with a padded embedding."""
    tokens, following = _tokens(seed)
    parts = nn.Embedding(data.WORDS, 8, padding_idx=0), nn.LSTM(8, 8, batch_first=True)
    model = nn.ModuleList([*parts, nn.Linear(8, data.WORDS)])
    lengths = tokens.shape[1] - torch.arange(len(tokens)) % 3

    def loss(tokens, following):
        packed = nn.utils.rnn.pack_padded_sequence(model[0](tokens), lengths, True, False)
        hidden, _ = nn.utils.rnn.pad_packed_sequence(model[1](packed)[0], batch_first=True)
        return F.cross_entropy(model[2](tap(hidden)).transpose(1, 2), following)

    return _training(model, loss, tokens, following)


def accumulation(seed, tap=identity):
    """A checkpointed transformer block, over two halves of a batch."""
    tokens, following = _tokens(seed)
    block = nn.TransformerEncoderLayer(16, 2, 32, 0.0, "gelu", batch_first=True, norm_first=True)
    model = nn.ModuleList([nn.Embedding(data.WORDS, 16), block, nn.Linear(16, data.WORDS)])
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)

    def loss(tokens, following):
        hidden = tap(checkpoint(block, model[0](tokens), use_reentrant=False))
        return F.cross_entropy(model[2](hidden).flatten(0, 1), following.flatten())

    def step(tokens, following):
        optimizer.zero_grad()
        for part in zip(tokens.chunk(2), following.chunk(2), strict=True):
            (value := loss(*part) / 2).backward()
        optimizer.step()
        return value.item()

    return _stepping(step, model, loss, optimizer, tokens, following, against=loss)


def pinn(seed, tap=identity):
    """It holds a network's own derivative to a differential equation."""
    torch.manual_seed(seed)
    model = nn.Sequential(
        nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 1)
    )
    _tapped(model[1], tap)

    def loss(t):
        t = t.clone().requires_grad_()
        u = model(t)
        (slope,) = torch.autograd.grad(u, t, torch.ones_like(u), create_graph=True)
        return (slope + u).square().mean() + (u[0] - 1).square().sum()

    return _training(model, loss, torch.linspace(0, 2, 32)[:, None])


def vae(seed, tap=identity):
    """Compiled, with a draw from `torch.distributions`."""
    x, _ = _images(seed, count=8, side=4)
    encoder, decoder = (
        nn.Linear(48, 8),
        nn.Sequential(nn.Linear(4, 16), nn.GELU(), nn.Linear(16, 48)),
    )
    _tapped(decoder[1], tap)
    compiled, normal = torch.compile(decoder), torch.distributions.Normal

    def loss(x):
        mean, log_scale = encoder(x).chunk(2, 1)
        code = normal(mean, log_scale.exp())
        distance = torch.distributions.kl_divergence(code, normal(0.0, 1.0)).mean()
        return F.mse_loss(compiled(code.rsample()), x) + distance

    return _training(nn.ModuleList([encoder, decoder]), loss, x.flatten(1))


def resnet(seed, tap=identity):
    import torchvision

    x, y = _images(seed)
    model = torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1] * 4, data.CLASSES)
    _tapped(model.layer1, tap)
    return _training(model, lambda x, y: F.cross_entropy(model(x), y, label_smoothing=0.1), x, y)


def vit(seed, tap=identity):
    import timm

    x, y = _images(seed, side=16)
    sizes = {"img_size": 16, "patch_size": 4, "embed_dim": 24, "depth": 2, "drop_path_rate": 0.1}
    model = timm.create_model("vit_tiny_patch16_224", num_classes=data.CLASSES, **sizes)
    _tapped(model.blocks[0], tap)
    return _training(model, lambda x, y: F.cross_entropy(model(x), y), x, y)


def bert(seed, tap=identity):
    import transformers

    tokens, _ = _tokens(seed)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=data.WORDS, intermediate_size=32, **sizes)
    model = transformers.BertForSequenceClassification(config)
    _tapped(model.bert.encoder.layer[0].output, tap)
    loss = lambda tokens, y: model(tokens, attention_mask=tokens > 1, labels=y).loss  # noqa: E731
    return _training(model, loss, tokens, torch.arange(len(tokens)) % 2)


def lora(seed, tap=identity):
    """Llama in bfloat16, with LoRA as it is after a few steps, and checkpointed layers."""
    import peft
    import transformers

    tokens, _ = _tokens(seed)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.LlamaConfig(
        vocab_size=data.WORDS, intermediate_size=32, num_key_value_heads=2, use_cache=False, **sizes
    )
    base = transformers.LlamaForCausalLM(config)
    base.gradient_checkpointing_enable()
    _tapped(base.model.norm, tap)
    adapters = peft.LoraConfig(
        r=2, lora_dropout=0.1, init_lora_weights=False, task_type="CAUSAL_LM"
    )
    model = peft.get_peft_model(base, adapters)
    return _training(model, lambda x: model(x, labels=x).loss, tokens, dtype=torch.bfloat16)
