// The rules of the tape, each with its cases.

const ruleMatches = (rule, search) =>
  matches(
    search,
    rule.id,
    rule.cases.map((spec) => [
      spec.id,
      spec.sentence,
      spec.tf.source,
      TWINS.map(([name]) => [spec[name]?.source, spec[name]?.remark]),
    ]),
  );

const standingTag = ({ standing }) => tag(standing, STANDINGS[standing]);
const familyMenu = () =>
  menu("family", "Family", distinct([...rules.values()].map((r) => r.family)));

function rulesMatrix(rows, options = {}) {
  return matrix({
    corner: "Rule",
    rows,
    head: (rule) => [
      ruleHeading(rule),
      h("small", joined([rule.standing, rule.differs && "JAX differs"], " · ")),
    ],
    cell: (rule, subject) => summaryCell(tally(rule.checks, subject)),
    href: (rule) => address("rule", rule.id),
    ...options,
  });
}

function rulesPage() {
  const select = (query) =>
    [...rules.values()].filter(
      (rule) =>
        allows(query.family, rule.family) &&
        allows(query.standing, rule.standing) &&
        ruleMatches(rule, query.q) &&
        chosenSubjects(query).some((s) => allows(query.status, present(tally(rule.checks, s)))),
    );
  return {
    title: "Rules",
    intro: prose(
      "What `tf.GradientTape` does, a sentence at a time. JAX is judged by each case's " +
        "twin, against JAX's own answer.",
    ),
    body: filtered({
      noun: "rule",
      menus: [
        familyMenu(),
        menu("standing", "Standing", Object.keys(STANDINGS)),
        subjectMenu(),
        statusMenu(),
      ],
      select,
      render: (rows) => rulesMatrix(rows),
    }),
  };
}

function neighbours(rule) {
  const ids = [...rules.keys()];
  const [previous, next] = [-1, 1].map((step) => ids[ids.indexOf(rule.id) + step]);
  return h(
    "nav.neighbours",
    { "aria-label": "Other rules" },
    previous ? link("rule", previous, `← ${previous}`) : h("span"),
    next && link("rule", next, `${next} →`),
  );
}

function rulePage(id) {
  const rule = rules.get(id.toUpperCase()) ?? rules.get(id);
  if (!rule) return null;
  const cell = (subject) => {
    const counts = tally(rule.checks, subject);
    const summary = summaryCell(counts);
    return present(counts).length > 1 ? summary : statusCell(summary.status);
  };
  const example = (spec) => {
    const check = checks.get(spec.id);
    const eventful = subjects.some((subject) => {
      const { status, problem } = outcomeOf(check, subject);
      return problem || !["pass", "absent", TWINS.every(([name]) => spec[name]) ? "" : "unsupported"].includes(status);
    });
    return section(
      check ? link("check", spec.id) : spec.id,
      spec.sentence !== rule.sentence && h("p", prose(spec.sentence)),
      spellings(spec),
      eventful && outcomeList(check),
    );
  };
  const related = findingsWith("rule", rule.id);
  return {
    title: rule.id,
    parent: "rules",
    body: [
      h("p.statement", prose(rule.sentence)),
      hint(standingTag(rule), rule.differs && tag("JAX differs"), STANDINGS[rule.standing]),
      tiles(cell),
      rule.cases.map(example),
      related.length > 0 && section("Findings", findingsMatrix(related)),
      neighbours(rule),
    ],
  };
}
