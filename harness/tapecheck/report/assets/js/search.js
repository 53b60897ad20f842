// One search over ops, defects, rules, findings and checks. The exact match comes first.

function searchPage(_, { q = "" }) {
  const size = 20;
  const words = q.replace(/\b(tf|tensorflow|jnp|np)\./g, "");
  const named = opsNamed(q).filter((op) => ops.has(op));
  const found = distinct([...named, ...[...ops.keys()].filter((op) => matches(words, op))]);
  // Nearly every case calls `watch` and `gradient`, so code is searched only if prose has nothing.
  const says = ({ id, cases: specs }) => matches(words, id, specs.map((x) => [x.id, x.sentence]));
  const said = [...rules.values()].filter(says);
  const isMeant = ({ id, key, members }) =>
    id && (defectMatches(key, words) || members.some((x) => isAbout({ id: x.cause, op: x.lead.op }, named)));
  const parts = [
    ["op", found.map((op) => [op, ops.get(op)]), opsMatrix],
    ["defect", defectsOn(subjects).filter(isMeant), defectsMatrix],
    ["rule", said.length ? said : [...rules.values()].filter((x) => ruleMatches(x, q)), rulesMatrix],
    ["finding", [...findings.values()].filter((x) => findingMatches(x, words)), findingsMatrix],
    ["check", data.checks.filter((check) => checkMatches(check, words)), checksMatrix],
  ].filter(([, rows]) => q && rows.length);
  const notice = /\b(gpu|cuda)\b/i.test(q) && gpuNotice();
  const nothing = q ? `Nothing matches “${q}”.` : "Type an op, a rule or a few words.";
  return {
    title: "Search",
    body: [
      notice,
      parts.map(([noun, rows, show]) => section(counted(rows.length, noun), show(rows, { size }))),
      !parts.length && !notice && h("p.empty", nothing),
    ],
  };
}
