"""Backbones of keras-hub with tiny configurations and random weights, trained by `fit`."""

import keras
import keras_hub
import numpy as np
from keras import layers

from . import data
from .keras_parts import Tap, cross_entropy, fitted, policy
from .step import identity


def bert(seed, tap=identity):
    """BERT with a classifier on its pooled output."""
    keras.utils.set_random_seed(seed)
    tokens, y = data.sentences(seed, count=4)
    backbone = keras_hub.models.BertBackbone(
        vocabulary_size=data.WORDS,
        num_layers=2,
        num_heads=2,
        hidden_dim=16,
        intermediate_dim=32,
        max_sequence_length=tokens.shape[1],
    )
    pooled = Tap(tap)(backbone(backbone.input)["pooled_output"])
    model = keras.Model(backbone.input, layers.Dense(data.CLASSES)(layers.Dropout(0.1)(pooled)))
    model.compile(keras.optimizers.AdamW(1e-3), cross_entropy(), metrics=["accuracy"])
    x = {
        "token_ids": tokens,
        "segment_ids": np.int32(np.indices(tokens.shape)[1] >= 3),
        "padding_mask": np.int32(tokens > 0),
    }
    return fitted(model, x, y)


@policy("mixed_bfloat16")
def llama(seed, tap=identity):
    """A causal language model with rotary positions and grouped queries."""
    keras.utils.set_random_seed(seed)
    tokens, following = data.text(seed)
    backbone = keras_hub.models.LlamaBackbone(
        vocabulary_size=data.WORDS,
        num_layers=2,
        num_query_heads=4,
        num_key_value_heads=2,
        hidden_dim=16,
        intermediate_dim=32,
    )
    hidden = Tap(tap)(backbone(backbone.input))
    model = keras.Model(backbone.input, backbone.token_embedding(hidden, reverse=True))
    model.compile(keras.optimizers.AdamW(1e-3, global_clipnorm=1.0), cross_entropy())
    return fitted(model, {"token_ids": tokens, "padding_mask": np.ones_like(tokens)}, following)


def vit(seed, tap=identity):
    """A vision transformer that classifies by its first token."""
    keras.utils.set_random_seed(seed)
    x, y = data.images(seed, count=4)
    backbone = keras_hub.models.ViTBackbone(
        image_shape=x.shape[1:], patch_size=4, num_layers=2, num_heads=2, hidden_dim=16, mlp_dim=32
    )
    first = Tap(tap)(backbone(backbone.input))[:, 0]
    model = keras.Model(backbone.input, layers.Dense(data.CLASSES)(first))
    model.compile("adam", cross_entropy())
    return fitted(model, x, y)
