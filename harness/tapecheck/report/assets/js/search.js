// One search over ops, rules, findings and checks.

function searchPage(_, { q }) {
  const size = 20;
  const parts = [
    ["op", [...ops].filter(([op]) => matches(q, op)), opsMatrix],
    ["rule", [...rules.values()].filter((rule) => ruleMatches(rule, q)), rulesMatrix],
    ["finding", [...findings.values()].filter((each) => findingMatches(each, q)), findingsMatrix],
    ["check", data.checks.filter((check) => checkMatches(check, q)), checksMatrix],
  ].filter(([, rows]) => q && rows.length);
  const nothing = q ? `Nothing matches “${q}”.` : "Type an op, a rule or a few words.";
  return {
    title: "Search",
    body: parts.length
      ? parts.map(([noun, rows, show]) => section(counted(rows.length, noun), show(rows, { size })))
      : h("p.empty", nothing),
  };
}
