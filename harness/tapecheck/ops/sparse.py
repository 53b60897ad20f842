"""Sparse and ragged ops. An operand holds the values, and the spelling builds the container."""

from tapecheck.ops.arguments import int32, int64
from tapecheck.ops.row import Call, Op, Operand, X, Y, bare, call, grid

# Three values in a 2 by 2 matrix. `_OTHER` shares one place with `_MATRIX`.
_MATRIX = "tf.SparseTensor([[0, 0], [0, 1], [1, 1]], x, [2, 2])"
_OTHER = "tf.SparseTensor([[0, 1], [1, 0]], y, [2, 2])"
_WITH_EMPTY_ROW = "tf.SparseTensor([[0, 0], [0, 1], [2, 1]], x, [3, 2])"
_IDS = "tf.SparseTensor([[0, 0], [0, 1], [1, 0]], np.int64([2, 0, 2]), [2, 2])"
_WEIGHTS = "tf.SparseTensor([[0, 0], [0, 1], [1, 0]], weights, [2, 2])"
# Rows of two, no and three values.
_RAGGED = "tf.RaggedTensor.from_row_splits(x, [0, 2, 2, 5])"
_FULL_ROWS = "tf.RaggedTensor.from_row_splits(x, [0, 2, 5])"

_SEGMENTS = (
    call((3,), indices=int32([2, 0, 2]), segment_ids=int32([0, 0, 1]))
    + call((3, 2), indices=int64([1, 1, 0]), segment_ids=int64([0, 0, 2]))
    + call((3,), indices=int32([2, 0, 2]), segment_ids=int32([0, 0, 1]), num_segments=3)
    + call((3, 2), indices=int32([2, 0, 2]), segment_ids=int32([0, 0, 1]), sparse_gradient=True)
)
_BROADCAST = call((3,), (2, 2)) + call((3,), (2,)) + call((3,), (2, 1)) + call((3,), ())


def _of_matrix(name: str, calls: list[Call], after: str = ".values") -> Op:
    return bare(f"sparse.{name}", [X], calls, f"tf.sparse.{name}({_MATRIX}, **args){after}")


def _of_two(name: str, spelling: str) -> Op:
    return bare(f"sparse.{name}", [X, Y], call((3,), (2,)), spelling)


# `sparse.reduce_max` has no row, since its documentation says that it has no gradient.
ROWS = [
    _of_matrix("to_dense", call((3,)), after=""),
    _of_matrix("reduce_sum", grid((3,), axis=[1, 0, None], keepdims=[False, True]), after=""),
    _of_matrix("softmax", call((3,))),
    _of_matrix("slice", call((3,), start=[0, 1], size=[2, 1])),
    bare(
        "sparse.reorder",
        [X],
        call((3,)),
        "tf.sparse.reorder(tf.SparseTensor([[1, 1], [0, 0], [0, 1]], x, [2, 2])).values",
    ),
    bare(
        "sparse.split",
        [X],
        grid((3,), axis=[1, 0]),
        f"[s.values for s in tf.sparse.split({_MATRIX}, 2, axis)]",
        outputs=2,
    ),
    bare(
        "sparse.fill_empty_rows",
        [X, Operand("default_value")],
        call((3,), ()),
        f"tf.sparse.fill_empty_rows({_WITH_EMPTY_ROW}, default_value)[0].values",
    ),
    _of_two("add", f"tf.sparse.add({_MATRIX}, {_OTHER}).values"),
    _of_two("concat", f"tf.sparse.concat(1, [{_MATRIX}, {_OTHER}]).values"),
    _of_two("maximum", f"tf.sparse.maximum({_MATRIX}, {_OTHER}).values"),
    bare("SparseTensor.__mul__", [X, Y], _BROADCAST, f"({_MATRIX} * y).values"),
    bare("SparseTensor.__truediv__", [X, Y], _BROADCAST, f"({_MATRIX} / y).values"),
    bare(
        "sparse.sparse_dense_matmul",
        [X, Y],
        grid((3,), (2, 2), adjoint_a=[False, True], adjoint_b=[False, True]),
        f"tf.sparse.sparse_dense_matmul({_MATRIX}, y, **args)",
    ),
    *(bare(f"sparse.segment_{name}", [X], _SEGMENTS) for name in ("sum", "mean")),
    bare(
        "nn.embedding_lookup_sparse",
        [Operand("params"), Operand("weights", low=0)],
        grid((3, 2), (3,), combiner=["sum", "mean", "sqrtn"])
        + call((3, 2), (3,), combiner="sum", max_norm=1.1),
        f"tf.nn.embedding_lookup_sparse(params, {_IDS}, {_WEIGHTS}, **args)",
    ),
    bare(
        "RaggedTensor.to_tensor",
        [X, Operand("default_value")],
        call((5,), ()) + grid((5,), (), shape=[[3, 2], [4, 4]]) + call((5, 2), (2,)),
        f"{_RAGGED}.to_tensor(default_value, **args)",
    ),
    bare("RaggedTensor.to_sparse", [X], call((5,)) + call((5, 2)), f"{_RAGGED}.to_sparse().values"),
    bare(
        "ragged.gather",
        [X],
        grid((5,), indices=[[2, 0, 2], [1, 0]]) + call((5, 2), indices=[2, 2]),
        f"tf.gather({_RAGGED}, indices).values",
    ),
    bare("ragged.reduce_mean", [X], grid((5,), axis=[1, 0]), f"tf.reduce_mean({_FULL_ROWS}, axis)"),
]
