// Stored checks: the spec cases and the frozen corpus.

const checkMatches = (check, search) =>
  matches(search, check.id, check.rule, check.op, check.dtype, cases.get(check.id)?.sentence);

function checksMatrix(rows, options = {}) {
  return matrix({
    corner: "Check",
    rows,
    head: ({ id, rule, op, dtype }) => [
      link("check", id),
      h("small", joined([rule, op, dtype], " · ")),
    ],
    cell: (check, subject) => statusCell(outcomeOf(check, subject).status),
    href: (check) => address("check", check.id),
    size: 200,
    ...options,
  });
}

function checksPage() {
  const select = (query) => {
    const columns = chosenSubjects(query);
    return data.checks.filter(
      (check) =>
        allows(query.family, familyOf(check.id)) &&
        ["op", "dtype", "order"].every((key) => allows(query[key], check[key])) &&
        checkMatches(check, query.q) &&
        (!query.cause || findings.get(query.cause)?.checks.includes(check.id)) &&
        columns.some((subject) => allows(query.status, outcomeOf(check, subject).status)),
    );
  };
  const families = distinct(data.checks.map((check) => familyOf(check.id)));
  return {
    title: "Checks",
    intro: "Every stored check: the spec cases, and the generated programs that each run replays.",
    body: filtered({
      noun: "check",
      menus: [
        menu("family", "Family", families),
        subjectMenu(),
        statusMenu(),
        menu("cause", "Cause", []),
        menu("op", "Op", []),
        menu("dtype", "Dtype", []),
        menu("order", "Order", []),
      ],
      select,
      render: (rows) => checksMatrix(rows),
    }),
  };
}

/** What each subject made of a check. Subjects on which it ended alike share a line. */
function outcomeList(check) {
  const line = ([{ status, reason, observed, cause, problem }, members]) =>
    h(
      "li",
      pill(status),
      h(
        "div",
        h(
          "p",
          joined(
            members.map((subject) => subject.label),
            ", ",
          ),
        ),
        observed && status !== "pass" && h("p", "Observed ", h("code", observed)),
        reason && hint(prose(reason)),
        problem && h("p.notice.fail", prose(problem)),
        findings.has(cause) &&
          h(
            "p",
            h("a", { href: findingAddress(findings.get(cause), members[0]) }, "Finding and script"),
          ),
      ),
    );
  // Passes differ only by rounding.
  const likeness = (subject) => {
    const outcome = outcomeOf(check, subject);
    return outcome.status === "pass" && !outcome.problem ? "pass" : outcome;
  };
  const groups = [...groupBy(subjects, likeness).values()];
  return h(
    "ul.outcomes",
    groups.map((members) => line([outcomeOf(check, members[0]), members])),
  );
}

/** A case in each framework's words, side by side. */
function spellings(spec) {
  const side = (title, { source, expected, remark }) =>
    h(
      "div",
      listing({ title, text: source, what: "case", python: true }),
      h("p.gives", h("span", "Expected"), h("code", expected), remark && h("small", prose(remark))),
    );
  return h(
    "div.twins",
    side("TensorFlow", spec.tf),
    TWINS.map(([name, title]) => spec[name] && side(title, spec[name])),
    !hasTwin(spec) && h("p.empty", "This case has no twin in another framework."),
  );
}

function checkPage(id) {
  const check = checks.get(id);
  if (!check) return null;
  const spec = cases.get(id);
  return {
    title: id,
    parent: "checks",
    intro: spec && prose(spec.sentence),
    body: [
      facts(
        ["Family", link("checks", "", familyOf(id), { family: familyOf(id) })],
        ["Rule", rules.has(check.rule) ? ruleHeading(rules.get(check.rule)) : check.rule],
        ["Op", opLink(check.op)],
        ["Dtype", check.dtype],
      ),
      spec && section("Case", spellings(spec)),
      section("Results", outcomeList(check)),
    ],
  };
}
