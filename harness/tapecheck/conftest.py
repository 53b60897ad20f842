"""Fixtures for tapecheck's own tests."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache

import pytest

from tapecheck.core.memory import collect_seldom
from tapecheck.frameworks import parse_subject
from tapecheck.subject.supervisor import Host


def pytest_configure() -> None:
    collect_seldom()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.


@pytest.fixture(scope="session")
def host_of() -> Iterator[Callable[[str], Host]]:
    """`host_of("tf,mode=xla")` is that subject's host, started once for all tests."""
    with ExitStack() as hosts:
        yield cache(lambda name: hosts.enter_context(Host(parse_subject(name))))
