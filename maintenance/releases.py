"""Gate the releases that the shipped data covers: `tox -m releases [-- OPTIONS OF CHECK]`.

They are those of `releases.toml`. This module also adds to that table, and words it for the manual.
"""

import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import tomlkit
from packaging.version import Version

from tapecheck.core.defects import RELEASES, release_table
from tapecheck.core.errors import UsageError
from tapecheck.core.files import write_atomically
from tapecheck.frameworks import frameworks, parse_subject
from tapecheck.frameworks.registry import modes_of
from tapecheck.subject.naming import Subject

MANUAL = Path(__file__).resolve().parents[1] / "docs" / "gating.md"
_HEAD = "| Framework | Releases | Modes |\n|---|---|---|\n"


def shipped_subjects() -> list[Subject]:
    """By framework, then mode, then release."""
    return [
        parse_subject(f"{library}=={release},mode={mode}")
        for library, releases in release_table().items()
        for mode in modes_of(library)
        for release, modes in releases.items()
        if mode in modes
    ]


def subjects_named(name: str) -> list[Subject]:
    """A release in each of its modes, unless the name chooses one."""
    subject = parse_subject(name)
    if not re.fullmatch(r"\d+\.\d+\.\d+", subject.release or "") or subject.device != "cpu":
        raise UsageError(f"`{name}`: a release is shipped for the CPU, and named as in jax==0.12.2")
    if "," in name:
        return [subject]
    return [parse_subject(f"{name},mode={mode}") for mode in modes_of(subject.library)]


def add(subjects: Iterable[Subject]) -> None:
    document = tomlkit.parse(RELEASES.read_text(encoding="utf-8"))
    table = document["releases"].unwrap()
    for subject in subjects:
        releases = table.setdefault(subject.library, {})
        modes = {*releases.get(subject.release, ()), subject.mode}
        releases[subject.release] = [mode for mode in modes_of(subject.library) if mode in modes]
    document["releases"] = {
        library: {number: releases[number] for number in sorted(releases, key=Version)}
        for library, releases in table.items()
    }
    write_atomically(RELEASES, tomlkit.dumps(document))
    release_table.cache_clear()


def _rows() -> Iterator[str]:
    for library, releases in release_table().items():
        for modes in dict.fromkeys(tuple(modes) for modes in releases.values() if modes):
            numbers = ", ".join(number for number in releases if tuple(releases[number]) == modes)
            yield f"| {frameworks()[library].profile.title} | {numbers} | {', '.join(modes)} |\n"


def with_table(page: str) -> str:
    """The manual's page, with its table of releases up to date."""
    before, head, rest = page.partition(_HEAD)
    if not head:
        raise UsageError(f"{MANUAL}: its table of releases is missing")
    return before + head + "".join(_rows()) + rest[rest.index("\n\n") + 1 :]


def main(options: list[str]) -> int:
    """The worst status of any run."""
    statuses = []
    for subject in shipped_subjects():
        out = f"tapecheck-out/{subject.library}-{subject.release}-{subject.mode}"
        command = [sys.executable, "-m", "tapecheck", "check", "-s", subject.text, "--out", out]
        statuses.append(abs(subprocess.run([*command, *options]).returncode))
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
