// Anything against subjects: the table that most pages are made of.

/** A phone shows only the first few columns. */
const newestFirst = (columns) =>
  [...groupBy(columns, ({ title }) => title).values()].flatMap((library) =>
    [...groupBy(library, (s) => s.version || s.name).values()].reverse().flat(),
  );

const subjectLink = (subject) => link("subject", subject.id, subject.label);

function subjectHeads(corner, columns) {
  const libraries = [...groupBy(columns, (subject) => subject.title)];
  const release = (subject) =>
    h(
      "th",
      { scope: "col" },
      h(
        "a",
        { href: address("subject", subject.id), "aria-label": subject.label },
        subject.version || subject.name,
        h("small", ran(subject) ? subject.variant.join(" ") || "eager" : "not run"),
      ),
    );
  return h(
    "thead",
    h(
      "tr.libraries",
      h("td"),
      libraries.map(([title, { length }]) =>
        h(
          "th",
          { scope: "colgroup", colspan: length, style: `--span: ${length}` },
          h("span", title),
        ),
      ),
    ),
    h("tr", h("th.corner", { scope: "col" }, corner), columns.map(release)),
  );
}

/** Cells are not stops of the tab key, or a table would take thousands: arrows reach them. */
function moveByArrows(event) {
  const steps = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
  const cell = event.target.closest("td, th");
  if (!steps[event.key] || event.altKey || event.metaKey || !cell) return;
  const [down, right] = steps[event.key];
  const row = event.currentTarget.rows[cell.parentElement.sectionRowIndex + down];
  const next = row?.cells[cell.cellIndex + right]?.querySelector("a");
  if (next) {
    event.preventDefault();
    next.focus();
  }
}

function olderReleases() {
  const { page, name, query } = here();
  if (subjects.length <= FEW_SUBJECTS || (query.subject && !name)) return null;
  const [words, releases] = query.releases ? ["Only the newest releases"] : ["All releases", "all"];
  return hint(link(page, name, words, { ...query, releases }));
}

/**
 * `head(row)` names a row, `cell(row, subject)` fills it (see marks.js) and `href(row, subject)`
 * is where a cell leads. `wide` is for cells of counts.
 */
function matrix({ corner, rows, head, cell, href, columns, wide = false, size = 300 }) {
  columns ??= shownSubjects();
  if (matchMedia("(max-width: 760px)").matches) columns = newestFirst(columns);
  const shown = new Set();
  const key = h("div");
  const td = (row, subject) => {
    const { status, shows, words, content } = cell(row, subject);
    const label = `${subject.label}: ${words}`;
    if (shows.some((each) => !shown.has(each))) {
      shows.forEach((each) => shown.add(each));
      refill(key, legend(shown));
    }
    const attributes = {
      href: href(row, subject),
      tabindex: -1,
      title: label,
      "aria-label": label,
    };
    return h("td", h(`a.cell.${status}`, attributes, content));
  };
  const tr = (row) =>
    h(
      "tr",
      h("th", { scope: "row" }, head(row)),
      columns.map((subject) => td(row, subject)),
    );
  const body = h("tbody", { onkeydown: moveByArrows });
  const more = inPortions(body, rows, tr, size);
  const table = h(wide ? "table.counts" : "table.signs", subjectHeads(corner, columns), body);
  const crowded = columns.length > 11 ? ".crowded" : "";
  return h(
    `div.matrix${crowded}`,
    { style: `--columns: ${columns.length}` },
    key,
    olderReleases(),
    h("div.frame", table),
    more,
  );
}

/** A tile a subject, for one rule, check or finding. */
function tiles(cell, href, current = null) {
  const tile = (subject) => {
    const { status, shows, words } = cell(subject);
    const target = href?.(subject);
    return h(
      `${target ? "a" : "div"}.tile.${status}`,
      { href: target, "aria-current": subject === current && "true" },
      h("b", subject.version ? joined([subject.version, ...subject.variant], " ") : subject.name),
      h("span", sign(shows[0]), words),
    );
  };
  const libraries = [...groupBy(subjects, (subject) => subject.title)];
  return h(
    "div.tiles",
    libraries.map(([title, members]) =>
      h("div", { role: "group", "aria-label": title }, h("h3", title), h("div", members.map(tile))),
    ),
  );
}
