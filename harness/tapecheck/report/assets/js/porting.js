// The guide for porting: what TensorFlow and JAX each give, rule by rule.

/** Without the library's usual dtype, which would make every pair of answers look different. */
const bare = (value, dtype) => value.replace(new RegExp(`\\b${dtype}\\(([^()]*)\\)`, "g"), "$1");

/** Numbers that change in silence do more harm to a port than an exception or a None does. */
function numbersDiffer(spec) {
  if (/None|IndexedSlices/.test(spec.tf.expected)) return false;
  const [ours, theirs] = [spec.tf, spec.jax].map(
    ({ expected }) => expected.match(/-?\b(\d+\.\d+(e[+-]\d+)?|\d+e[+-]\d+|nan|inf)\b/g) ?? [],
  );
  return (
    ours.length === theirs.length &&
    ours.some((value, index) => value !== theirs[index] && +value !== +theirs[index])
  );
}

const PORTING_PARTS = [
  ["Conventions that change the numbers", (spec) => spec.differs && numbersDiffer(spec)],
  ["Other conventions that differ", (spec) => spec.differs && !numbersDiffer(spec)],
  ["Rules that carry over", (spec) => !spec.differs],
];

/** A case's sentence may lean on the one before, so cases stand under their rule. */
function portingTable(specs) {
  const answer = (label, value, remark) =>
    h("td", { "data-label": label }, h("code", value), remark && h("small", prose(remark)));
  const row = ({ id, tf, jax }) =>
    h(
      "tr",
      h("th", { scope: "row" }, nameOf(id).replaceAll("_", " ")),
      answer("TensorFlow", bare(tf.expected, "float32")),
      answer("JAX", bare(jax.expected, "float64"), jax.remark),
    );
  const group = ([id, members]) =>
    h(
      "tbody",
      h("tr", h("th", { scope: "rowgroup", colspan: 3 }, ruleHeading(rules.get(id)))),
      members.map(row),
    );
  return h(
    "table.plain.stacking.porting",
    columnHeads("Rule and case", "TensorFlow gives (float32)", "JAX gives (float64)"),
    [...groupBy(specs, (spec) => spec.rule)].map(group),
  );
}

function portingPage() {
  const select = (query) =>
    data.cases.filter(
      (spec) =>
        spec.jax &&
        allows(query.family, familyOf(spec.id)) &&
        ruleMatches(rules.get(spec.rule), query.q),
    );
  const render = (specs) =>
    PORTING_PARTS.map(
      ([title, belongs]) =>
        specs.some(belongs) && section(title, portingTable(specs.filter(belongs))),
    );
  const conventions =
    findingsWith("kind", "convention").length > 0 &&
    link("findings", "", "What ops give where no derivative exists", { kind: "convention" });
  return {
    title: "Porting from TensorFlow to JAX",
    intro: [
      "Where the two differ by convention, neither is wrong, yet a port changes its answers. ",
      "Open a rule for both programs side by side, and for whether each subject keeps to it. ",
      conventions,
    ],
    body: filtered({ noun: "case", menus: [familyMenu()], select, render }),
  };
}
