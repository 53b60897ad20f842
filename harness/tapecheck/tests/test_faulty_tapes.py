"""Each planted fault shows on some program, and not on the plainest one."""

from collections import namedtuple

import pytest

import reftape
from reftape import door
from tapecheck.cases.compare import compare
from tapecheck.cases.trial import try_case
from tapecheck.script import Sparse
from tapecheck.tests import faulty_tapes
from tapecheck_cases import all_cases

MATRIX = [[1.0, 2.0], [3.0, 5.0]]


def slope(tf, f, at=3.0, dtype=None, *, call="gradient", persistent=False, **options):
    x = tf.constant(at, dtype)
    with tf.GradientTape(persistent=persistent) as tape:
        tape.watch(x)
        y = f(x)
    return getattr(tape, call)(y, x, **options)


def derivative(tf, f, order, dtype=None):
    v = tf.Variable(3.0, dtype=dtype)

    def nth(order):
        with tf.GradientTape() as tape:
            y = f(v) if order == 1 else nth(order - 1)
        return tape.gradient(y, v)

    return nth(order)


def product(tf, sources=lambda a, b: [a, b], watch=lambda a, b: [a, b], **options):
    a, b = tf.constant(2.0), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(watch(a, b))
        y = a * b
    return tape.gradient(y, sources(a, b), **options)


def square_of_a_variable(tf, *, trainable=True, at=3.0, before=None, **options):
    v = tf.Variable(at, trainable=trainable)
    with tf.GradientTape(**options) as tape:
        if before:
            before(tape)
        y = v * v
    return tape.gradient(y, v)


def pause(tape):
    with tape.stop_recording():
        pass


def asked_twice(tf):
    v = tf.Variable(3.0)
    with tf.GradientTape(persistent=True) as tape:
        y = v * v
    return [tape.gradient(y, v), tape.gradient(y, v)]


def paused_square(tf):
    v = tf.Variable(3.0)
    with tf.GradientTape(persistent=True) as tape, tape.stop_recording():
        y = v * v
    return tape.gradient(y, v)


def unused_float64(tf):
    stranger = tf.constant(1.0, tf.float64)
    return product(tf, lambda a, b: stranger, unconnected_gradients="zero")


def custom_vector(tf):
    return slope(tf, tf.custom_gradient(lambda x: (x * x, lambda dy: dy * 7.0)), [1.0, 2.0])


def entered_again(tf):
    v = tf.Variable(3.0)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        pass
    with tape:
        y = v * v
    return tape.gradient(y, v)


def pause_in_a_pause(tf):
    v = tf.Variable(3.0)
    with tf.GradientTape() as outer, tf.GradientTape() as inner, outer.stop_recording():
        pause(inner)
        y = v * v
    return outer.gradient(y, v)


def half_stopped_square(tf):
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = tf.stop_gradient(v) * v
    return tape.gradient(y, v)


def power_by_loop(tf):
    def power(x):
        return tf.while_loop(lambda y, _: y < 5.0, lambda y, x: (y * x, x), (tf.ones([]), x))[0]

    return slope(tf, power)


# The faults whose condition no spec case meets have a witness of their own.
WITNESSES = {
    "persistent_tape_misses_variables": lambda tf: square_of_a_variable(tf, persistent=True),
    "frozen_matrix_is_watched": lambda tf: square_of_a_variable(tf, trainable=False, at=MATRIX),
    "unwatched_source_in_a_dict_is_tracked": lambda tf: product(
        tf, lambda a, b: {"b": b}, watch=lambda a, b: a
    ),
    "float64_backward_pass_is_hidden": lambda tf: derivative(tf, tf.sin, 2, tf.float64),
    "variable_gradients_accumulate": asked_twice,
    "persistent_tape_does_not_pause": paused_square,
    "pause_forgets_automatic_watching": lambda tf: square_of_a_variable(tf, before=pause),
    "none_is_zero_in_a_dict": lambda tf: product(tf, lambda a, b: {"b": b}, watch=lambda a, b: a),
    "none_is_zero_for_a_variable": lambda tf: square_of_a_variable(tf, trainable=False),
    "zeros_are_always_float32": unused_float64,
    "zero_is_ignored_with_a_seed": lambda tf: slope(
        tf, tf.stop_gradient, output_gradients=tf.constant(2.0), unconnected_gradients="zero"
    ),
    "third_target_is_dropped": lambda tf: slope(tf, lambda x: [x * 2.0, x * 3.0, x * 5.0]),
    "tuple_of_sources_gives_a_list": lambda tf: product(tf, lambda a, b: (a, b)),
    "square_jacobian_is_transposed": lambda tf: slope(tf, tf.cumsum, [1.0, 2.0], call="jacobian"),
    "custom_gradient_is_ignored_for_vectors": custom_vector,
    "tanh_is_off_by_a_thousandth": lambda tf: slope(tf, tf.tanh, 0.5),
    "cos_has_the_wrong_sign_in_float64": lambda tf: slope(tf, tf.cos, dtype=tf.float64),
    "square_matmul_transposes_its_second_gradient": lambda tf: slope(
        tf, lambda x: tf.constant(MATRIX) @ x, MATRIX
    ),
    "broadcast_subtrahend_is_averaged": lambda tf: slope(tf, lambda x: tf.constant(MATRIX) - x),
    "entering_again_turns_automatic_on": entered_again,
    "reset_turns_automatic_on": lambda tf: square_of_a_variable(
        tf, before=lambda tape: tape.reset(), watch_accessed_variables=False
    ),
    "leaving_an_inner_pause_ends_the_outer_one": pause_in_a_pause,
    "namedtuple_of_sources_gives_a_tuple": lambda tf: product(tf, namedtuple("Pair", "a b")),
    "batch_jacobian_flattens_a_rank_three_source": lambda tf: slope(
        tf, tf.square, [MATRIX], call="batch_jacobian"
    ),
    "batch_of_one_row_loses_its_axis": lambda tf: slope(
        tf, tf.square, MATRIX[:1], call="batch_jacobian"
    ),
    "stop_gradient_passes_a_variable": half_stopped_square,
    "while_loop_cuts_all_but_its_first_variable": power_by_loop,
    "reversed_cumsum_forgets_exclusive": lambda tf: slope(
        tf, lambda x: tf.cumsum(x, exclusive=True, reverse=True), [1.0, 2.0]
    ),
    "column_divisor_is_off_by_a_hundredth": lambda tf: slope(
        tf, lambda x: tf.constant(MATRIX) / x, [[1.0], [2.0]]
    ),
    "complex_square_is_not_conjugated": lambda tf: slope(tf, tf.square, 3 + 4j),
    "reduce_min_gives_a_tie_to_all_along_an_axis": lambda tf: slope(
        tf, lambda x: tf.reduce_min(x, 1), [[1.0, 1.0]]
    ),
    "sin_has_no_second_derivative": lambda tf: derivative(tf, tf.sin, 2),
}


def plain(value):
    if isinstance(value, reftape.IndexedSlices):
        return Sparse(value.values.value, value.indices.value, tuple(value.shape))
    return value.value if isinstance(value, reftape.Tensor) else value


def outcome(program, tf):
    with door.intercept(door.Interceptor()):
        try:
            return reftape.nest.map_structure(plain, program(tf))
        except Exception as error:
            return type(error).__name__


def test_there_are_enough_faults_in_every_family_that_a_program_can_express():
    families = {rule.partition("-")[0] for rule in faulty_tapes.RULES.values() if rule}
    assert len(faulty_tapes.FAULTS) >= 36
    assert families == {case.rule.partition("-")[0] for case in all_cases()} - {"MODE"}


@pytest.mark.parametrize("name", faulty_tapes.FAULTS)
def test_a_fault_shows_under_its_condition(name):
    rule = faulty_tapes.RULES[name]
    witnesses = [case.tf.function for case in all_cases() if case.rule == rule]
    differences = [
        compare(outcome(witness, reftape), outcome(witness, getattr(faulty_tapes, name)))
        for witness in ([WITNESSES[name]] if name in WITNESSES else witnesses)
    ]
    assert any(differences)


@pytest.mark.parametrize("name", faulty_tapes.FAULTS)
def test_a_fault_hides_on_the_plainest_program(name):
    assert compare(outcome(product, reftape), outcome(product, getattr(faulty_tapes, name))) is None


def test_the_fault_on_tensorflow_breaks_only_nested_lists(host_of):
    host = host_of("tapecheck.tests.faulty_tapes:tf_watch_ignores_nested_lists")
    cases = [case for case in all_cases() if case.rule in ("WATCH-03", "WATCH-05")]
    failed = [case.id for case in cases if try_case(case, host).status != "pass"]
    assert failed == ["watch/nested_lists"]
