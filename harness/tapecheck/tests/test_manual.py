"""The manual's examples run, and its links lead somewhere.

A block's language says how it is tested:

- `python`: a page's blocks are one file, which runs first, and which its commands may name;
- `console`: each `$` line runs, and must exit with 0 unless it ends in `# exits 1`;
- `toml`: expectations, which are loaded;
- `yaml`: a GitHub workflow, whose `run` steps run;
- `text`: shown output or a diagram, with no command in it;
- `sh`: the README's two commands, which install the project and run these tests.
"""

import json
import re
import shlex
import socket
from contextlib import closing

import pytest
import typer
import yaml
from markdown_it import MarkdownIt

from tapecheck.cli import app
from tapecheck.run.expectations import read_expectations
from tapecheck.run.suite import shipped_checks
from tapecheck.tests.terminal_session import ROOT, Session

README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))] if (ROOT / "docs").is_dir() else []

pytestmark = pytest.mark.skipif(not PAGES, reason="needs a checkout")

SLOW = ("adding-an-op", "audit", "fuzzing", "gating", "keras", "subjects", "your-own-tape")

# What takes minutes or hours as written runs with less to do.
SMALLER = {
    r"--time \w+": "--examples 2 --ops log1p --seed 1 -n 1",
    r"check -s tf(==\S+| --ops xdivy)": r"\g<0> --ops xdivy --family found -n 1",
    r"check -s tiny_tape:tf --expect": "check -s tiny_tape:tf --family watch -n 1 --expect",
    r"--examples \d\d+": "--examples 10 -n 1",
    # Here every release is the installed one, so the finding must be one that is not yet fixed.
    r"(bisect .*) kink/cumprod_with_one_zero": r"\1 math.xdivy/wrong/gradient/d_x/zero",
    r"--shard \$.*": "--shard 1/1 --out shards/1 -s reference --family watch -n 1",
    r"--family kink": "--rule KINK-01 -n 1",
    # The package is really built and installed, but what it needs is here already.
    r"^pip install": "uv pip install --no-deps --no-build-isolation --python python --target site",
}


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(page, language):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info == language]


def console_lines(page):
    return re.findall(r"^\$ (.*)", "".join(blocks(page, "console")).replace("\\\n", ""), re.M)


def workflow_lines(page):
    jobs = [job for block in blocks(page, "yaml") for job in yaml.safe_load(block)["jobs"].values()]
    return [step["run"] for job in jobs for step in job["steps"] if "run" in step]


def split_comment(line):
    command, _, comment = line.partition(" # ")
    return command.strip(), comment.strip()


def smaller(command):
    for pattern, replacement in SMALLER.items():
        command = re.sub(pattern, replacement, command)
    return command


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def pages_with(*languages):
    pages = [page for page in PAGES if not languages or any(blocks(page, x) for x in languages)]
    slow = SLOW if "console" in languages else ()
    marked = [
        pytest.param(x, id=x.name, marks=[pytest.mark.slow] * (x.stem in slow)) for x in pages
    ]
    return pytest.mark.parametrize("page", marked)


@pytest.fixture
def session(tmp_path):
    with closing(Session(tmp_path)) as opened:
        yield opened


@pages_with()
def test_no_block_goes_untested(page):
    tested = {"python", "console", "toml", "yaml", "text", *(["sh"] if page == README else [])}
    assert {t.info for t in tokens(page) if t.type in ("fence", "code_block")} <= tested
    assert all(block.startswith("$ ") for block in blocks(page, "console"))
    command = r"^\s*(?:\$|tapecheck|python3?|pytest|pip|uv|tox|dask) .*"
    assert re.findall(command, "".join(blocks(page, "text")), re.M) == []


@pages_with("python", "console")
def test_the_examples_run(page, session):
    if source := "\n".join(blocks(page, "python")):
        name = match[1] if (match := re.match(r"# (\w+\.py)\n", source)) else "example.py"
        (session.folder / name).write_text(source)
        session.run(f"python {name}")
    port = str(free_port())  # Dask's usual one may be someone else's.
    for written, comment in map(split_comment, console_lines(page)):
        command = smaller(written).replace("8786", port)
        if command.endswith("&"):
            session.serve(command.removesuffix("&"))
        elif "--time" in written:  # What so short a run finds says nothing of the long one.
            session.run(command, statuses=(0, 1))
        else:
            session.run(command, statuses=(int(comment == "exits 1"),))
    assert session.addresses_listened_on() <= {"127.0.0.1"}


@pages_with("yaml")
def test_the_workflow_runs_on_the_package_that_it_installs(page, session):
    folder = session.folder
    (folder / "requirements.txt").touch()
    usage = {"framework": "jax", "modes": [], "transformations": [], "ops": []}
    (folder / "audit.json").write_text(json.dumps({"tapecheck": "", "format": 1, "usage": usage}))
    (folder / "vendor").mkdir()
    (folder / "vendor" / "tapecheck").symlink_to(ROOT)
    session.environment |= {"PYTHONPATH": str(folder / "site"), "GITHUB_STEP_SUMMARY": "summary"}
    for line in workflow_lines(page):
        session.run(smaller(line))
    session.run("python -c 'import tapecheck; print(tapecheck.__file__)' | grep /site/tapecheck/")
    assert "reference" in (folder / "summary").read_text()


def test_each_smaller_form_is_still_needed():
    lines = [line for page in PAGES for line in console_lines(page) + workflow_lines(page)]
    commands = [command for command, _ in map(split_comment, lines)]
    assert [form for form in SMALLER if not any(re.search(form, c) for c in commands)] == []


@pages_with("toml")
def test_the_expectations_shown_are_valid(page, tmp_path):
    for block in blocks(page, "toml"):
        (tmp_path / "shown.toml").write_text(block)
        shown = read_expectations(tmp_path / "shown.toml")
        assert shown.divergences
        shown.require_cases([check.id for check in shipped_checks()])


@pages_with()
def test_the_commands_in_prose_have_the_options_named(page):
    commands = typer.main.get_command(app).commands
    spans = [c.content for t in tokens(page) for c in t.children or () if c.type == "code_inline"]
    for span in spans:
        if not re.match(r"tapecheck \w|python \S+\.py", span):
            continue
        program, name, *words = shlex.split(span)
        if program == "tapecheck":
            offered = {option for parameter in commands[name].params for option in parameter.opts}
        else:
            offered = set(re.findall(r"(?<![\w-])--?\w[\w-]*", (ROOT / name).read_text()))
        assert {word for word in words if word.startswith("-")} <= offered, span


@pages_with()
def test_the_links_lead_somewhere(page):
    for child in (child for token in tokens(page) for child in token.children or ()):
        target = child.attrs.get("href") or child.attrs.get("src")
        if not target or target.startswith("https:"):
            continue
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        if anchor and linked.suffix == ".md":
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], target


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in README.read_text()] == []


def test_ci_runs_the_readmes_test_command():
    _, test_command = blocks(README, "sh")
    assert (ROOT / ".ci" / "run").read_text().endswith(f"\n{test_command}")
