"""The page in real Chromium. `visit` also watches the console and the network."""

import re
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest
from playwright.sync_api import expect

from tapecheck.core.results import OpRecord
from tapecheck.core.verdict import Curve
from tapecheck.ops.table import OPS
from tapecheck.report.site import write_site
from tapecheck.report.tests.samples import (
    HOSTILE,
    check,
    curve,
    finding,
    hostile,
    run,
    subject,
    together,
)

PUBLISHED = Path(__file__).parents[4] / "reports"

# Follows every link within the page, and tells what it saw at each address.
CRAWL = """async () => {
  const seen = {}, waiting = ["#/", "#/search?q=a"];
  for (const hash of waiting) {
    if (hash in seen) continue;
    history.replaceState(null, "", hash);
    dispatchEvent(new HashChangeEvent("hashchange"));
    const links = [...document.querySelectorAll("a")];
    const inner = (link) => link.getAttribute("href").startsWith("#");
    seen[hash] = {
      text: document.querySelector("main").innerText,
      overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
      foreign: document.querySelectorAll("main script, main img:not(.badge), [onerror]").length,
      outward: links.filter((link) => !inner(link)).map((link) => link.href),
    };
    waiting.push(...links.filter(inner).map((link) => link.getAttribute("href")));
  }
  return seen;
}"""
KINDS_OF_PAGE = {
    *("", "rules", "rule", "porting", "ops", "op", "defects", "findings", "finding"),
    *("defect", "upgrade"),
    *("changes", "checks", "check", "runs", "subject", "search"),
}


def rows(page):
    return page.locator("main tbody th a")


def cells(page, row):
    return page.get_by_role("row", name=row).locator("td a")


def assert_named(locator, names):
    expect(locator).to_have_count(len(names))
    assert [each.get_attribute("aria-label").partition(": ")[2] for each in locator.all()] == names


def section(page, name):
    return page.get_by_role("navigation", name="Sections").get_by_role("link", name=name)


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


@pytest.fixture
def site_of(tmp_path):
    def site_of(*runs):
        write_site(runs, tmp_path)
        return tmp_path

    return site_of


@pytest.fixture(params=["sample", "published"])
def first_page(request, visit):
    if request.param == "sample":
        return visit()
    if not (PUBLISHED / "index.html").exists():
        pytest.skip("the published site is only in a checkout of the repository")
    return visit(site=PUBLISHED)


def test_three_clicks_to_maximum_at_a_tie(first_page):
    section(first_page, "Rules").click()
    first_page.get_by_role("link", name="Porting").first.click()
    first_page.get_by_role("link", name=re.compile("KINK-03")).first.click()
    expect(first_page.locator(".statement")).to_contain_text("maximum")
    tensorflow, jax = first_page.locator(".twins").first.locator(".gives code").all()[:2]
    expect(tensorflow).to_contain_text(re.compile(r"1\.0.*0\.0"))
    expect(jax).to_contain_text(re.compile(r"0\.5.*0\.5"))


def test_three_clicks_to_the_releases_that_get_cumprod_wrong_at_zero(first_page):
    section(first_page, "Defects").click()
    first_page.get_by_role("link", name="Findings").first.click()
    first_page.locator("tbody th a[href*='kink/cumprod'][href*='zero']").first.click()
    tiles = first_page.get_by_role("group", name="TensorFlow").locator(".tile")
    expect(tiles.filter(has_text="2.15.1")).to_contain_text(re.compile("known|unexpected"))
    expect(tiles.filter(has_text="2.22.0").first).to_have_class("tile pass")


def test_two_clicks_to_a_script_to_send_upstream(first_page):
    first_page.locator(".card h3 a, a.clamped").first.click()
    first_page.get_by_role("button", name="Copy script").click()
    script = clipboard(first_page)
    assert re.search("^import (tensorflow|jax|torch|keras)", script, re.MULTILINE)
    compile(script, "copied.py", "exec")
    first_page.get_by_role("button", name="Copy issue").click()
    assert f"```python\n{script}```" in clipboard(first_page)


def test_the_porting_guide_puts_numbers_that_differ_first(visit):
    parts = visit("porting").locator("section")
    expect(parts).to_contain_text(["Conventions that change the numbers", "Rules that carry over"])
    expect(parts.first.locator("td code")).to_have_text(["[1.0, 0.0]", "[0.5, 0.5]"])


def test_every_link_leads_somewhere_and_every_page_fits_a_phone(visit):
    page = visit()
    page.set_viewport_size({"width": 360, "height": 700})
    seen = page.evaluate(CRAWL)
    assert {re.match(r"#/(\w*)", address)[1] for address in seen} == KINDS_OF_PAGE
    for address, view in seen.items():
        assert not re.search(r"Not in these results|undefined|null|\[object|false", view["text"])
        assert view["overflow"] == 0, address
    outward = {urlparse(url) for view in seen.values() for url in view["outward"]}
    files = [Path(url2pathname(url.path)) for url in outward if url.scheme == "file"]
    assert {file.suffix for file in files} == {".py", ".svg"}
    assert all(file.is_file() for file in files)


def test_hostile_text_stays_text_on_every_page(visit, site_of):
    seen = visit(site=site_of(hostile())).evaluate(CRAWL)
    assert {re.match(r"#/(\w*)", address)[1] for address in seen} == KINDS_OF_PAGE - {
        "changes",
        "defects",
        "defect",
        "upgrade",
    }
    for address, view in seen.items():
        assert view["foreign"] == 0
        assert "alice" not in view["text"]
        assert "Not in these results" not in view["text"], address
        assert HOSTILE in view["text"] or "__proto__" in address, address
        assert not [url for url in view["outward"] if not url.startswith("file:")]


@pytest.mark.parametrize("route", ["rule/<img src=x>", "constructor", "finding/%E0%A4%A"])
def test_an_unknown_address_says_so(visit, route):
    page = visit(route)
    expect(page.locator("h1")).to_have_text("Not in these results")
    expect(page.locator("main img")).to_have_count(0)


def test_filters_are_kept_in_the_address(visit):
    page = visit("findings")
    expect(rows(page)).to_have_count(3)
    page.get_by_role("combobox", name="Result").select_option("known")
    expect(rows(page)).to_have_count(2)
    page.get_by_label("Filter findings").press_sequentially("CUMPROD float64")
    expect(rows(page)).to_have_text([re.compile("cumprod")])
    assert page.url.endswith("#/findings?status=known&q=CUMPROD+float64")
    rows(page).click()
    expect(page.locator("h1")).to_contain_text("cumprod")
    page.go_back()
    page.reload()
    expect(rows(page)).to_have_count(1)
    expect(page.get_by_role("combobox", name="Result")).to_have_value("known")
    page.get_by_role("link", name="Clear").click()
    expect(rows(page)).to_have_count(3)


def test_each_filter_leaves_the_right_rows(visit):
    expectations = {
        "rules?family=kink": ["KINK-03", "KINK-14"],
        "rules?standing=documented": ["WATCH-02"],
        "rules?status=known": ["KINK-14"],
        "rules?status=known&subject=tf-2.22.0": [],
        "porting?q=tie": ["KINK-03"],
        "ops?dtype=float32": ["math.sin"],
        "ops?order=2": [],
        "ops?status=known": ["math.xdivy"],
        "findings?kind=nonfinite": ["sinc"],
        "findings?subject=tf-2.9.3": ["cumprod"],
        "checks?status=unsupported": ["watch/constant"],
        "checks?cause=xdivy/zero": ["probes/math.xdivy/1"],
        "changes?change=regression": ["math.xdivy"],
        "changes?old=tf-2.9.3": [],
    }
    for route, names in expectations.items():
        expect(rows(visit(route))).to_have_text([re.compile(name) for name in names])


def test_the_keyboard_reaches_a_result_through_search(visit):
    page = visit()
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Skip to the content")).to_be_focused()
    page.keyboard.type("/kink")
    assert page.url.endswith("#/search?q=kink")
    for key in ("Enter", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_accessible_name("TensorFlow 2.9.3: 1 known")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("KINK-14")
    expect(page.locator("main")).to_be_focused()


def test_the_theme_follows_the_system_until_it_is_chosen(visit):
    page = visit()
    body = page.locator("body")
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", "rgb(17, 21, 27)")
    page.get_by_role("button", name="Dark theme").click()
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
    page.reload()
    expect(page.get_by_role("button", name="Dark theme")).to_have_attribute("aria-pressed", "false")
    page.evaluate("localStorage.clear()")


def test_the_first_page_counts_only_passes_and_shows_what_did_not_run(visit):
    page = visit()
    headings = ["Problems", "Unexpected findings", "What changed", "Passes, by family"]
    expect(page.locator("h2")).to_contain_text(headings)
    stored = cells(page, "All stored checks")
    expect(stored.first).to_have_text("4/61 known1 inconclusive")
    expect(stored.last).to_have_text("not run")
    expect(page.locator(".comparisons li").first).to_contain_text("Regressed: math.xdivy")


def test_findings_that_share_a_reason_are_one_defect(visit, site_of):
    def release(name, version, reasons):
        checks = [
            check(f"found/{c}", "known", finding=c) if c in reasons else check(f"found/{c}")
            for c in "abc"
        ]
        findings = [finding(c, "known", f"op_{c}", reason=why) for c, why in reasons.items()]
        return run(subject(name, version), checks, findings)

    site = site_of(
        release("tf", "2.9", {"a": HOSTILE, "b": HOSTILE, "c": "It divides."}),
        release("tf", "2.22", {}),
        release("jax", "1", {"a": "It divides."}),
    )
    page = visit(site=site)
    expect(page.locator(".verdict")).to_contain_text("1 known defect live, and 1 only in older")
    page.get_by_role("link", name="1 known defect").click()
    expect(rows(page)).to_have_text(["op_a, op_c: It divides."])
    page.get_by_role("link", name="only older releases").click()
    expect(rows(page)).to_have_text([f"op_a, op_b: {HOSTILE}", "op_a, op_c: It divides."])
    assert_named(cells(page, "op_a, op_b"), ["2 known", "2 pass", "1 pass, 1 fails otherwise"])
    rows(page).first.click()
    expect(page.locator("h1")).to_contain_text(HOSTILE[:8])
    expect(rows(page)).to_have_text([re.compile("op_a"), re.compile("op_b")])
    rows(page).last.click()
    expect(page.locator(".facts")).to_contain_text("Same defect2 findings")


def test_coverage_counts_what_a_run_did_not_reach(visit, site_of):
    features = {"pause": 3, "reset": 0, "seeds": 1, "watch": 9}
    who = subject(counts={"pass": 9}, features=features, pairs={"pause+watch": 2, "seeds+watch": 1})
    endings = {"sin": "pass", "cos": "inconclusive", "math.tan": "unsupported"}
    ops = [OpRecord("tf", op, "float32", 1, {status: 2}) for op, status in endings.items()]
    site = site_of(run(who, ops=ops))
    count = sum(op.home in (None, "tf") for op in OPS.values())
    reached = f"1 of {count}, 1 inconclusive, 1 unsupported, {count - 3} not run"
    assert_named(cells(visit("ops", site), "Ops with a probe"), [reached])
    page = visit(site=site)
    assert_named(cells(page, "Features of tape programs"), ["3 of 4"])
    assert_named(cells(page, "Pairs of features"), ["2 of 6"])
    cells(page, "Pairs of features").click()
    expect(page.locator("main")).to_contain_text("Not reached: reset.")
    expect(page.locator("details", has_text="ops not run")).to_contain_text("math.cumprod")
    expect(page.locator("details", has_text="1 pair").locator("dl > *")).to_have_text(
        ["pause", "seeds"]
    )


def test_many_unexpected_findings_are_indexed_by_op(visit, site_of):
    ops = ["sin"] * 2 + ["math.sinh"] * 5
    findings = [finding(f"c{index}", op=op) for index, op in enumerate(ops)]
    page = visit(site=site_of(run(subject(counts={"fail": 70}), findings=findings)))
    expect(page.locator(".card")).to_have_count(5)
    expect(page.locator(".topics")).to_have_text("By op or rule: math.sinh (5), sin (2). All 7")
    page.get_by_role("link", name="sin (2)").click()
    expect(rows(page)).to_have_count(2)


def test_a_failure_that_was_not_confirmed_shows_on_the_first_page(visit, site_of):
    page = visit(site=site_of(run(subject(counts={"pass": 9}, unconfirmed=["sinc/nan"]))))
    page.locator(".notice", has_text="not confirmed").get_by_role("link").click()
    expect(page.locator("main")).to_contain_text("sinc/nan")


def test_one_run_opens_on_its_failures(visit, site_of):
    checks = [
        check("a/b", "fail", finding="c", problem=f"{finding('c').summary} Fix it."),
        check("a/stale", problem="remove its entry"),
    ]
    page = visit(site=site_of(run(subject(), checks, [finding("c", case="a/b")])))
    expect(page.locator(".card .hint").last).to_have_text("Fix it.")
    expect(page.locator(".verdict")).to_contain_text("1 unexpected finding and 1 problem")
    expect(page.locator(".problems")).to_contain_text("remove its entry")
    values = page.locator(".card .contrast code")
    expect(values).to_have_text([finding("c").observed, finding("c").expected])
    assert page.locator(".card pre").text_content() == finding("c").source


@pytest.mark.parametrize(
    "results", [together(), run(subject()), run(subject(counts={"unsupported": 9}))]
)
def test_a_run_that_checked_nothing_is_not_green(visit, site_of, results):
    expect(visit(site=site_of(results)).locator(".verdict")).to_contain_text("1 problem")


def test_a_long_list_comes_in_portions(visit, site_of):
    page = visit("checks", site_of(run(subject(), [check(f"a/{n:03}") for n in range(250)])))
    expect(rows(page)).to_have_count(200)
    page.get_by_role("button", name="Show more (50 left)").click()
    expect(rows(page)).to_have_count(250)
    expect(rows(page).nth(200)).to_be_focused()


def test_plots_stay_in_their_frame_at_any_scale(visit, site_of):
    curves = [
        curve(),
        curve(observed=None),
        Curve(1e20, (5e19, 1e20, 2e20), (0.0, 0.0, 0.0), (2e-20, 1e-20, 5e-21)),
        Curve(1.0, (1 - 1e-15, 1.0, 1 + 1e-15), (1.7e308, -1.7e308, None), (1.0, None, 1.0)),
        Curve(0.0, (0.0,), (None,), (None,)),
        Curve(0.0, (-5e-324, 0.0, 5e-324), (5e-324, 0.0, 0.0), (0.0, 0.0, 0.0)),
    ]
    findings = [finding(f"c{index}", curve=each) for index, each in enumerate(curves)]
    site = site_of(run(subject(counts={"fail": 6}), findings=findings))
    for index, each in enumerate(curves):
        page = visit(f"finding/c{index}", site)
        chart = page.get_by_role("img", name="The observed and the true derivative")
        expect(chart.locator("circle, .gap")).to_have_count(len(each.xs))
        box = chart.evaluate("svg => { const b = svg.getBBox(); return [b.width, b.height] }")
        assert box[0] <= 560
        assert box[1] <= 290
