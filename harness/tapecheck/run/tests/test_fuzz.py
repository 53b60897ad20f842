"""`tapecheck fuzz` on subjects that misbehave, and on machines that do."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial

import psutil
import pytest

UNRULY = "tapecheck.tests.unruly:"
DOUBLES = ("-s", UNRULY + "doubles", "--ops", "cos,multiply", "--seed", "1")


def serious(results):
    return [finding for finding in results["findings"] if finding["status"] == "fail"]


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return answer


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def launch(tmp_path):
    """Start a Python module in the background, and end it with the test."""
    with ExitStack() as stack:

        def start(*arguments, **options):
            options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "text": True} | options
            process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def next_script_shown(run):
    return next(line.strip() for line in run.stdout if line.rstrip().endswith(".py"))


@pytest.mark.slow
def test_a_sound_subject_passes_and_a_seed_repeats_its_run(tapecheck, tmp_path):
    arguments = ("fuzz", "-s", "reference", "--examples", 60, "--seed", 5, "-n", 1)
    done = tapecheck(*arguments)
    assert done.status == 0, done.text
    assert done.results["work"]["programs"] >= 60
    assert any(done.results["subjects"][0]["features"].values())
    tapecheck(*arguments, "--out", "again")
    again = json.loads((tmp_path / "again/results.json").read_text())
    assert again["subjects"] == done.results["subjects"]


@pytest.mark.parametrize(
    ("attribute", "kind", "limit"),
    [
        ("aborts", "crash", ()),
        pytest.param("hangs", "timeout", ("--timeout", "0.2s"), marks=pytest.mark.slow),
        pytest.param("eats", "crash", ("--memory", "150"), marks=pytest.mark.slow),
    ],
)
def test_a_mishap_is_a_finding_and_the_run_goes_on(tapecheck, attribute, kind, limit):
    scope = ("--ops", "cos,sin,exp,add,multiply,tanh,square", "--only", "tapes", "--seed", 1)
    done = tapecheck("fuzz", "-s", UNRULY + attribute, *scope, "--examples", 10, "-n", 1, *limit)
    assert done.status == 1, done.text
    assert {finding["kind"] for finding in serious(done.results)} == {kind}
    assert "cos(" in serious(done.results)[0]["source"]
    assert done.results["subjects"][0]["counts"]["pass"]


@pytest.mark.slow
def test_a_finding_becomes_a_regression_check_and_then_an_expectation(tapecheck):
    scope = ("--ops", "cos", "--only", "probes", "--examples", 1, "--seed", 1)
    arguments = ("fuzz", *DOUBLES[:2], *scope)
    finding = serious(tapecheck(*arguments).results)[0]
    assert tapecheck("keep", f"tapecheck-out/{finding['script']}").status == 0
    check = ("check", "regressions.jsonl", "-n", 1, "--out", "checked")
    assert tapecheck(*check, "-s", "reference").status == 0
    assert tapecheck(*check, *DOUBLES[:2]).status == 1
    assert tapecheck(*check, *DOUBLES[:2], "--expect", "mine.toml", "--update").status == 0
    shipped = ("check", "--rule", "WATCH-01", "-n", 1, *DOUBLES[:2], "--expect", "mine.toml")
    replacing = tapecheck(*shipped)
    assert replacing.status == 0, replacing.text
    assert "These results replace fuzzing's" in replacing.text
    assert tapecheck("keep", finding["cause"], "--to", "from the journal.jsonl").status == 0
    again = tapecheck(*arguments, "--expect", "mine.toml").results["findings"]
    assert [f["known"] for f in again if f["id"] == finding["id"]] == [True]


@pytest.mark.parametrize(
    "how",
    [
        signal.SIGKILL,
        *(pytest.param(x, marks=pytest.mark.slow) for x in (signal.SIGINT, signal.SIGTERM)),
    ],
)
def test_a_run_that_is_ended_loses_nothing_leaves_nothing_and_resumes(launch, tapecheck, how):
    run = launch("tapecheck", "fuzz", *DOUBLES, "--time", "10m", "-n", 2, start_new_session=True)
    script = next_script_shown(run)
    family = psutil.Process(run.pid).children(recursive=True)
    (os.killpg if how == signal.SIGINT else os.kill)(run.pid, how)
    assert run.wait() == (-how if how == signal.SIGKILL else 1)
    assert len(family) > 2
    assert ("stopped early" in run.stdout.read()) == (how != signal.SIGKILL)
    eventually(lambda: not any(map(is_running, family)))

    resumed = tapecheck("fuzz", *DOUBLES[:2], "--ops", "sin", "--examples", 10, "-n", 1)
    assert "run 2" in resumed.text
    assert script in resumed.text
    assert resumed.status == 1
    compile((resumed.folder / script).read_text(), script, "exec")
    assert not list(resumed.folder.rglob("*.draft"))


WITHOUT_POSIX = """
import os, select, signal
del os.fork, os.killpg, os.pread, select.poll, signal.sigtimedwait
"""


@pytest.mark.slow
def test_a_system_without_fork_survives_a_crash_and_leaves_nothing(launch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_POSIX)
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    start = partial(launch, "tapecheck", env=os.environ | {"PYTHONPATH": paths})
    arguments = ("-s", UNRULY + "aborts", "--ops", "cos,sin", "--family", "probes", "-n", 1)
    assert start("check", *arguments).wait() == 1
    results = json.loads((tmp_path / "tapecheck-out/results.json").read_text())
    assert {finding["kind"] for finding in serious(results)} == {"crash"}
    assert results["subjects"][0]["counts"]["pass"]

    run = start("fuzz", *DOUBLES, "--time", "10m", "-n", 1, "--out", "fuzzed")
    next_script_shown(run)
    family = psutil.Process(run.pid).children(recursive=True)
    run.kill()
    assert len(family) > 1
    eventually(lambda: not any(map(is_running, family)))


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_leaves_whole_files(launch, tmp_path):
    def leave_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    arguments = ("fuzz", *DOUBLES, "--time", "10m", "-n", 1)
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    run = launch(
        "tapecheck",
        *arguments,
        preexec_fn=leave_little_room,
        stderr=subprocess.PIPE,
        env=environment,
    )
    shown, complaint = run.communicate()
    assert run.returncode == 2
    assert "cannot write" in complaint
    assert "NEW" not in shown
    assert not list(tmp_path.rglob("*.draft"))
    assert json.loads((tmp_path / "tapecheck-out/journal.json").read_text())["runs"] == 1


def workers_of(run):
    """Its children that have started a host, or None if one ended while they were listed."""
    with suppress(psutil.NoSuchProcess):
        return [child for child in psutil.Process(run.pid).children() if child.children()]


def test_a_lost_worker_costs_only_its_shard(launch):
    run = launch("tapecheck", "fuzz", *DOUBLES, "--time", "10m", "-n", 1)
    next_script_shown(run)
    [worker] = eventually(lambda: workers_of(run))
    worker.kill()
    assert any("lost with its worker" in line for line in run.stdout)
    eventually(lambda: set(workers_of(run) or ()) - {worker})


class Cluster:
    """A real Dask scheduler on this machine alone."""

    _LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

    def __init__(self, launch, folder):
        self._launch = partial(launch, "dask", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self._folder, file = folder, folder / "scheduler.json"
        self._launch("scheduler", *self._LOCAL, "--port", 0, "--scheduler-file", file)
        self.address = json.loads(eventually(lambda: file.exists() and file.read_text()))["address"]

    def add_worker(self, name, *options):
        """Each has a folder of its own, as if no disk were shared."""
        (home := self._folder / name).mkdir()
        options += ("--nthreads", 1, "--no-nanny", "--local-directory", home)
        worker = self._launch("worker", self.address, *self._LOCAL, *options, cwd=home)
        return psutil.Process(worker.pid)


def test_a_cluster_finishes_its_run_when_a_worker_is_killed(launch, tapecheck, tmp_path):
    cluster = Cluster(launch, tmp_path)
    address, plain = cluster.address, cluster.add_worker("a")
    refused = tapecheck("fuzz", "-s", "jax,device=gpu", "--scheduler", address, "--out", "gpu")
    assert refused.status == 2
    assert "--resources GPU=1" in refused.text

    # The shard of the worker that is killed must not take its need for a GPU to the other.
    workers = [cluster.add_worker("b", "--resources", "GPU=1"), plain]
    arguments = (*DOUBLES, "--only", "tapes", "--examples", 160, "--scheduler", address)
    run = launch("tapecheck", "fuzz", *arguments)
    eventually(lambda: all(worker.children() for worker in workers))
    orphans = workers[0].children(recursive=True)
    workers[0].kill()
    assert run.wait() == 1, run.stdout.read()
    results = json.loads((tmp_path / "tapecheck-out/results.json").read_text())
    assert results["work"]["programs"] >= 160
    assert serious(results)
    assert not list(tmp_path.glob("[ab]/tapecheck-out"))
    eventually(lambda: not any(map(is_running, orphans + workers[1].children(recursive=True))))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--time", "soon"], "give a time such as"),
        (["--only", "cases"], "use tapes, probes or networks"),
        (["-s", "nowhere:tf", "--time", "10m"], "nowhere:tf did not start"),
        (["-s", "reference", "--ops", "zeta", "--time", "10m"], "nothing was checked"),
    ],
)
def test_a_run_that_cannot_be_made_says_why(tapecheck, arguments, words):
    done = tapecheck("fuzz", "-n", 1, *arguments)
    assert done.status == 2
    assert words in done.text.splitlines()[-1]
