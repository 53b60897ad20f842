"""Each framework has one home, and each class one name."""

import ast
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import reftape
import tapecheck
import tapecheck_cases
from tapecheck.frameworks import frameworks
from tapecheck.tests.terminal_session import ROOT

HARNESS = Path(tapecheck.__file__).parent
PROFILES = [framework.profile for framework in frameworks().values()]
NAMES = {word for one in PROFILES for word in (one.name, one.package, *one.modes)} - {"eager", None}


def modules(*packages):
    for package in packages:
        for path in sorted(Path(package.__file__).parent.rglob("*.py")):
            if "tests" not in path.parts[-3:]:
                yield path, ast.parse(path.read_text())


def names_compared(tree):
    """With `==`, `in` or `match`, as a key, or as the start of a text."""
    places = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare | ast.MatchValue):
            places.append(node)
        elif isinstance(node, ast.Subscript):
            places.append(node.slice)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("swith", ".get")):
            places += node.args
    leaves = (leaf for place in places for leaf in ast.walk(place))
    return {leaf.value for leaf in leaves if isinstance(leaf, ast.Constant)} & NAMES


@pytest.mark.parametrize(
    "text", ['a == "jax"', 'a in ("tf", b)', 'a["xla"]', 'match a:\n case "tensorflow": pass']
)
def test_a_comparison_with_a_name_is_seen(text):
    assert names_compared(ast.parse(text))


def test_only_a_frameworks_own_folder_asks_which_it_is():
    asking = {
        str(path.relative_to(HARNESS)): names
        for path, tree in modules(tapecheck)
        if path.relative_to(HARNESS).parts[0] != "frameworks" and (names := names_compared(tree))
    }
    assert asking == {}


def test_no_two_classes_have_one_name():
    homes = defaultdict(list)
    for path, tree in modules(tapecheck, reftape, tapecheck_cases):
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(path.name)
    twins = {name for name, paths in homes.items() if len(paths) > 1}
    assert twins == {"GradientTape"}  # Both stand in for TensorFlow's, under its name.


def test_no_modules_or_packages_import_one_another():
    grimp = pytest.importorskip("grimp")
    graph = grimp.build_graph("tapecheck", cache_dir=None)
    for name in [name for name in graph.modules if "tests" in name.split(".")]:
        graph.remove_module(name)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    for depth in range(2, 7):
        edges = defaultdict(set)
        for name, imported in imports.items():
            ours, *theirs = (".".join(x.split(".")[:depth]) for x in (name, *imported))
            edges[ours] |= {x for x in theirs if not f"{ours}.".startswith(f"{x}.")}
        TopologicalSorter(edges).prepare()


TOY_CHECKS = """
import numpy as np, pytest, tapecheck

x = np.array([0.5, -2.0])
assert tapecheck.check_gradient(lambda x: np.sin(x) * np.exp(x), x).status == "pass"
with pytest.raises(tapecheck.WrongGradient):
    tapecheck.check_gradient(lambda x: x + np.abs(x), x)
report = tapecheck.audit(lambda p: np.sum(np.sin(p["a"]) + np.abs(p["b"])), {"a": x, "b": x})
assert [weight.status for weight in report.weights] == ["right", "wrong"], report
assert tapecheck.audit(lambda x: np.sum(np.exp(x)), x).ok
"""


@pytest.mark.skipif(not (ROOT / "docs").is_dir(), reason="needs a checkout")
@pytest.mark.slow
def test_one_new_folder_adds_a_framework(tmp_path):
    copy = shutil.copytree(HARNESS, tmp_path / "site" / "tapecheck")
    shutil.copytree(ROOT / "docs" / "examples" / "toy", copy / "frameworks" / "toy")
    path = os.pathsep.join(filter(None, [str(copy.parent), os.environ.get("PYTHONPATH")]))

    def run(*arguments):
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}, "text": True}
        return subprocess.run([sys.executable, *arguments], capture_output=True, **options)

    for command in (["check"], ["fuzz", "--examples", "200", "--seed", "1"]):
        scope = ("-s", "toy", "--ops", "sin,exp,abs,tanh", "-n", "1", "--out", command[0])
        done = run("-m", "tapecheck", *command, *scope)
        assert done.returncode == 1, done.stdout + done.stderr
        assert "never judged on toy: tanh" in done.stdout
        results = json.loads((tmp_path / command[0] / "results.json").read_text())
        assert {op for _, op, _, _, counts in results["ops"] if "pass" in counts} >= {"sin", "exp"}
        worst = results["findings"][0]
        assert (worst["op"], worst["severity"]) == ("abs", "high")
        assert "AssertionError" in run(f"{command[0]}/{worst['script']}").stderr

    done = run("-c", TOY_CHECKS)
    assert done.returncode == 0, done.stdout + done.stderr
