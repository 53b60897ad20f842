"""Sound transformations pass, and planted and real faults are found, shrunk and reproduced."""

import random

import msgspec
import pytest

from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.frameworks import parse_subject
from tapecheck.frameworks.tensorflow.networks import TensorFlowNetworks
from tapecheck.networks.data import Network, NetworkOp, Transformed
from tapecheck.networks.generator import networks
from tapecheck.networks.search import _settled, explore_networks
from tapecheck.networks.shrinking import shrink_network
from tapecheck.networks.trial import try_network
from tapecheck.networks.words import NetworkWords, Transformation
from tapecheck.probes.calls import example
from tapecheck.subject.reproducer import reproduces

pytest.importorskip("tensorflow")
pytest.importorskip("jax")

SUBJECTS = ["tf", "jax,mode=jit", "keras,backend=tensorflow", "keras,backend=jax"]
ROWS = (4, 3)
WEIGH, CURVE = NetworkOp("weigh", "[4, 3], [4, 3]", ROWS), NetworkOp("curve", "[4, 3]", ROWS)
DROPOUT, SKIP = (
    NetworkOp("dropout", "[4, 3]", ROWS),
    NetworkOp("weigh", "[4, 3], [4, 3]", ROWS, shares=9),
)
MATMUL = NetworkOp("matmul", "[4, 3], [3, 5]", (4, 5))
DENSE = NetworkOp("keras.layers.Dense", "[4, 3], [7], units=3", ROWS)
NORM = NetworkOp("keras.layers.BatchNormalization", "[4, 3], [7], training=True", ROWS)


def words_of(subject):
    return parse_subject(subject).framework.part(NetworkWords)


def scaling(factor):
    fault = f"tf.custom_gradient(lambda y: (tf.identity(y), lambda g: g * {factor}))"
    return Transformation("call", f"def cond(f, *xs):\n    return {fault}(f(*xs))\n")


@pytest.mark.parametrize(
    ("subject", "name"),
    [(x, name) for x in SUBJECTS for name in words_of(x).transformations if name != "dataset"],
)
def test_each_transformation_leaves_the_gradient(subject, name, host_of):
    layer = DENSE if "keras" in subject else MATMUL
    network = Network((WEIGH, Transformed(name, (CURVE, DROPOUT, SKIP, layer)), CURVE))
    assert try_network(network, host_of(subject)).status == "pass"


@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize("change", [{"dtype": "bfloat16"}, {"way": "forward"}])
def test_half_precision_and_forward_mode(subject, change, host_of):
    network = Network((WEIGH, DENSE if "keras" in subject else MATMUL, CURVE), **change)
    is_there = "keras" not in subject or "way" not in change
    assert try_network(network, host_of(subject)).status == ("pass" if is_there else "unsupported")


@pytest.mark.parametrize(
    ("factor", "dtype", "cause"),
    [
        (1.01, "float32", "network/cond/wrong"),
        (1.002, "float32", "network/cond/accuracy"),
        (2.0, "bfloat16", "network/cond/wrong"),
        ("np.nan", "float32", "network/cond/nonfinite"),
    ],
)
def test_a_planted_fault_is_shrunk_and_has_a_script(factor, dtype, cause, host_of, monkeypatch):
    monkeypatch.setitem(TensorFlowNetworks.transformations, "cond", scaling(factor))
    host, inner = host_of("tf"), Transformed("cond", (MATMUL, CURVE))
    network = Network((WEIGH, Transformed("map_fn", (CURVE, inner)), DROPOUT), dtype)
    assert try_network(network, host).status == "fail"
    smallest = shrink_network(
        network, words_of("tf"), lambda x: try_network(x, host).status == "fail"
    )
    assert smallest == Network((Transformed("cond", ()),))
    failure = try_network(smallest, host).failure
    assert failure.cause == cause
    assert reproduces(failure, host, fresh=False)


def test_a_lost_term_has_one_cause_whatever_op_and_dtype_first_showed_it(host_of):
    host, budget = host_of("tf,mode=function"), SearchBudget(seconds=600, grace=0)
    add = NetworkOp("add", "[4, 3], [1]", ROWS, shares=3)
    network = Network((Transformed("function", (add,)),), "bfloat16", "forward")
    first = try_network(network, host).failure
    assert first.cause == "network/bfloat16/forward/function/add/wrong"
    last = _settled(network, first, words_of("tf"), host, budget).failure
    assert last.cause in {"network/forward/function/none", "network/forward/function/wrong"}


def test_a_script_passes_once_its_fault_is_mended(host_of, monkeypatch):
    monkeypatch.setitem(TensorFlowNetworks.transformations, "cond", scaling(1.5))
    failure = try_network(Network((Transformed("cond", (MATMUL,)),)), host_of("tf")).failure
    source = failure.reproducer.source.replace("g * 1.5", "g")
    object.__setattr__(failure.reproducer, "source", source)
    assert not reproduces(failure, host_of("tf"), fresh=False)


def test_a_fault_that_both_versions_share_is_found_by_differences(host_of, monkeypatch):
    monkeypatch.setitem(TensorFlowNetworks.patterns, "mask", "x + 0.01 * tf.stop_gradient(x)")
    network = Network((Transformed("function", (NetworkOp("mask", "[4, 3]", ROWS), CURVE)),))
    failure = try_network(network, host_of("tf")).failure
    assert (failure.cause, failure.basis) == ("network/mask/wrong", "Differences of its values.")
    assert reproduces(failure, host_of("tf"), fresh=False)


def test_a_loop_over_a_dataset_loses_the_gradient(host_of):
    failure = try_network(Network((Transformed("dataset", ()),)), host_of("tf")).failure
    assert (failure.cause, failure.observed) == ("network/dataset/none", "None")


def test_a_remat_scope_forgets_that_it_is_training(host_of):
    network = Network((Transformed("remat_scope", (DENSE, NORM)),))
    failure = try_network(network, host_of("keras,backend=tensorflow")).failure
    assert failure.kind == "wrong"
    assert try_network(network, host_of("keras,backend=jax")).status == "pass"


def test_a_network_with_no_gradient_is_not_passed(host_of):
    network = Network((NetworkOp("nn.softmax", "[4, 1]", (4, 1)),))
    assert try_network(network, host_of("tf")).status == "inconclusive"


def test_a_gradient_that_half_precision_cannot_hold_is_no_fault(host_of):
    norm = NetworkOp("keras.layers.RMSNormalization", "[1, 7, 1], [7]", (1, 7, 1))
    network = Network((Transformed("ops_map", (norm,)),), "float16", seed=72)
    assert try_network(network, host_of("keras,backend=tensorflow")).status == "inconclusive"


def test_a_weight_that_float32_loses_beside_a_huge_value_is_no_fault(host_of):
    square = NetworkOp("weigh", "[4, 3], [4, 3]", ROWS, shares=1)
    less_a_weight = NetworkOp("subtract", "[4, 3], [1]", ROWS)
    less_itself = NetworkOp("subtract", "[4, 3], [4, 3]", ROWS, shares=2)
    network = Network((square, square, square, less_a_weight, less_itself, WEIGH), spread=6.0)
    verdict = try_network(network, host_of("tf"))
    assert (verdict.status, verdict.reason) == ("inconclusive", "rounding")


def test_a_tanh_that_rounds_to_one_is_not_blamed_however_large_the_loss(host_of):
    small, large = (NetworkOp("reduce_sum", shape, ()) for shape in ("[4, 3]", "[8, 128, 16]"))
    network = Network((small, NetworkOp("tanh", "[]", ()), large), spread=6.0, seed=4)
    verdict = try_network(network, host_of("tf"))
    assert (verdict.status, verdict.reason) == ("inconclusive", "range")


def test_the_search_reports_a_cause_once(host_of, monkeypatch):
    planted = {"cond": scaling(1.1), "function": TensorFlowNetworks.transformations["function"]}
    monkeypatch.setattr(TensorFlowNetworks, "transformations", planted)
    budget = SearchBudget(seconds=600, grace=600, programs=6)
    explore_networks(host_of("tf"), 1, Scope(frozenset({"tanh"}), frozenset({"float32"})), budget)
    assert [x.cause for _, x in budget.found].count("network/cond/wrong") == 1


@pytest.mark.parametrize("subject", SUBJECTS[:3])
def test_drawn_networks_are_stored_whole(subject):
    strategy, rng = networks(words_of(subject), Scope()), random.Random(0)
    for network in (example(strategy, rng) for _ in range(20)):
        assert network.transformations
        assert msgspec.json.decode(msgspec.json.encode(network), type=Network) == network


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ({"op": "nothing", "call": "[2]", "result": [2]}, "no op is named"),
        ({"op": "curve", "call": "[2], a=exit()", "result": [2]}, "is not a call"),
        ({"op": "curve", "call": "[99999999]", "result": [2]}, "entries"),
        ({"op": "curve", "call": "[2]", "result": [2], "shares": -1}, "negative"),
    ],
)
def test_a_stored_network_holds_no_code_and_no_vast_array(node, words):
    with pytest.raises(msgspec.ValidationError, match=words):
        msgspec.convert({"type": "network", "body": [{"type": "op", **node}]}, Network)


def test_a_layer_with_state_is_in_many_networks():
    words = parse_subject("keras,backend=tensorflow").framework.part(NetworkWords)
    strategy = networks(words, Scope())
    rng = random.Random(0)
    assert sum(NORM.op in example(strategy, rng).ops for _ in range(60)) >= 20
