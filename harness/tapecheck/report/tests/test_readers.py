"""What a team that plans an upgrade, and a maintainer, do on the published site."""

import re

import pytest
from playwright.sync_api import expect

from tapecheck.report.tests.test_browser import PUBLISHED, clipboard, rows, section

pytestmark = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="needs a checkout")

UPGRADE = "old=tf-2.15.1&new=tf-2.22.0"


@pytest.fixture
def at(visit):
    return lambda route="": visit(route, PUBLISHED)


def headed(page, name):
    return page.locator("section", has=page.get_by_role("heading", name=name, exact=True))


@pytest.mark.parametrize("route", ["upgrade", "changes"])
def test_any_two_releases_are_compared_for_several_ops(at, route):
    page = at(f"{route}?{UPGRADE}")
    expect(headed(page, "Newly broken")).to_contain_text("logdet")
    expect(headed(page, "Mended")).to_contain_text("bessel_i1")
    # One of its checks still fails, by another defect.
    expect(headed(page, "Not known to be mended")).to_contain_text("cumprod")
    page.get_by_label("Your ops").fill("tf.nn.softmax, tanh")
    expect(headed(page, "Newly broken").locator("li")).to_have_count(2)
    page.get_by_label("Your ops").fill("conv2d no_such_op")
    expect(page.locator(".verdict")).to_contain_text("No defect comes or goes for conv2d.")
    expect(page.locator("main .notice")).to_contain_text("nothing is known of: no_such_op.")


@pytest.mark.parametrize(("op", "words"), [("linalg.det", "second"), ("conv2d", "Jacobian")])
def test_a_dtype_finds_where_a_defect_is_live_and_not_only_its_witness(at, op, words):
    found = rows(at(f"findings?dtype=float32&q={op}"))
    expect(found.filter(has_text="float64").filter(has_text=words).first).to_be_visible()


def test_the_worst_defects_come_first_and_the_page_says_why(at):
    page = at("defects?subject=tf-2.22.0")
    tags = page.locator("tbody .tag")
    expect(page.locator("tbody")).to_have_attribute("aria-busy", "false")
    assert [tags.first.inner_text(), tags.last.inner_text()] == ["high severity", "low severity"]
    expect(page.locator(".facts")).to_contain_text("values that training meets")


def test_a_chosen_subject_gets_its_own_script_and_tracker(at):
    page = at("findings?subject=jax-0.10.2&q=linalg.pinv/wrong/second/degenerate")
    rows(page).first.click()
    expect(page.locator("pre").first).to_contain_text("import jax")
    expect(page.get_by_role("link", name="JAX tracker")).to_be_visible()


@pytest.mark.parametrize(
    ("typed", "first"),
    [("tf.nn.softmax", "nn.softmax"), ("tanh", "tanh"), ("jnp.arctanh", "keras.ops.arctanh")],
)
def test_search_takes_users_names_and_puts_the_exact_one_first(at, typed, first):
    page = at()
    page.keyboard.type(f"/{typed}")
    page.keyboard.press("Enter")
    expect(page.locator(":focus")).to_have_text(first)


def test_search_is_not_flooded_by_code_and_knows_of_the_gpu(at):
    heading = at("search?q=watch").get_by_role("heading", name=re.compile(r"\d+ rules"))
    assert int(heading.inner_text().split()[0]) < 60
    expect(at("search?q=GPU").locator("main")).to_contain_text("No GPU was tested")


def test_the_runs_say_what_was_not_tested_and_how_to_repeat_them(at):
    for words in ("No GPU was tested", "pip install .", r"commit \w{7}", r"\d+ cores"):
        expect(at("runs").locator("main")).to_contain_text(re.compile(words))


def test_a_mended_defect_is_not_hidden_by_another_in_the_same_op(at):
    tiles = at("finding/linalg.det/wrong/gradient/complex").locator(".tile", has_text="2.22.0")
    expect(tiles.first).to_have_class("tile pass")


def test_a_defects_page_has_all_that_a_maintainer_needs(at):
    page = at("defect/tf-logdet-ill-conditioned")
    expect(page.locator(".facts").first).to_contain_text(re.compile("Root cause.*Way round"))
    expect(page.locator(".live")).to_contain_text(re.compile("Gradient.*float32"))
    page.get_by_role("button", name="Copy issue").click()
    title, *rest = clipboard(page).splitlines()
    assert not re.search(r"\d\.\d", title)
    assert any(line.startswith("Likely cause: ") for line in rest)


def test_a_cell_of_an_op_leads_to_its_own_checks(at):
    page = at("op/tanh")
    page.get_by_role("row", name="float32, order 1").locator("td a.pass").first.click()
    expect(rows(page).first).to_contain_text("probes/tanh/")
    assert {x.inner_text() for x in page.locator("tbody th small").all()} == {"tanh · float32"}


def test_a_phone_shows_the_newest_first_and_back_keeps_the_focus(at):
    page = at()
    page.set_viewport_size({"width": 360, "height": 700})
    section(page, "Defects").click()
    head = page.locator("thead a").first
    expect(head).to_contain_text("2.22.1")
    assert head.locator("small").evaluate("x => parseFloat(getComputedStyle(x).fontSize)") >= 11
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    rows(page).nth(3).focus()
    name = rows(page).nth(3).inner_text()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(name)
    page.go_back()
    expect(rows(page).nth(3)).to_be_focused()


def test_the_headlines_count_live_defects_by_root_cause(at):
    page = at()
    expect(page.locator(".verdict")).to_contain_text("only in older releases")
    card = page.locator(".newest .card", has_text=re.compile(r"^\s*TensorFlow"))
    broken = int(re.search(r"(\d+) broken", card.inner_text())[1])
    expect(page.locator(".comparisons li").first).to_contain_text(f"{broken} regressions")
    expect(headed(page, "What a pass is worth")).to_contain_text("mutants")
    card.get_by_role("link", name=re.compile("Since")).click()
    expect(headed(page, "Newly broken").locator("li")).to_have_count(broken)


def test_what_cannot_apply_is_not_called_unsupported(at):
    cells = at().get_by_role("row", name="what is tracked").locator("td a")
    expect(cells.last).to_have_text("does not apply")
