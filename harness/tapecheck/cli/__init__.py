"""The command line. Each command imports what it needs as it runs, so that help is quick."""

import io
import sys

import typer

from tapecheck.cli import afterwards, audit, listing, runs
from tapecheck.cli.options import ShowVersion
from tapecheck.core.errors import UsageError
from tapecheck.core.memory import collect_seldom

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    audit.audit,
    runs.check,
    runs.fuzz,
    afterwards.report,
    afterwards.diff,
    afterwards.bisect,
    afterwards.keep,
):
    app.command()(command)
app.command("list")(listing.list_names)


@app.callback()
def _tapecheck(version: ShowVersion = False) -> None:
    """Are the gradients that you train with right?

    audit judges your own model. check and fuzz judge TensorFlow, JAX, Keras or your own library.

    Exit status: 0 as expected, 1 an unexpected result, 2 bad usage or a run that could not be made.
    """


def main() -> None:
    collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="tapecheck")
    except UsageError as error:
        print(f"tapecheck: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:  # A fault of ours must not exit 1, as a finding does.
        sys.excepthook(*sys.exc_info())
        sys.exit(2)
