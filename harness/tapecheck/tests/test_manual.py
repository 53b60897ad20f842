"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tapecheck.run.expectations import read_expectations
from tapecheck.run.suite import shipped_checks

ROOT = Path(__file__).resolve().parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

pytestmark = pytest.mark.skipif(not (ROOT / "docs").is_dir(), reason="needs a checkout")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(*languages):
    pages = [p for p in PAGES if p.exists() and any(blocks(p, name) for name in languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("python", "console")
def test_the_examples_run(page, tmp_path):
    """A page's Python is one file, which its commands may name. Each `$` line must exit with 0."""
    shutil.copytree(ROOT / "docs" / "examples", tmp_path, dirs_exist_ok=True)
    commands = re.findall(r"^\$ (.*)", "".join(blocks(page, "console")), re.MULTILINE)
    if source := "\n".join(blocks(page, "python")):
        name = match[1] if (match := re.match(r"# (\w+\.py)\n", source)) else "example.py"
        (tmp_path / name).write_text(source)
        commands.insert(0, f"python {name}")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command in commands:
        done = subprocess.run(
            command,
            shell=True,
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


@pages_with("toml")
def test_the_expectations_shown_are_valid(page, tmp_path):
    for block in blocks(page, "toml"):
        (tmp_path / "shown.toml").write_text(block)
        shown = read_expectations(tmp_path / "shown.toml")
        assert shown.divergences
        shown.require_cases([check.id for check in shipped_checks()])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page_and_ci_runs_its_test_command():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert (ROOT / ".ci" / "run").read_text().splitlines()[-1] in readme.splitlines()
