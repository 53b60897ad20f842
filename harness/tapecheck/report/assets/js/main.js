// Turning an address into a page, and the controls around every page.

// A page is `{title, intro, body, parent}`, or null if its name is not in these results.
const PAGES = new Map(
  Object.entries({
    "": overviewPage,
    rules: rulesPage,
    rule: rulePage,
    porting: portingPage,
    ops: opsPage,
    op: opPage,
    defects: defectsPage,
    defect: defectPage,
    upgrade: upgradePage,
    findings: findingsPage,
    finding: findingPage,
    changes: changesPage,
    checks: checksPage,
    check: checkPage,
    runs: runsPage,
    subject: subjectPage,
    search: searchPage,
  }),
);

// Each section answers one question. It opens on the first of its pages that these results fill.
const SECTIONS = [
  ["Overview", ["", "Overview", true]],
  ["Defects", ["defects", "Known defects", defects.size], ["findings", "Findings", true]],
  [
    "Upgrade",
    ["upgrade", "By defect", subjects.filter(ran).length > 1],
    ["changes", "By check", data.releases.length + data.variants.length],
  ],
  ["Rules", ["rules", "Rules", rules.size], ["porting", "Porting", data.cases.some(hasTwin)]],
  ["Coverage", ["ops", "Ops", ops.size], ["checks", "Checks", checks.size], ["runs", "Runs", true]],
]
  .map(([label, ...pages]) => ({ label, pages: pages.filter(([, , isWanted]) => isWanted) }))
  .filter(({ pages }) => pages.length);

const main = document.querySelector("main");
const searchBox = document.querySelector("#search input");

function missingPage(page, name) {
  const words = name || page;
  return {
    title: "Not in these results",
    body: h(
      "p",
      "Nothing here is named ",
      h("code", words),
      ". ",
      link("search", "", "Search for it", { q: words }),
      " or ",
      link("", "", "start again"),
      ".",
    ),
  };
}

function show() {
  const { page, name, query } = here();
  const { title, intro, body, parent } = PAGES.get(page)?.(name, query) ?? missingPage(page, name);
  document.title = page ? `${title.replaceAll("`", "")} · tapecheck` : "tapecheck: gradient report";
  const entry = (id, label, isCurrent) =>
    h("a", { href: address(id), "aria-current": isCurrent && "page" }, label);
  const current = SECTIONS.find(({ pages }) => pages.some(([id]) => id === (parent ?? page)));
  refill(
    document.querySelector(".masthead nav"),
    SECTIONS.map((each) => entry(each.pages[0][0], each.label, each === current)),
  );
  const tabs = current?.pages.map(([id, label]) => entry(id, label, id === (parent ?? page)));
  if (document.activeElement !== searchBox)
    searchBox.value = page === "search" ? (query.q ?? "") : "";
  main.dataset.page = page;
  refill(
    main,
    (parent || tabs?.length > 1) && h("nav.tabs", { "aria-label": "Pages" }, tabs),
    h("h1", prose(title)),
    intro && h("p.intro", intro),
    body,
  );
}

function followLinks() {
  const links = () => [...main.querySelectorAll("a")];
  history.scrollRestoration = "manual";
  addEventListener("click", (event) => {
    const followed = event.target.closest("a");
    if (followed) history.replaceState({ scroll: scrollY, link: links().indexOf(followed) }, "");
  });
  addEventListener("hashchange", () => {
    main.focus({ preventScroll: true });
    show();
    links()[history.state?.link]?.focus({ preventScroll: true });
    scrollTo(0, history.state?.scroll ?? 0);
  });
  document.getElementById("skip").addEventListener("click", () => main.focus());
}

function offerSearch() {
  searchBox.addEventListener("input", () => {
    const record = here().page === "search" ? "replaceState" : "pushState";
    history[record](null, "", address("search", "", { q: searchBox.value.trim() }));
    show();
  });
  searchBox.form.addEventListener("submit", (event) => {
    event.preventDefault();
    main.querySelector("tbody a")?.focus();
  });
  addEventListener("keydown", (event) => {
    const busy = event.ctrlKey || event.metaKey || event.target.matches("input, select, textarea");
    if (event.key === "/" && !busy) {
      event.preventDefault();
      searchBox.select();
      searchBox.focus();
    }
  });
}

function offerThemes() {
  const button = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const isDark = () => (dataset.theme ? dataset.theme === "dark" : system.matches);
  const apply = (theme) => {
    if (theme) dataset.theme = theme;
    button.setAttribute("aria-pressed", isDark());
  };
  // Where storage is refused, as in some viewers of CI artefacts, the choice lasts for this visit.
  const withStorage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  button.addEventListener("click", () => {
    const theme = isDark() ? "light" : "dark";
    withStorage((storage) => storage.setItem("tapecheck-theme", theme));
    apply(theme);
  });
  system.addEventListener("change", () => apply());
  apply(withStorage((storage) => storage.getItem("tapecheck-theme")));
}

offerThemes();
offerSearch();
followLinks();
show();
