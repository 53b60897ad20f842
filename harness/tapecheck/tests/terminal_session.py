"""A reader of the manual at a terminal: a scratch folder, and the commands typed in it."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
import zipfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil

from tapecheck.frameworks import frameworks

ROOT = Path(__file__).resolve().parents[3]

_SECONDS_TO_LISTEN = 120


class Session:
    def __init__(self, folder):
        self.folder = folder
        self._servers = []
        shutil.copytree(ROOT / "docs" / "examples", folder, dirs_exist_ok=True)
        (folder / "benchmarks").symlink_to(ROOT / "benchmarks")
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "TAPECHECK_CACHE": str(folder / "cache"),
            "UV_CONFIG_FILE": str(_offline_index(folder / "index")),
        }

    def run(self, command, statuses=(0,)):
        done = subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode in statuses, f"{command}\n{done.stdout}{done.stderr}"

    def serve(self, command):
        """Start a server in the background, and wait until it listens."""
        server = psutil.Popen(
            f"exec {command}",
            shell=True,
            cwd=self.folder,
            env=self.environment,
            start_new_session=True,
        )
        self._servers.append(server)
        deadline = time.monotonic() + _SECONDS_TO_LISTEN
        while server.poll() is None and not _listens_on(server):
            assert time.monotonic() < deadline, command
            time.sleep(0.1)
        assert server.poll() is None, command

    def addresses_listened_on(self):
        return {address for server in self._servers for address in _listens_on(server)}

    def close(self):
        for server in self._servers:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def _listens_on(server):
    connections = []
    for process in server, *server.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            connections += process.net_connections()
    return {c.laddr.ip for c in connections if c.status == psutil.CONN_LISTEN}


def _offline_index(folder):
    """Settings for uv under which every release of TensorFlow is a link to the installed one.

    So environments are really made, and TensorFlow really runs in them, but nothing is downloaded.
    """
    folder.mkdir()
    packages = [("tensorflow", release) for release in frameworks()["tf"].profile.releases]
    for package, release in [*packages, ("numpy", version("numpy"))]:
        about = f"{package}-{release}.dist-info"
        files = {
            f"{package}.pth": sysconfig.get_path("platlib"),
            f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {package}\nVersion: {release}\n",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{about}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{about}/RECORD"])
        with zipfile.ZipFile(folder / f"{package}-{release}-py3-none-any.whl", "w") as wheel:
            for name, text in files.items():
                wheel.writestr(name, text)
    settings = folder / "uv.toml"
    settings.write_text(f"offline = true\nno-index = true\nfind-links = ['{folder}']\n")
    return settings
