import pytest

from tapecheck.core.errors import UsageError
from tapecheck.frameworks import parse_subject, parse_subjects
from tapecheck.subject.naming import with_version


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("tf", "tf"),
        ("TF, Mode=XLA", "tf,mode=xla"),
        ("jax,device=gpu:0,mode=eager", "jax,device=gpu"),
        ("tf==2.15.1,device=xpu:1", "tf==2.15.1,device=xpu:1"),
        ("My.tape:TF", "My.tape:TF"),
        ("tf,python=/home/ann/old env/bin/python", "tf,python=old env"),
        ("tf,python=/home/ann/envs/old/", "tf,python=old"),
        ("tf,python=python3.12", "tf,python=python3.12"),
    ],
)
def test_a_subject_has_one_name(text, name):
    assert parse_subject(text).name == name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mxnet", "unknown subject `mxnet`"),
        ("tf==latest", "unknown subject"),
        ("tf==2.15 --index-url x", "unknown subject"),
        ("tf,mode=jit", "no mode `jit`; use eager, function, xla"),
        ("reference,mode=xla", "no mode `xla`"),
        ("tf,speed=3", "unknown key `speed`"),
        ("tf,mode", "give `mode` one value"),
        ("tf,mode=xla,mode=eager", "give `mode` one value"),
        ("tf,device=gpu:x", "a device is named like"),
        ("tf==2.15.1,python=python3", "not both"),
    ],
)
def test_a_bad_name_is_refused_with_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_subject(text)


@pytest.mark.parametrize(
    ("name", "version", "shown"),
    [
        ("tf", "2.22.0", "tf 2.22.0"),
        ("tf==2.22.0,mode=xla", "2.22.0", "tf==2.22.0,mode=xla"),
        ("tf==2.15", "2.15.1", "tf==2.15 2.15.1"),
        ("mine:tf", "unknown", "mine:tf"),
    ],
)
def test_a_version_is_said_once(name, version, shown):
    assert with_version(name, version) == shown


def test_the_default_is_the_installed_frameworks():
    assert [subject.name for subject in parse_subjects([])] == ["tf", "jax"]


def test_two_subjects_cannot_share_a_name():
    with pytest.raises(UsageError, match="both be shown"):
        parse_subjects(["tf,python=a/env/bin/python", "tf,python=b/env/bin/python"])
