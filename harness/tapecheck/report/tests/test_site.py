"""Merging, and the files of a site. `test_browser.py` opens the page."""

import base64
import re
import zlib
from xml.etree import ElementTree as ET

import pytest

from tapecheck.report.badge import badge_of
from tapecheck.report.causes import causes_of
from tapecheck.report.columns import columns_of, file_name
from tapecheck.report.site import write_site
from tapecheck.report.tests.samples import (
    HOSTILE,
    check,
    finding,
    hostile,
    large,
    published,
    run,
    subject,
    together,
)


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in paths}


def test_subjects_are_told_apart_by_what_they_are_and_not_by_name():
    runs = [
        run(subject(), [check("a/b")]),
        run(subject("tf==2.22.0", counts={"pass": 40})),
        run(subject(counts={"pass": 2})),
        run(subject(version="2.9.3"), [check("a/b")]),
        run(subject(device="gpu"), [check("a/b")]),
    ]
    old, new, gpu = columns_of(runs)
    assert (old.id, new.id, gpu.id) == ("tf-2.9.3", "tf-2.22.0", "tf-2.22.0-gpu")
    assert (new.stored, new.fuzzed) == ({"pass": 1}, {"pass": 42})


@pytest.mark.parametrize("statuses", [("pass", "fail"), ("fail", "pass"), ("fail", "fail")])
def test_a_check_that_ran_twice_counts_once_at_its_worst(statuses):
    [column] = columns_of([run(subject(), [check("a/b", status)]) for status in statuses])
    assert column.stored == {"fail": 1}


def test_one_cause_is_one_entry_that_knows_where_it_passes():
    causes = {cause.name: cause for cause in causes_of(columns_of(published()))}

    def presence(name):
        return list(causes[name].presence.values())

    assert next(iter(causes)) == "sinc/nan"
    assert presence("kink/cumprod_at_zero") == ["known", "known", "pass", "pass", "pass", "absent"]
    assert presence("sinc/nan") == ["absent", "absent", "fail", "absent", "absent", "absent"]


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (run(subject(), [check("found/c")]), "pass"),
        (run(subject(), [check("found/c", "unsupported")]), "unsupported"),
        (run(subject(), [check("found/c", "fail", finding="1")], [finding("d", id="1")]), "other"),
        (run(subject(), [check("a/unrelated")]), "absent"),
        (run(subject(counts={"pass": 1000})), "unseen"),
        (run(subject(counts={"pass": 1000}, unconfirmed=["c"])), "inconclusive"),
    ],
)
def test_only_a_check_that_shows_a_cause_can_clear_a_subject_of_it(other, expected):
    columns = columns_of([run(subject(version="2.12.1"), findings=[finding("c", id="1")]), other])
    assert causes_of(columns)[0].presence[columns[1]] == expected


@pytest.mark.parametrize(
    ("statuses", "message"),
    [
        (["pass", "pass"], "2 of 2 pass"),
        (["pass", "fail"], "1 of 2 pass, 1 unexpected"),
        (["pass", "known"], "1 of 2 pass"),
        (["pass", "unsupported"], "1 of 2 pass"),
        (["pass"], "1 of 2 pass"),
        ([], "not run"),
    ],
)
def test_opting_out_does_not_raise_a_score(statuses, message):
    checks = [check(f"a/{index}", status) for index, status in enumerate(statuses)]
    [column] = columns_of([run(subject(), checks)])
    assert badge_of(column, stored_checks=2).message == message


def test_the_badge_of_an_unfinished_run_is_not_clean():
    [column] = columns_of([run(subject(), [check("a/b")], problems=["9 checks were not run"])])
    assert badge_of(column, stored_checks=1).message == "1 of 1 pass, 1 unexpected"


def test_order_and_repetition_of_results_make_no_difference(tmp_path):
    write_site(published(), tmp_path / "a")
    write_site([*reversed(published()), *published()], tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert len(list((tmp_path / "a/badges").iterdir())) == 6


def test_one_run_keeps_each_script_where_its_results_say(tmp_path):
    parts = [
        run(subject(name), findings=[finding("c", script=f"findings/{name}-c.py", source=name)])
        for name in ("tf", "jax")
    ]
    write_site([together(*parts)], tmp_path)
    assert contents(tmp_path / "findings") == {"tf-c.py": "tf", "jax-c.py": "jax"}


def test_hostile_results_stay_in_the_folder_and_leak_no_path(tmp_path):
    write_site([hostile()], tmp_path / "site")
    files = contents(tmp_path)
    assert sorted(name.split("/")[1] for name in files) == ["badges", "index.html", "scripts"]
    page = files["site/index.html"]
    data = zlib.decompress(base64.b64decode(re.search(r'id="data".*?>(.*?)<', page)[1])).decode()
    assert "model.py" in data
    assert "alice" not in str(files) + data
    assert "<img" not in page
    [badge] = (text for name, text in files.items() if name.endswith(".svg"))
    assert HOSTILE in ET.fromstring(badge)[0].text


def test_different_names_never_share_a_file():
    names = ["a/b", "a-b", "A-b", "..", "", "a" * 300, "a" * 301]
    assert len({file_name(name) for name in names}) == len(names)
    assert all(re.fullmatch(r"\w[\w.-]{0,120}", file_name(name)) for name in names)


def test_a_site_of_the_published_size_fits_its_budget(tmp_path):
    write_site(large(checks_each=2000, causes=500), tmp_path)
    assert (tmp_path / "index.html").stat().st_size < 3_500_000
