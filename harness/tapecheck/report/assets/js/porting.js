// The guide for porting: what each framework gives, rule by rule.

/** Without the library's usual dtype, which would make every pair of answers look different. */
const bare = (value, dtype) => value.replace(new RegExp(`\\b${dtype}\\(([^()]*)\\)`, "g"), "$1");

/** Numbers that change in silence do more harm to a port than an exception or a None does. */
function numbersDiffer(spec) {
  if (/None|IndexedSlices/.test(spec.tf.expected)) return false;
  const numbers = ({ expected }) =>
    expected.match(/-?\b(\d+\.\d+(e[+-]\d+)?|\d+e[+-]\d+|nan|inf)\b/g) ?? [];
  const ours = numbers(spec.tf);
  const isOther = (theirs) =>
    ours.length === theirs.length &&
    ours.some((value, index) => value !== theirs[index] && +value !== +theirs[index]);
  return TWINS.some(([name]) => spec[name] && isOther(numbers(spec[name])));
}

const PORTING_PARTS = [
  ["Conventions that change the numbers", (spec) => differs(spec) && numbersDiffer(spec)],
  ["Other conventions that differ", (spec) => differs(spec) && !numbersDiffer(spec)],
  ["Rules that carry over", (spec) => !differs(spec)],
];

/** A case's sentence may lean on the one before, so cases stand under their rule. */
function portingTable(specs) {
  const answer = (label, value, remark) =>
    h("td", { "data-label": label }, h("code", value), remark && h("small", prose(remark)));
  const twins = TWINS.filter(([name]) => data.cases.some((spec) => spec[name]));
  const twin = (spec) => ([name, title, dtype]) =>
    spec[name]
      ? answer(title, bare(spec[name].expected, dtype), spec[name].remark)
      : h("td", { "data-label": title }, h("small", "No twin"));
  const row = (spec) =>
    h(
      "tr",
      h("th", { scope: "row" }, nameOf(spec.id).replaceAll("_", " ")),
      answer("TensorFlow", bare(spec.tf.expected, "float32")),
      twins.map(twin(spec)),
    );
  const group = ([id, members]) =>
    h(
      "tbody",
      h("tr", h("th", { scope: "rowgroup", colspan: 2 + twins.length }, ruleHeading(rules.get(id)))),
      members.map(row),
    );
  return h(
    "table.plain.stacking.porting",
    columnHeads(
      "Rule and case",
      "TensorFlow gives (float32)",
      ...twins.map(([, title, dtype]) => `${title} gives (${dtype})`),
    ),
    [...groupBy(specs, (spec) => spec.rule)].map(group),
  );
}

function portingPage() {
  const select = (query) =>
    data.cases.filter(
      (spec) =>
        hasTwin(spec) &&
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
    title: "Porting between TensorFlow, JAX and PyTorch",
    intro: [
      "Where they differ by convention, none is wrong, yet a port changes its answers. ",
      "Open a rule for the programs side by side, and for whether each subject keeps to it. ",
      conventions,
    ],
    body: filtered({ noun: "case", menus: [familyMenu()], select, render }),
  };
}
