// The rules of the tape, and the guide for porting that they add up to.

const ruleMatches = (rule, search) =>
  matches(search, rule.id, rule.cases.map((spec) =>
    [spec.id, spec.sentence, spec.tf.source, spec.jax?.source, spec.jax?.remark]));

const standingTag = ({ standing }) => tag(standing, STANDINGS[standing]);
const familyMenu = () => menu("family", "Family", distinct([...rules.values()].map((r) => r.family)));

function rulesMatrix(rows, options = {}) {
  return matrix({
    corner: "Rule",
    rows,
    head: (rule) => [
      link("rule", rule.id, [h("b.id", rule.id), " ", prose(rule.sentence)]),
      h("small", joined([rule.standing, rule.differs && "JAX differs"], " · ")),
    ],
    cell: (rule, subject) => summaryCell(tally(rule.checks, subject)),
    href: (rule) => address("rule", rule.id),
    ...options,
  });
}

function rulesPage() {
  const select = (query) =>
    [...rules.values()].filter((rule) =>
      allows(query.family, rule.family) && allows(query.standing, rule.standing)
      && ruleMatches(rule, query.q)
      && chosenSubjects(query).some((s) => allows(query.status, present(tally(rule.checks, s)))));
  return {
    title: "Rules",
    intro: prose("What `tf.GradientTape` does, a sentence at a time. JAX is judged by each case's "
      + "twin, against JAX's own answer."),
    body: filtered({
      noun: "rule",
      menus: [familyMenu(), menu("standing", "Standing", Object.keys(STANDINGS)), subjectMenu(),
        statusMenu()],
      select,
      render: (rows, query) => rulesMatrix(rows, { columns: chosenSubjects(query) }),
    }),
  };
}

function neighbours(rule) {
  const ids = [...rules.keys()];
  const [previous, next] = [-1, 1].map((step) => ids[ids.indexOf(rule.id) + step]);
  return h("nav.neighbours", { "aria-label": "Other rules" },
    previous ? link("rule", previous, `← ${previous}`) : h("span"),
    next && link("rule", next, `${next} →`));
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
      return problem || !["pass", "absent", spec.jax ? "" : "unsupported"].includes(status);
    });
    return section(check ? link("check", spec.id) : spec.id,
      spec.sentence !== rule.sentence && h("p", prose(spec.sentence)),
      spellings(spec),
      eventful && outcomeList(check));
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

function portingTable(specs) {
  const answer = (label, spelling) =>
    h("td", { "data-label": label }, spelling
      ? [h("code", spelling.expected), spelling.remark && h("small", prose(spelling.remark))]
      : h("small", "no twin"));
  const row = (spec) =>
    h("tr",
      h("th", { scope: "row" }, link("rule", spec.rule, [h("b.id", spec.rule), " ", prose(spec.sentence)])),
      answer("TensorFlow", spec.tf),
      answer("JAX", spec.jax));
  const heads = ["Rule", "TensorFlow gives", "JAX gives"].map((text) => h("th", { scope: "col" }, text));
  return h("table.plain.stacking.thirds", h("thead", h("tr", heads)), h("tbody", specs.map(row)));
}

function portingPage() {
  const select = (query) =>
    data.cases.filter((spec) =>
      spec.jax && allows(query.family, familyOf(spec.id))
      && ruleMatches({ id: spec.rule, cases: [spec] }, query.q));
  // Numbers that differ in silence do more harm to a port than an exception or a None does.
  const isLoud = (spec) => [spec.tf, spec.jax].some(({ expected }) => /raises|None/.test(expected));
  const parts = [
    ["Conventions that differ: other values", (spec) => spec.differs && !isLoud(spec)],
    ["Conventions that differ: None and exceptions", (spec) => spec.differs && isLoud(spec)],
    ["Rules that carry over", (spec) => !spec.differs],
  ];
  const render = (specs) =>
    parts.map(([title, belongs]) =>
      specs.some(belongs) && section(title, portingTable(specs.filter(belongs))));
  const conventions = findingsWith("kind", "convention").length > 0
    && link("findings", "", "What single ops give where no derivative exists", { kind: "convention" });
  return {
    title: "Porting from TensorFlow to JAX",
    intro: ["Where the two differ by convention, neither is wrong, yet a port changes its answers. ",
      "Open a rule for both programs side by side, and for whether each subject keeps to it. ",
      conventions],
    body: filtered({ noun: "case", menus: [familyMenu()], select, render }),
  };
}
