"""Colour spaces, crops, warps and measures of images."""

from tapecheck.ops.arguments import Args, int32
from tapecheck.ops.row import SINGLE, Call, Op, Operand, X, bare, bare_xy, call, grid

_PIXELS = Operand("x", low=0, high=1)
_TWO_IMAGES = [_PIXELS, Operand("y", low=0, high=1)]
# A hue has a formula for each order of the three channels.
_COLOURS = call((3,)) + call((1, 2, 3)) + call((12, 3)) + call((2, 4, 5, 3))
_IMAGE = (1, 2, 3, 1)

# Each is a row of a projective map from output to input coordinates.
_ZOOM_IN = [[0.4, 0.0, 0.0, 0.0, 0.4, 0.0, 0.0, 0.0]]
_SHIFT = [[1.0, 0.0, 0.25, 0.0, 1.0, 0.0, 0.0, 0.0]]
_TURN = [[0.8, -0.6, 0.5, 0.6, 0.8, -0.25, 0.0, 0.0]]
_WARPS = (
    grid(_IMAGE, transforms=[_SHIFT, _ZOOM_IN, _TURN], interpolation="BILINEAR")
    + call(_IMAGE, transforms=_ZOOM_IN, interpolation="NEAREST")
    + call(_IMAGE, transforms=_SHIFT, interpolation="BILINEAR", fill_mode="REFLECT")
)
_TWO_SCALES: Args = {"max_val": 1.0, "power_factors": [1.0, 0.5]}
_BOX = {"offset_height": 0, "offset_width": 1, "target_height": 2}
_LINEAR: dict[str, Args] = {
    "adjust_brightness": {"delta": 0.25},
    "central_crop": {"central_fraction": 0.3},
    "crop_to_bounding_box": {**_BOX, "target_width": 2},
    "pad_to_bounding_box": {**_BOX, "target_width": 4},
    "resize_with_crop_or_pad": {"target_height": 3, "target_width": 2},
    "flip_up_down": {},
    "transpose": {},
    "grayscale_to_rgb": {},
    "sobel_edges": {},
}
# Their stateful twins draw the same factor otherwise, and then call the same function.
_RANDOM: dict[str, Args] = {
    "brightness": {"max_delta": 0.25},
    "contrast": {"lower": 0.5, "upper": 1.5},
    "hue": {"max_delta": 0.25},
    "saturation": {"lower": 0.25, "upper": 0.75},
    "crop": {"size": [1, 1, 3]},
    "flip_left_right": {},
    "flip_up_down": {},
}


def _crop_and_resize(args: Args) -> str:
    """With `nearest`, the boxes are meant to get the bilinear method's gradient in place of 0."""
    boxes = "tf.stop_gradient(boxes)" if "method" in args else "boxes"
    return f"tf.image.crop_and_resize(x, tf.cast({boxes}, tf.float32), **args)"


def _single(name: str, operands: list[Operand], calls: list[Call]) -> Op:
    """Much of `tf.image` computes in float32, whatever it is given."""
    return bare(f"image.{name}", operands, calls, dtypes=SINGLE)


ROWS = [
    *(
        bare(f"image.{name}", [_PIXELS], _COLOURS)
        for space in ("hsv", "yuv", "yiq")
        for name in (f"rgb_to_{space}", f"{space}_to_rgb")
    ),
    _single("adjust_contrast", [X], call((2, 2, 1), contrast_factor=1.5)),
    _single("adjust_hue", [_PIXELS], call((1, 1, 3), delta=0.1)),
    _single("adjust_saturation", [_PIXELS], call((1, 1, 3), saturation_factor=0.5)),
    bare_xy("image.per_image_standardization", call((2, 2, 1)) + call((2, 1, 3, 1))),
    bare_xy(
        "raw_ops.ImageProjectiveTransformV3",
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
        _crop_and_resize,
    ),
    _single(
        "extract_glimpse",
        [X],
        call((1, 3, 3, 1), size=[2, 2], offsets=[[0.0, 0.0]], centered=False, noise="zero"),
    ),
    *(bare_xy(f"image.{name}", call(_IMAGE, **args)) for name, args in _LINEAR.items()),
    _single("resize_with_pad", [X], call(_IMAGE, target_height=3, target_width=3)),
    bare_xy("image.image_gradients", call(_IMAGE), outputs=2),
    bare("image.adjust_gamma", [_PIXELS], grid((2,), gamma=[2.0, 0.5], gain=1.5)),
    *(
        _single(f"stateless_random_{name}", [_PIXELS], call((1, 2, 3), **args, seed=[1, 2]))
        for name, args in _RANDOM.items()
    ),
    _single(
        "draw_bounding_boxes",
        [X],
        call((1, 3, 3, 1), boxes=[[[0.0, 0.0, 1.0, 1.0]]], colors=[[1.0]]),
    ),
    _single("psnr", _TWO_IMAGES, call((1, 2, 1), (1, 2, 1), max_val=1.0)),
    _single(
        "ssim_multiscale",
        _TWO_IMAGES,
        # With the usual `k2`, so small a window leaves float32 too few digits to difference.
        call((2, 2, 1), (2, 2, 1), **_TWO_SCALES, filter_size=1, k2=0.5)
        + call((4, 4, 1), (4, 4, 1), **_TWO_SCALES, filter_size=2),
    ),
    bare_xy("image.total_variation", call((2, 2, 1)) + call((2, 1, 2, 1))),
    _single("ssim", _TWO_IMAGES, call((2, 2, 1), (2, 2, 1), max_val=1.0, filter_size=2)),
]
