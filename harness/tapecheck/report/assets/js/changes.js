// What changed between two subjects. `changes.py` decides; this only shows it.

const CATEGORIES = {
  regression: { tone: "fail", sign: "▼", one: "regression", many: "regressions" },
  fix: { tone: "pass", sign: "▲", one: "fix", many: "fixes" },
  changed: { tone: "noted", sign: "≠", one: "changed", many: "changed" },
  lost: { tone: "unsupported", sign: "−", one: "no longer judged", many: "no longer judged" },
  gained: { tone: "unsupported", sign: "+", one: "newly judged", many: "newly judged" },
};

const pairQuery = (pair) => ({ old: subjects[pair.old].id, new: subjects[pair.new].id });
const pairTitle = (pair) => `${subjects[pair.old].label} → ${subjects[pair.new].label}`;

function categoryPill(category, count = null) {
  const { tone, sign: glyph, one, many } = CATEGORIES[category];
  return h(
    `span.pill.${tone}`,
    h("span.sign", { "aria-hidden": "true" }, glyph),
    count ? counted(count, one, many) : one,
  );
}

function changeName({ cause, checks: ids, op, rule }) {
  const several = ids.length > 1 && counted(ids.length, "check");
  const name = op ?? (cause && ids[0]) ?? rule ?? cause;
  if (findings.has(cause)) return link("finding", cause, name);
  if (ids.length === 1) return link("check", ids[0], name ?? ids[0]);
  return link("check", ids[0], joined([name, several], ": "));
}

/** A pair of consecutive releases on the first page, counted by root cause. */
function comparisonSummary(pair) {
  const shifts = shiftsBetween(subjects[pair.old], subjects[pair.new]);
  const groups = { regression: shifts.get("broken") ?? [], fix: shifts.get("mended") ?? [] };
  const examples = (category, lead) => {
    const names = distinct(groups[category].flatMap(({ topics }) => topics));
    const more = names.length > 8 && `${number(names.length - 8)} more`;
    return names.length > 0 && h("p", h("span", lead), joined([...names.slice(0, 8), more], ", "));
  };
  const totals = Object.entries(groups)
    .filter(([, { length }]) => length)
    .map(([category, { length }]) => categoryPill(category, length));
  const same = `No defect comes or goes in ${counted(pair.compared, "check")}`;
  return h(
    "li",
    h(
      "div.line",
      link("upgrade", "", pairTitle(pair), pairQuery(pair)),
      totals.length ? totals : h("span.hint", same),
    ),
    examples("regression", "Regressed: "),
    examples("fix", "Fixed: "),
  );
}

function changeSide({ status, observed, reason }) {
  return [pill(status), observed && h("code", observed), reason && h("small", reason)];
}

function changesTable(pair, changes) {
  const [before, after] = [subjects[pair.old].label, subjects[pair.new].label];
  const row = (change) => {
    const { category, checks: ids, cause, expected } = change;
    const more = ids.length > 1 && ` and ${number(ids.length - 1)} more`;
    return h(
      "tr",
      h(
        "th",
        { scope: "row" },
        categoryPill(category),
        " ",
        changeName(change),
        h("small", joined([change.rule, ids[0] ?? `${cause} (fuzzed)`], " · "), more),
        expected && h("small", "Expected ", h("code", expected)),
      ),
      h("td", { "data-label": before }, changeSide(change.before)),
      h("td", { "data-label": after }, changeSide(change.after)),
    );
  };
  const body = h("tbody");
  const more = inPortions(body, changes, row, 50);
  return [h("table.plain.stacking.thirds", columnHeads("Change", before, after), body), more];
}

const isOneSided = ({ before, after }) => [before.status, after.status].includes("unseen");

function changesPage(_, { old, new: next, q }) {
  const pairs = [...data.releases, ...data.variants];
  const isListed = pairs.some((pair) => pairQuery(pair).old === old && pairQuery(pair).new === next);
  if (subjectNamed(old) && subjectNamed(next) && !isListed) {
    remember({ ops: q, q: null });
    return upgradePage();
  }
  const named = (side) =>
    distinct(pairs.map((pair) => subjects[pair[side]])).map(({ id, label }) => [id, label]);
  const select = (query) =>
    pairs
      .filter((pair) =>
        Object.entries(pairQuery(pair)).every(([key, id]) => allows(query[key], id)),
      )
      .map((pair) => ({
        ...pair,
        changes: pair.changes.filter(
          (c) =>
            allows(query.change, c.category) && matches(query.q, c.op, c.rule, c.cause, c.checks),
        ),
      }))
      .filter((pair) => pair.changes.length || !(query.change || query.q));
  const render = (chosen) =>
    chosen.map((pair) =>
      section(
        pairTitle(pair),
        hint(
          `${counted(pair.compared, "stored check")} judged on both.`,
          pair.changes.some(isOneSided) &&
            " Fuzzing drew other programs for each, so what only one shows may be in both.",
          !pair.changes.length && " Nothing changed.",
        ),
        pair.changes.length > 0 && changesTable(pair, pair.changes),
      ),
    );
  const categories = Object.entries(CATEGORIES).map(([key, { many }]) => [key, many]);
  return {
    title: "Changes",
    intro: [
      "Check by check: each release against the one before it, each mode against eager " +
        "execution, and each device against the CPU. Rounding is no change, and a check that " +
        "did not run is not fixed. ",
      link("upgrade", "", "Compare any two, for your own ops."),
    ],
    body: filtered({
      noun: "comparison",
      menus: [
        menu("old", "From", named("old")),
        menu("new", "To", named("new")),
        menu("change", "Change", categories),
      ],
      select,
      render,
    }),
  };
}
