"""The published site in Chromium: each verdict holds for what is on show, and only that."""

import json
import re
from collections import defaultdict
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tapecheck.core.defects import catalogue
from tapecheck.core.exposure import exposures, importance
from tapecheck.report.changes import consecutive_releases
from tapecheck.report.columns import columns_of
from tapecheck.report.defects import defects_of
from tapecheck.run.output import read_results

ROOT = Path(__file__).parents[4]
PUBLISHED = ROOT / "reports"
pytestmark = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="needs a checkout")

# For each op, the tone of the verdict and the defects under each heading.
UPGRADES = """(ops) => {
  const box = document.querySelector("textarea");
  return ops.map((op) => {
    box.value = op;
    box.dispatchEvent(new Event("input"));
    const under = (part) => [...part.querySelectorAll("a")].map((a) => a.hash.split(/[/?]/)[2]);
    const parts = [...document.querySelectorAll("main section")];
    const lists = Object.fromEntries(parts.map((x) => [x.firstChild.textContent, under(x)]));
    return [document.querySelector(".verdict").classList[1], lists];
  });
}"""


@pytest.fixture(params=[1280, 360], ids=["desk", "phone"])
def open_at(request, visit, tab):
    def open_at(route):
        tab.set_viewport_size({"width": request.param, "height": 720})
        page = visit(route, PUBLISHED)
        assert page.evaluate("document.documentElement.scrollWidth") == request.param
        return page

    return open_at


@pytest.fixture(scope="module")
def runs():
    return [read_results(path) for path in sorted(PUBLISHED.glob("results/*.json*"))]


def listed(page):
    expect(page.locator("main tbody").first).to_have_attribute("aria-busy", "false")
    return page.locator("main tbody th a").evaluate_all("x => x.map(a => a.hash.split(/[/?]/)[2])")


def test_an_upgrade_counts_only_the_checks_of_the_ops_chosen(open_at):
    page = open_at("upgrade?old=tf-2.15.1&new=tf-2.22.1&ops=det")
    expect(page.locator(".verdict")).to_have_class("verdict fail")
    expect(page.locator("section").first).to_contain_text(re.compile("Newly broken.*det's second"))


@pytest.mark.parametrize(
    "query",
    [
        "old=tf-2.15.1&new=tf-2.22.1&ops=tf.keras.layers.Dense",
        "old=tf-2.15.1&new=tf-2.22.1&ops=sin+nonesuch",
        "old=tf-1.0&new=tf-2.22.1",
    ],
)
def test_what_was_not_checked_is_never_green(open_at, query):
    page = open_at(f"upgrade?{query}")
    expect(page.locator(".verdict")).to_have_class("verdict inconclusive")
    expect(page.locator("main")).to_contain_text("Not checked")


def test_each_op_of_each_upgrade_is_held_to_its_checks(visit, runs):
    for old, new in consecutive_releases(columns_of(runs)):
        pairs = defaultdict(list)
        for name in old.checks.keys() | new.checks.keys():
            both = [side.checks.get(name) for side in (old, new)]
            pairs[next(filter(None, (x and x.record.op for x in both)), None)].append(both)
        ops = sorted(
            op for op in pairs if op and "." in op
        )  # A bare name also means its namesakes.
        ops += sorted(op for op in pairs if op and "." not in op)
        page = visit(f"upgrade?old={old.id}&new={new.id}", PUBLISHED)
        for op, (tone, lists) in zip(ops, page.evaluate(UPGRADES, ops), strict=True):
            states = [[_state(x) for x in both] for both in pairs[op]]
            if not all(any(x != "unjudged" for x in side) for side in zip(*states, strict=True)):
                assert tone != "pass" or "." not in op, op
                continue
            broken = {after for before, after in states if before == "sound"} - {
                "sound",
                "unjudged",
            }
            doubted = {before for before, after in states if after != "sound"}
            assert broken <= {*lists.get("Newly broken", ())}, (op, old.id)
            assert doubted.isdisjoint(lists.get("Mended", ())), (op, old.id)
            if any(
                after not in (before, "sound") and before != "sound" for before, after in states
            ):
                assert tone != "pass" or "In both" in lists, (op, old.id)
            assert tone == "fail" or not broken, (op, old.id)


def _state(check):
    if check and check.record.status in ("known", "fail"):
        return check.finding.defect
    return "sound" if check and check.record.status in ("pass", "noted") else "unjudged"


def test_keras_has_the_defects_of_its_back_end(open_at):
    page = open_at("defects?subject=keras-3.16.0-jax&dtype=bfloat16")
    real = {key for key, met in exposures().items() if "large_reviews_jax" in met.fires}
    assert {"jax-scatter-add-bfloat16"} <= real <= {*listed(page)}
    expect(page.locator(".notice")).to_contain_text(["not checked in it", "not checked through it"])
    expect(page.locator("a.cell.pass, a.cell.moot")).to_have_count(0)


def test_a_release_is_never_told_to_upgrade_to_itself(open_at):
    older, newest = (f"defect/jax-asinh-huge?subject=jax-{x}" for x in ("0.10.2", "0.12.2"))
    expect(open_at(older).locator(".facts").first).to_contain_text("Upgrade to 0.12.2")
    page = open_at(newest)
    expect(page.locator(".intro")).to_contain_text("On JAX 0.12.2")
    expect(page.locator(".facts").first).not_to_contain_text("Upgrade to")


def test_the_title_of_a_high_defect_speaks_of_the_gradient():
    high = (defect.title for defect in catalogue().values() if defect.severity == "high")
    assert [x for x in high if "second derivative" in x and "gradient" not in x] == []


def test_the_site_the_terminal_and_the_results_have_one_order(open_at, runs):
    for results in runs:
        newest = max(columns_of([results]), key=lambda x: (x.identity.release, -len(x.variant)))
        own = [
            x for x in results.findings if x.subject == newest.record.name and x.status == "known"
        ]
        keys = [importance(group.key, group.severity) for group in defects_of(own)]
        by_id = {group.key: importance(group.key, group.severity) for group in defects_of(own)}
        shown = listed(open_at(f"defects?subject={newest.id}"))
        assert [by_id[key] for key in shown if key in by_id] == keys
        assert [by_id[key] for key in dict.fromkeys(x.defect for x in own)] == keys


def test_the_first_page_says_which_models_its_defects_touch(open_at):
    for card in open_at("").locator(".newest .card").all():
        notes = card.locator("ul").first.locator("small").all_inner_texts()
        untouched = ["no model" in note for note in notes]
        assert len(notes) == 5
        assert untouched == sorted(untouched)


def test_what_a_pass_is_worth_can_be_read(open_at):
    part = open_at("").locator("section", has_text="What a pass is worth")
    expect(part).to_contain_text(re.compile("A mutant is.*by suite"))
    part.locator("summary").first.click()
    box = part.locator("details p").first.bounding_box()
    assert box["width"] > 250
    assert box["height"] < 3000


def test_the_defects_page_narrows_to_what_is_chosen(open_at):
    heads = "thead tr:last-child th:not(.corner)"
    newest = open_at("defects").locator(heads).count()
    assert newest < open_at("defects?releases=all").locator(heads).count()
    page = open_at("defects?subject=tf-2.22.1-xla&dtype=float16")
    expect(page.locator(heads)).to_have_count(1)
    expect(page.locator("tbody th").first).to_contain_text("Way round")


def test_the_heads_stay_in_view(visit):
    page = visit("defects?releases=all", PUBLISHED)
    page.locator("tbody tr").nth(30).scroll_into_view_if_needed()
    expect(page.locator("thead .corner")).to_be_in_viewport()


def test_counts_match_their_lists_and_commands_name_no_folder(open_at):
    for place in (0, -1):
        link = open_at("").get_by_role("link", name=re.compile("live defects")).nth(place)
        count = link.inner_text().split()[0]
        link.click()
        expect(link.page.locator("output")).to_contain_text(f"{count} defects")
    page = open_at("upgrade")
    page.get_by_label("Your ops").press_sequentially("a/b")
    expect(page.get_by_label("Your ops")).to_have_value("a/b")
    expect(open_at("runs").locator("main")).not_to_contain_text("--out")


@pytest.mark.parametrize("route", ["upgrade?old=tf-2.15.1&new=tf-2.22.1", "defects?library=tf"])
def test_an_audit_chooses_the_ops(open_at, tmp_path, route):
    ops = [{"name": "MatrixDeterminant", "rows": ["linalg.det"]}, {"name": "Own", "rows": []}]
    (audit := tmp_path / "audit.json").write_text(json.dumps({"usage": {"ops": ops}}))
    page = open_at(route)
    page.locator("input[type=file]").set_input_files(audit)
    expect(page.locator("main")).to_contain_text(
        re.compile("known of: Own.*det's second", re.DOTALL)
    )
    page.locator("input[type=file]").set_input_files(__file__)
    expect(page.locator(".notice.fail")).to_contain_text("lists no ops")


def test_the_manual_keeps_no_diary():
    texts = {path.name: path.read_text() for path in (ROOT / "docs").glob("*.md")}
    diary = re.compile(r"First release|\| Now \||\bpreviously\b|\bused to (be|take)\b")
    assert [name for name, text in texts.items() if diary.search(text)] == []
    assert "peer-value" in texts["verdicts.md"]
    assert "differences.md" in texts["verdicts.md"]
