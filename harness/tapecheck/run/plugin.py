"""The pytest plugin. It imports nothing more until `--tapecheck` is given."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tapecheck", "gradient conformance checks")

    def repeatable(name: str, metavar: str, text: str) -> None:
        option = f"--tapecheck-{name}"
        group.addoption(option, action="append", default=[], metavar=metavar, help=text)

    group.addoption("--tapecheck", action="store_true", help="Also run tapecheck's checks.")
    repeatable("subject", "SUBJECT", "What to test. By default, the installed frameworks.")
    repeatable("cases", "PATH", "Your own cases and corpora, to run beside the shipped ones.")
    repeatable("family", "A,B", "Only these families.")
    repeatable("rule", "A,B", "Only these rules.")
    repeatable("standing", "A,B", "Only cases of these standings.")
    repeatable("ops", "A,B", "Only checks that use one of these ops.")
    repeatable("dtypes", "A,B", "Only checks that use one of these dtypes.")
    repeatable("fail-on", "A,B", "A severity; or also accuracy, convention or accidental.")
    group.addoption("--tapecheck-expect", metavar="FILE", help="Your expectations.")
    group.addoption("--tapecheck-no-known", action="store_true", help="Ignore the shipped ones.")
    group.addoption("--tapecheck-out", metavar="DIR", help="Where to write results and a report.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("tapecheck"):
        from tapecheck.run.session import configure

        configure(config)
