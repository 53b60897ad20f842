"""The command that ships, run for real on a copy of the checkout, and the table that it keeps."""

import configparser
import os
import re
import shutil
import subprocess
import sys
import time
from importlib.metadata import version

import changed
import msgspec
import publish
import pytest
import releases
import tomlkit
from msgspec.structs import replace
from ship import ROOT, other_patches

from tapecheck.core.defects import checked_releases, measurements, release_table
from tapecheck.core.errors import UsageError
from tapecheck.core.files import write_atomically
from tapecheck.core.results import Work
from tapecheck.frameworks import frameworks, parse_subject
from tapecheck.run.expectations import read_expectations, shipped_expectations
from tapecheck.run.output import read_results, write_results

OP, DEFECT = "jax.scipy.special.poch", "jax-poch-zero"
CAUSE = f"{OP}/nonfinite/gradient/d_a/zero"
RELEASE = version("jax")
SUBJECT = f"jax=={RELEASE},mode=jit"
DATA = "spec_cases/tapecheck_cases"


def only(results, subject, is_kept=lambda case: True):
    return replace(
        results,
        subjects=[one for one in results.subjects if one.name == subject],
        checks=[x for x in results.checks if x.subject == subject and is_kept(x.case)],
        findings=[x for x in results.findings if x.subject == subject and is_kept(x.case)],
        ops=[one for one in results.ops if one.subject == subject],
    )


def without(path, separator, word):
    parts = path.read_text().split(separator)
    path.write_text(separator.join(part for part in parts if word not in part))


@pytest.fixture
def copy(tmp_path):
    """A checkout that ships one subject, as it was before the op and its defect were shipped."""
    if RELEASE not in checked_releases("jax", "jit"):
        pytest.skip("the installed JAX is not shipped")
    unneeded = shutil.ignore_patterns("tests", "__pycache__")
    for folder in ("harness", "reference_impl", "spec_cases", "maintenance", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=unneeded)
    data = tmp_path / DATA
    table = {"tf": {}, "jax": {RELEASE: ["jit"]}, "keras": {}, "torch": {}}
    (data / "releases.toml").write_text(tomlkit.dumps({"format": 1, "releases": table}))
    for name in ("corpus/probes.jsonl", "corpus/found.jsonl", "reach.jsonl"):
        without(data / name, "\n", OP)
    without(data / "known.toml", "[[divergence]]", DEFECT)

    whole = only(publish.published("jax"), SUBJECT)
    earlier = msgspec.json.encode(only(whole, SUBJECT, lambda case: OP not in case))
    write_atomically(tmp_path / "reports/results/jax.json.gz", earlier.decode())
    write_results(only(whole, SUBJECT, lambda case: OP in case), tmp_path / "fuzzed")

    # The release's environment is this one, so nothing is downloaded.
    python = tmp_path / f"cache/jax-{RELEASE}/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    (python.parents[1] / ".ready").touch()
    return tmp_path


def start(copy):
    path = os.pathsep.join(str(copy / x) for x in ("harness", "reference_impl", "spec_cases"))
    python = "{}.{}".format(*sys.version_info)
    return subprocess.Popen(
        [sys.executable, "maintenance/ship.py", "fuzzed", "-n", "1", "--python", python],
        cwd=copy,
        env=os.environ | {"PYTHONPATH": path, "TAPECHECK_CACHE": str(copy / "cache")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def ship(copy, status):
    """What it says, and how many checks it ran and skipped under each setting."""
    with start(copy) as process:
        text = process.stdout.read()
    assert process.returncode == status, text
    counts = re.findall(r", (\S+): (\d+) run, (\d+) done earlier", text)
    return text, {setting: (int(ran), int(earlier)) for setting, ran, earlier in counts}


@pytest.mark.skipif(sys.platform == "win32", reason="the environment is a shell script")
@pytest.mark.slow
def test_an_op_and_its_defect_are_shipped_though_the_command_is_killed(copy):
    data, whole = copy / DATA, only(publish.published("jax"), SUBJECT)
    count = sum(OP in check.case for check in whole.checks)
    with start(copy) as process:
        while not any(x.stat().st_size for x in copy.glob("tapecheck-out/ship/* own.jsonl")):
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.01)
        process.kill()

    catalogue, before = (data / "defects.toml").read_text(), (data / "known.toml").read_text()
    without(data / "defects.toml", "[[defect]]", DEFECT)
    text, counts = ship(copy, 1)
    assert f"jax {CAUSE}" in text
    assert counts["own"][1] > 0
    assert {name: sum(pair) for name, pair in counts.items()} == {"own": count, "avx2": count}
    assert (data / "known.toml").read_text() == before

    unranked = re.sub(rf'(?s)({DEFECT}".*?)severity = "\w+"\n', r"\1", catalogue)
    assert unranked != catalogue
    (data / "defects.toml").write_text(unranked)
    assert ship(copy, 0)[1] == {"own": (0, count), "avx2": (0, count)}
    assert tomlkit.parse((data / "defects.toml").read_text()) == tomlkit.parse(catalogue)
    assert f'"id":"found/{CAUSE}"' in (data / "corpus/found.jsonl").read_text()
    assert f'"cause":"{CAUSE}","releases":{{"jit":' in (data / "reach.jsonl").read_text()
    entries = read_expectations(data / "known.toml").about(parse_subject(SUBJECT), RELEASE)
    assert DEFECT in {placed.entry.defect for placed in entries.divergences}
    merged = read_results(copy / "reports/results/jax.json.gz")
    assert [(x.case, x.status) for x in merged.checks] == [(x.case, x.status) for x in whole.checks]
    assert [x.id for x in merged.findings] == [x.id for x in whole.findings]
    assert (merged.ops, merged.subjects[0].counts) == (whole.ops, whole.subjects[0].counts)
    assert (copy / "reports/index.html").exists()
    assert f"| JAX | {RELEASE} | jit |\n\n" in (copy / "docs/gating.md").read_text()
    assert not (copy / "tapecheck-out/ship").exists()


def test_only_what_changed_or_was_never_run_is_due():
    subject, published = parse_subject("jax==0.12.2"), publish.published("jax")
    assert changed.due(subject, (), published) == []
    due = changed.due(subject, {"probes/sin/plain"}, published)
    assert [check.id for check in due] == ["probes/sin/plain"]
    due = changed.due(parse_subject("jax==0.99.0"), (), published)
    assert len(due) == len(only(published, subject.name).checks)


def test_another_spelling_changes_the_checks_of_its_op_alone(monkeypatch):
    before = changed.digests_now("keras")
    printed = changed.script_for

    def respelled(probe, way, subject):
        is_changed = probe.op == "keras.losses.huber" and subject.mode == "jax"
        return None if is_changed else printed(probe, way, subject)

    monkeypatch.setattr(changed, "script_for", respelled)
    differing = dict(changed.digests_now("keras").items() - before.items())
    assert {name.split("/")[1] for name in differing} == {"keras.losses.huber"}


@pytest.mark.parametrize("library", ["jax", "keras"])
def test_a_merge_counts_as_a_run_does(library):
    published = publish.published(library)
    merged = publish.merged(replace(published, ops=[], work=Work(ops=published.work.ops)), [])
    for field in ("subjects", "ops", "work"):
        assert getattr(merged, field) == getattr(published, field)


def test_a_new_patch_is_pinned_together_with_the_others_of_its_series():
    run = only(publish.published("tf"), "tf==2.22.1", lambda case: case == "probes/sin/plain")
    [others] = other_patches([run])
    assert [(x.subject, x.case) for x in others.checks] == [("tf==2.22.0", "probes/sin/plain")]


def test_a_release_is_added_in_its_place_and_in_every_mode(tmp_path, monkeypatch):
    table = shutil.copy(releases.RELEASES, tmp_path / "releases.toml")
    monkeypatch.setattr(releases, "RELEASES", table)
    releases.add(releases.subjects_named("jax==0.11.10"))
    added = tomlkit.parse(table.read_text())["releases"]["jax"]
    assert added["0.11.10"] == ["eager", "jit"]
    assert list(added).index("0.11.10") == list(added).index("0.11.2") + 1


@pytest.mark.parametrize("name", ["jax==0.12", "tf==nightly", "jax==0.12.2,device=gpu"])
def test_only_an_exact_release_on_the_cpu_is_shipped(name):
    with pytest.raises(UsageError, match="named as in"):
        releases.subjects_named(name)


def test_the_shipped_data_and_the_published_results_cover_the_table_of_releases():
    subjects = releases.shipped_subjects()
    table = {(one.library, one.mode, one.release) for one in subjects}
    assert table == {
        (one.library, one.mode, one.version)
        for library in release_table()
        for one in publish.published(library).subjects
    }
    assert table == {
        (one.framework, mode, number)
        for one in measurements().values()
        for mode, numbers in one.releases.items()
        for number in numbers
    }
    assert all(shipped_expectations().about(one, one.release).unsupported for one in subjects)


def test_bisect_the_manual_and_tox_follow_the_table_of_releases(monkeypatch):
    for library, table in release_table().items():
        assert list(frameworks()[library].profile.releases) == list(table)
    page = releases.MANUAL.read_text(encoding="utf-8")
    assert releases.with_table(page) == page

    tox = configparser.ConfigParser(interpolation=None)
    tox.read(ROOT / "tox.ini")
    assert tox["testenv:releases"]["commands"] == "python maintenance/releases.py {posargs}"
    gated = []

    def run(command):
        gated.append(command[command.index("-s") + 1])
        return subprocess.CompletedProcess(command, int(len(gated) == 2))

    monkeypatch.setattr(releases.subprocess, "run", run)
    assert releases.main([]) == 1
    assert gated == [subject.name for subject in releases.shipped_subjects()]
