"""Each framework reads its own exceptions."""

from dataclasses import replace

import pytest

from tapecheck.frameworks import parse_subject
from tapecheck.script import Script
from tapecheck.subject.supervisor import Host

ON_XLA = ["jax", "tf", "keras,backend=jax", "keras,backend=tensorflow", "mine:lib,mode=vjp"]
PLAIN = replace(parse_subject("tf").framework, parts=()).errors


def errors_of(name):
    return parse_subject(name).framework.errors


@pytest.mark.parametrize("errors", [PLAIN, *map(errors_of, ON_XLA)])
@pytest.mark.parametrize(
    ("types", "message", "kind"),
    [
        ("NotImplementedError RuntimeError", "", "refusal"),
        ("ValueError", "Gradient with respect to a not supported.", "refusal"),
        ("TypeError", "'IndexedSlices' object does not support item assignment", "rejection"),
        ("AttributeError", "module 'mine' has no attribute 'int64'", "rejection"),
        ("RuntimeError", "\"sin\" not implemented for 'Half'", "rejection"),
        ("MemoryError", "", "device"),
        ("AssertionError", "", "fault"),
        ("RuntimeError", "it broke", "fault"),
        ("AttributeError", "'NoneType' object has no attribute 'shape'", "fault"),
        ("LookupError", "gradient registry has no entry for: LRNGrad", "fault"),
    ],
)
def test_pythons_own_errors_are_read_alike_by_all(errors, types, message, kind):
    assert errors.kind((*types.split(), "Exception"), message) == kind


@pytest.mark.parametrize("name", ON_XLA)
@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("FAILED_PRECONDITION: DNN library initialization failed. Look at the errors", "device"),
        ("UNKNOWN: Failed to determine best cudnn convolution algorithm for:", "device"),
        ("operation gpusolverDnCreate(&handle) failed: cuSolver internal error", "device"),
        ("RESOURCE_EXHAUSTED: Out of memory", "device"),
        ("UNIMPLEMENTED: CUDNN_STATUS_NOT_SUPPORTED", "device"),
        ("UNIMPLEMENTED: no such kernel", "refusal"),
    ],
)
def test_xla_is_read_by_its_words_and_only_where_it_runs(name, message, kind):
    types = ("JaxRuntimeError", "RuntimeError")
    assert errors_of(name).kind(types, message) == kind
    assert PLAIN.kind(types, message) == "fault"


@pytest.mark.parametrize(
    ("error", "message", "kind"),
    [
        ("UnimplementedError", "", "refusal"),
        ("InvalidArgumentError", "CPU kernels do not yet support dilation.", "refusal"),
        ("InvalidArgumentError", "The backward kernel only supports NHWC.", "refusal"),
        ("InvalidArgumentError", "Incompatible shapes: [2] vs. [3]", "rejection"),
        ("NotFoundError", "Could not find device for node", "rejection"),
        ("NotFoundError", "No algorithm worked!  Error messages:", "device"),
        ("FailedPreconditionError", "DNN library initialization failed.", "device"),
        ("FailedPreconditionError", "Could not find variable v", "fault"),
        ("UnimplementedError", "CUDNN_STATUS_NOT_SUPPORTED", "device"),
        ("InternalError", "UNIMPLEMENTED: in a broken runtime", "device"),
    ],
)
def test_tensorflow_has_a_class_for_each_status(error, message, kind):
    for name in ("tf", "reference", "mine:tf", "keras,backend=tensorflow"):
        assert errors_of(name).kind((error, "OpError"), message) == kind


def test_one_frameworks_classes_mean_nothing_to_another():
    for errors in (PLAIN, errors_of("jax"), errors_of("keras,backend=jax")):
        assert errors.kind(("InternalError",), "") == "fault"


@pytest.mark.parametrize(
    "message",
    [
        "Bad shape.\nSee the manual.",
        "{{function_node __wrapped__Sum}}Bad shape.",
        "in user code:\n\n    ValueError: Bad shape.\n",
        'Graph execution error:\n\nDetected at node a\n  File "b.py"\n\nBad shape.\n\t [[a]]',
    ],
)
def test_the_headline_of_an_exception_skips_where_it_was_raised(message):
    assert errors_of("tf").headline(message) == "Bad shape."


def test_a_library_that_would_not_start_is_tried_again_in_a_fresh_process(tmp_path):
    source = f"""def program(tf):
    import pathlib
    if not (mark := pathlib.Path({str(tmp_path / "tried")!r})).exists():
        mark.touch()
        raise RuntimeError("FAILED_PRECONDITION: DNN library initialization failed.")
    return 1
"""
    with Host(parse_subject("reference")) as host:
        assert host.run(Script(source))[0].value == 1
        assert list(host.passing_errors) == ["process/raises-RuntimeError"]
