"""Colour spaces, crops, warps and measures of images."""

from tapecheck.ops.arguments import int32
from tapecheck.ops.row import SINGLE, Operand, X, bare, call, grid

_PIXELS = Operand("x", low=0, high=1)
_COLOURS = call((3,)) + call((1, 2, 3))
_IMAGE = (1, 2, 3, 1)

# Each is a row of a projective map from output to input coordinates.
_ZOOM_IN = [[0.4, 0.0, 0.0, 0.0, 0.4, 0.0, 0.0, 0.0]]
_SHIFT = [[1.0, 0.0, 0.25, 0.0, 1.0, 0.0, 0.0, 0.0]]
_TURN = [[0.8, -0.6, 0.5, 0.6, 0.8, -0.25, 0.0, 0.0]]
_WARPS = (
    grid(_IMAGE, transforms=[_SHIFT, _ZOOM_IN, _TURN], interpolation=["BILINEAR"])
    + call(_IMAGE, transforms=_ZOOM_IN, interpolation="NEAREST")
    + call(_IMAGE, transforms=_SHIFT, interpolation="BILINEAR", fill_mode="REFLECT")
)
_BOXES = "tf.cast(boxes, tf.float32)"

ROWS = [
    *(
        bare(f"image.{name}", [_PIXELS], _COLOURS)
        for name in ("rgb_to_hsv", "hsv_to_rgb", "rgb_to_yuv")
    ),
    bare("image.adjust_contrast", [X], call((2, 2, 1), contrast_factor=1.5), dtypes=SINGLE),
    bare("image.adjust_hue", [_PIXELS], call((1, 1, 3), delta=0.1), dtypes=SINGLE),
    bare(
        "image.adjust_saturation", [_PIXELS], call((1, 1, 3), saturation_factor=0.5), dtypes=SINGLE
    ),
    bare("image.per_image_standardization", [X], call((2, 2, 1)) + call((2, 1, 3, 1))),
    bare(
        "raw_ops.ImageProjectiveTransformV3",
        [X],
        _WARPS,
        "tf.raw_ops.ImageProjectiveTransformV3(images=x, output_shape=[2, 3], fill_value=0.0, "
        "**args)",
    ),
    bare(
        "image.crop_and_resize",
        [X, Operand("boxes", low=0, high=1)],
        call(_IMAGE, (1, 4), box_indices=int32([0]), crop_size=[2, 2])
        + call(_IMAGE, (1, 4), box_indices=int32([0]), crop_size=[1, 3])
        + call(_IMAGE, (1, 4), box_indices=int32([0]), crop_size=[2, 2], method="nearest"),
        f"tf.image.crop_and_resize(x, {_BOXES}, **args)",
    ),
    bare(
        "image.extract_glimpse",
        [X],
        call((1, 3, 3, 1), size=[2, 2], offsets=[[0.0, 0.0]], centered=False, noise="zero"),
        dtypes=SINGLE,
    ),
    bare("image.total_variation", [X], call((2, 2, 1)) + call((2, 1, 2, 1))),
    bare(
        "image.ssim",
        [_PIXELS, Operand("y", low=0, high=1)],
        call((2, 2, 1), (2, 2, 1), max_val=1.0, filter_size=2),
        dtypes=SINGLE,
    ),
]
