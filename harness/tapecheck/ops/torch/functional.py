"""The rest of `torch.nn`: activations, losses, attention, recurrences and what draws at random."""

from tapecheck.ops.minor.making import each
from tapecheck.ops.torch.making import rows

_F = "torch.nn.functional"
_CLASSES = "torch.tensor([2, 0])"
_SIGNS = "torch.tensor([1.0, -1.0, 1.0]).to(x)"
_IDS = "torch.tensor([1, 0, 1])"
_ATTENTION = "steps[0, :3, None], tokens[0, :, None], tokens[0, :, None], 2, 1"
_PROJECTIONS = "torch.cat([a, b, a.T]), None, None, None, False, 0.0, b.T, v"
_CAUSAL = "attn_mask=torch.ones(3, 3, dtype=torch.bool).triu(1)"
_PADDED = "key_padding_mask=torch.tensor([[{}]])"
_MASK = "torch.tensor([[True, False, True], [{}]])"

_ACTIVATIONS = (
    each("hardswish hardsigmoid mish tanhshrink", "3 * x")
    + """
celu(x, 0.5)
elu(x, 0.5)
elu(x * 1, 2.0, inplace=True)
hardshrink(x)
softshrink(x)
hardtanh(x, -0.5, 2.0)
threshold(x, 0.5, 3.0)
softplus(x)
softplus(x, beta=2, threshold=1)
softmin(m, 1)
glu(steps)
prelu(m, x)
prelu(m, t[None])
rrelu(x)
normalize(m)
normalize(m, p=1, dim=0, eps=0.5)
local_response_norm(line, 2)
bilinear(v[None], v[None] * 2, cube, v)
cosine_similarity(m, n)
cosine_similarity(m, x[None], dim=1)
pairwise_distance(m, n)
pairwise_distance(m, n, p=1)
pdist(tall)
pdist(tall, 3)
pixel_shuffle(wave.view(1, 4, 1, 2), 2)
pixel_unshuffle(wave.view(1, 1, 2, 4), 2)
channel_shuffle(wave.view(1, 4, 2), 2)
unfold(plane, 2)
unfold(plane, 2, dilation=2, padding=1, stride=2)
fold(steps, (2, 3), 2)
upsample_bilinear(plane, (2, 5))
upsample_nearest(plane, (2, 5))
affine_grid(m[None], (1, 1, 2, 2), align_corners=False)
grid_sample(plane, grid, align_corners=False)
grid_sample(plane, grid, padding_mode='border', align_corners=True)
grid_sample(plane, grid, mode='bicubic', padding_mode='reflection', align_corners=False)
max_unpool1d(m[None], torch.tensor([[[0, 3, 4], [1, 2, 5]]]), 2)
max_unpool2d(m[None, :1], torch.tensor([[[0, 3, 10]]]), 2)
max_unpool3d(m[None, None, :1], torch.tensor([[[[0, 3, 22]]]]), 2)
fractional_max_pool2d(plane, 2, (2, 2), _random_samples=torch.full((1, 1, 2), 0.5).to(plane))
fractional_max_pool3d(volume, 1, (1, 2, 1), _random_samples=torch.full((1, 1, 3), 0.5).to(volume))
"""
)
_LOOKUPS = f"""
embedding({_IDS}, m, padding_idx=0)[::2]
embedding({_IDS}, m, sparse=True)
embedding_bag({_IDS}, m, torch.tensor([0, 1]))
embedding_bag({_IDS}, m, torch.tensor([0, 1, 1]), mode='max')
embedding_bag({_IDS}, m, torch.tensor([0, 1]), mode='sum', per_sample_weights=x)
embedding_bag({_IDS}, m, torch.tensor([0, 1, 3]), include_last_offset=True, padding_idx=0)
"""
_LOSSES = (
    each("mse_loss l1_loss smooth_l1_loss huber_loss", "x, y")
    + f"""
smooth_l1_loss(x, y, beta=0.25, reduction='none')
huber_loss(x, y, delta=0.25, reduction='sum')
cross_entropy(m, {_CLASSES})
cross_entropy(m, {_CLASSES}, weight=torch.tensor([1.0, 2.0, 3.0]).to(m), label_smoothing=0.25)
cross_entropy(m, {_CLASSES}, ignore_index=0, label_smoothing=0.25)
cross_entropy(m, n.softmax(1), weight=torch.tensor([1.0, 2.0, 3.0]).to(m))
nll_loss(m, {_CLASSES})
nll_loss(m[None], {_IDS}[None], torch.tensor([1.0, 2.0]).to(m), ignore_index=0)
binary_cross_entropy(x.sigmoid(), u)
binary_cross_entropy(x.sigmoid(), u, torch.tensor([1.0, 2.0, 3.0]).to(x), reduction='sum')
binary_cross_entropy_with_logits(x, u)
binary_cross_entropy_with_logits(x, u, pos_weight=torch.tensor([1.0, 2.0, 3.0]).to(x))
kl_div(x, p, reduction='sum')
kl_div(x, y, reduction='batchmean', log_target=True)
poisson_nll_loss(x, p)
poisson_nll_loss(q, p, log_input=False, full=True)
gaussian_nll_loss(x, y, p + 0.125)
soft_margin_loss(x, {_SIGNS})
hinge_embedding_loss(x, {_SIGNS})
margin_ranking_loss(x, y, {_SIGNS}, margin=0.5)
cosine_embedding_loss(m, n, torch.tensor([1, -1]), margin=-0.5)
multi_margin_loss(m, {_CLASSES})
multi_margin_loss(m, {_CLASSES}, p=2, weight=torch.tensor([1.0, 2.0, 3.0]).to(m))
multilabel_margin_loss(m, torch.tensor([[2, 0, -1], [1, -1, 0]]))
multilabel_soft_margin_loss(m, n.sigmoid())
triplet_margin_loss(x[None], y[None], z[None], margin=4.0)
triplet_margin_loss(x[None], y[None], z[None], margin=4.0, p=1, swap=True)
triplet_margin_with_distance_loss(x[None], y[None], z[None], margin=4.0)
ctc_loss(c[:, None].log_softmax(2), torch.tensor([[1, 2]]), (3,), (2,))
ctc_loss(c[:, None].log_softmax(2), torch.tensor([[1, 1]]), (3,), (2,), zero_infinity=True)
"""
)
# A row whose mask hides every key is padding, and a model leaves it out of its loss.
_ATTENDING = f"""
multi_head_attention_forward({_ATTENTION}, {_PROJECTIONS})[0]
multi_head_attention_forward({_ATTENTION}, {_PROJECTIONS}, {_CAUSAL}, need_weights=False)[0]
multi_head_attention_forward({_ATTENTION}, {_PROJECTIONS},
    {_PADDED.format("False, False, True")})[1]
multi_head_attention_forward({_ATTENTION}, {_PROJECTIONS}, {_CAUSAL},
    {_PADDED.format("True, False, False")})[0][1:]
"""
_MASKED_ATTENTION = f"""
scaled_dot_product_attention(a[None], tokens, tokens, {_MASK.format("True, True, False")})
scaled_dot_product_attention(a[None], tokens, tokens, {_MASK.format("False, False, False")})
scaled_dot_product_attention(a[None, None], tokens[None], tokens[None], attn_mask=m)
"""
_DRAWING = (
    each("dropout alpha_dropout feature_alpha_dropout", "line, 0.5, training=True")
    + """
dropout1d(line, 0.25)
dropout2d(wave.view(1, 4, 2, 1), 0.25)
dropout3d(wave.view(1, 4, 2, 1, 1), 0.25)
rrelu(x, training=True)
gumbel_softmax(m)
"""
)
# A recomputation stops as soon as it has saved all that it needs, in the midst of its last op.
_RECOMPUTED = """
checkpoint(lambda k: F.dropout(k.sin()), wave, use_reentrant=False)
checkpoint(lambda k: F.rrelu(k.sin(), training=True), wave, use_reentrant=False)
checkpoint(lambda k: F.gumbel_softmax(k.sin()), wave, use_reentrant=False)
"""
_STATE = "v[None, None]"
_CELLS = f"""
rnn_tanh(tokens, {_STATE}, [a, b], False, 1, 0.0, True, False, True)
rnn_relu(tokens, {_STATE}, [a, b], False, 1, 0.0, True, False, True)
gru(tokens, {_STATE}, [torch.cat([a, b, a.T]), torch.cat([b, a, b.T])], False, 1, 0.0, True,
    False, True)
lstm(tokens, [{_STATE}] * 2, [torch.cat([a, b, a.T, b.T])] * 2, False, 1, 0.0, True, False, True)
batch_norm(tall, v, v * 2, torch.ones(2).to(v), torch.ones(2).to(v), False, 0.1, 1e-5, False)
native_batch_norm(tall, v, None, None, None, True, 0.1, 1e-5)[0]
native_layer_norm(m, (3,), None, None, 1e-5)[0]
"""
_SEEDED = "torch.manual_seed(1) and {}"

ROWS = [
    *rows(_F, _ACTIVATIONS + _LOOKUPS + _LOSSES + _ATTENDING),
    *rows(_F, _MASKED_ATTENTION),
    *rows(_F, _DRAWING, _SEEDED),
    *rows("torch.utils.checkpoint", _RECOMPUTED, _SEEDED),
    *rows("torch", _CELLS, "joined({})"),
]
