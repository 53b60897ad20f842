"""How long a large site takes to build and to open, and how big it is.

    python benchmarks/report.py [RESULTS.json ...]

Without files it makes up 100,008 results: nine subjects and 500 causes. It needs Playwright and
Chromium, and exits with 1 if the build takes 30 s or any page takes 2 s to open.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from playwright.sync_api import Browser, sync_playwright

from tapecheck.core.results import Results
from tapecheck.report.site import write_site
from tapecheck.report.tests.samples import large

BUILD_SECONDS, OPEN_SECONDS = 30, 2
ROUTES = ("", "rules", "ops", "findings", "checks", "changes", "search?q=a")

# The page times itself, from the start of the navigation, so that Playwright's delays stay out.
STOPWATCH = """
const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
async function secondsUntil(condition) {
  for (let met = false; !met; ) {
    met = condition();
    await painted();
  }
  return performance.now() / 1000;
}
window.timings = (async () => [
  await secondsUntil(() => document.querySelector("main > h1")),
  await secondsUntil(() => !document.querySelector("[aria-busy=true]")),
])();
"""


def seconds_to_open(browser: Browser, url: str) -> tuple[float, float]:
    """Until the page is painted, and until the last row of a long list is."""
    page = browser.new_page()
    page.add_init_script(STOPWATCH)
    page.goto(url)
    first, last = page.evaluate("timings")
    page.close()
    return first, last


def main(files: list[str]) -> bool:
    runs = [msgspec.json.decode(Path(file).read_bytes(), type=Results) for file in files]
    runs = runs or large(checks_each=11_112, causes=500)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = Path(folder) / "index.html"
        wall, cpu = time.perf_counter(), time.process_time()
        write_site(runs, page.parent)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        size = sum(path.stat().st_size for path in page.parent.rglob("*") if path.is_file())
        print(f"{sum(len(run.checks) for run in runs):,} results")
        print(f"build: {wall:.1f} s, {cpu:.1f} CPU-s")
        print(f"page: {page.stat().st_size / 1e6:.2f} MB, site: {size / 1e6:.2f} MB")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        opening = {route: seconds_to_open(browser, f"{page.as_uri()}#/{route}") for route in ROUTES}
    for route, (first, last) in opening.items():
        print(f"open #/{route}: {first:.2f} s, every row after {last:.2f} s")
    return wall < BUILD_SECONDS and max(first for first, _ in opening.values()) < OPEN_SECONDS


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else 1)
