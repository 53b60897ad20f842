// The first page: what is unexpected, what changed, then families against subjects.

/** All that fails the gate, other than unexpected findings, which are shown in full. */
function problems() {
  const items = distinct(data.runs.flatMap((run) => run.problems)).map(prose);
  for (const subject of subjects) {
    if (!ran(subject)) items.push([subjectLink(subject), " did not run: ", subject.notRun]);
    else if (!subject.judged) items.push(["Nothing was checked on ", subjectLink(subject), "."]);
  }
  if (!subjects.length) items.push("Nothing was checked.");
  for (const check of data.checks) {
    for (const subject of subjects) {
      const { status, problem, observed, cause } = outcomeOf(check, subject);
      const shown = status === "fail" && findings.get(cause)?.presence[subject.place] === "fail";
      if ((problem || status === "fail") && !shown) {
        const what = problem ? prose(problem) : h("code", observed);
        items.push([link("check", check.id), ` on ${subject.label}: `, what]);
      }
    }
  }
  return items;
}

function verdict(unexpected, troubles) {
  if (unexpected.length || troubles.length) {
    const parts = [
      [unexpected, "unexpected finding"],
      [troubles, "problem"],
    ].map(([{ length }, noun]) => length > 0 && counted(length, noun));
    return h("p.verdict.fail", sign("fail"), h("b", joined(parts, " and ")));
  }
  const withStatus = (status, noun) => {
    const { length } = findingsWith("status", status);
    return length > 0 && link("findings", "", counted(length, noun), { status });
  };
  const accepted = [
    defects.size > 0 && [
      link("defects", "", counted(liveDefects.length, "known defect")),
      defects.size > liveDefects.length &&
        ` live, and ${number(defects.size - liveDefects.length)} only in older releases`,
    ],
    withStatus("noted", "noted difference"),
  ];
  return h(
    "p.verdict.pass",
    sign("pass"),
    h("b", "Nothing unexpected"),
    h("span", joined(accepted, " · ")),
  );
}

/** These fail no run, but a reader who sees only the verdict would take them for nothing. */
function unconfirmedNotice() {
  const affected = subjects.filter(({ unconfirmed }) => unconfirmed.length);
  const each = (subject) => [`${number(subject.unconfirmed.length)} on `, subjectLink(subject)];
  return (
    affected.length > 0 &&
    h(
      "p.notice.inconclusive",
      "Failures that were seen but not confirmed, and count as inconclusive: ",
      joined(affected.map(each), ", "),
      ".",
    )
  );
}

const CARDS_AT_FIRST = 5;
const TOPICS_NAMED = 24;

/** A long fuzzing run has hundreds of findings, and its first few cards do not say where. */
function topicsOf(unexpected) {
  const groups = [...groupBy(unexpected, ({ lead }) => topicOf(lead))];
  const named = groups
    .sort(([, a], [, b]) => b.length - a.length)
    .slice(0, TOPICS_NAMED)
    .map(([topic, { length }]) =>
      link("findings", "", `${topic} (${length})`, { status: "fail", topic }),
    );
  const more = groups.length > named.length && `${number(groups.length - named.length)} more`;
  return h(
    "p.hint.topics",
    named.length > 0 && ["By op or rule: ", joined([...named, more], ", "), ". "],
    link("findings", "", `All ${number(unexpected.length)}`, { status: "fail" }),
  );
}

function unexpectedSections(unexpected, troubles) {
  const [list, cards] = [h("ul.problems"), h("div")];
  const card = (finding) => findingCard(finding, unexpected.length <= 3);
  return [
    troubles.length > 0 &&
      section(
        "Problems",
        list,
        inPortions(list, troubles, (trouble) => h("li", trouble), 10),
      ),
    unexpected.length > 0 &&
      section(
        "Unexpected findings",
        unexpected.length > CARDS_AT_FIRST && topicsOf(unexpected),
        cards,
        inPortions(cards, unexpected, card, CARDS_AT_FIRST),
      ),
  ];
}

// A user's own families have no description.
const FAMILIES = new Map(
  Object.entries({
    watch: "what is tracked",
    none: "None, zeros and errors",
    int: "integers and other dtypes",
    target: "targets, sources and seeds",
    persist: "the life of a tape",
    nest: "several tapes",
    jac: "Jacobians",
    custom: "custom gradients",
    flow: "control flow",
    mode: "tf.function and XLA",
    kink: "ties, edges and NaN",
    tutorial: "what the tutorials teach",
    programs: "generated tape programs",
    probes: "single ops at hard points",
    networks: "graphs of ops under transformations",
    found: "witnesses of known defects",
  }),
);

function familiesMatrix() {
  const families = groupBy(data.checks, (check) => familyOf(check.id));
  const ofSpec = distinct(data.cases.map((spec) => familyOf(spec.id)));
  const names = distinct([...FAMILIES.keys(), ...families.keys()]);
  const rows = names
    .filter((name) => families.has(name))
    .map((family) => ({
      name: family,
      about: FAMILIES.get(family),
      page: ofSpec.includes(family) ? "rules" : "checks",
      query: { family },
      counts: (subject) => tally(families.get(family), subject),
    }));
  if (rows.length > 1) {
    rows.unshift({
      name: "All stored checks",
      page: "checks",
      counts: (s) => tally(data.checks, s),
    });
  }
  if (subjects.some((subject) => total(subject.fuzzed))) {
    const counts = (subject) => (ran(subject) ? subject.fuzzed : {});
    const about = "checks of fresh programs; many may give one finding";
    rows.push({ name: "Fuzzing", about, page: "findings", counts });
  }
  return (
    rows.length > 0 &&
    matrix({
      corner: "Family",
      rows,
      head: ({ name, about, page, query }) => [
        link(page, "", name, query),
        about && h("small", about),
      ],
      cell: (row, subject) => countsCell(row.counts(subject)),
      href: ({ page, query }, { id }) =>
        address(page === "rules" ? "checks" : page, "", { ...query, subject: id }),
      wide: true,
    })
  );
}

function doors() {
  const door = (page, count, noun, about) =>
    count > 0 && h("a", { href: address(page) }, h("b", counted(count, noun)), h("span", about));
  const differing = data.cases.filter(differs);
  return h(
    "nav.doors",
    { "aria-label": "Contents" },
    door("defects", liveDefects.length, "live defect", "With causes and ways round"),
    door("rules", rules.size, "rule", "How the tape behaves"),
    door("porting", differing.length, "difference", "In porting between frameworks"),
    door("ops", ops.size, "op", "By dtype and order"),
    door("findings", findings.size, "finding", "Each with a script to send"),
  );
}

function overviewPage() {
  const unexpected = findingsWith("status", "fail");
  const accepted = [...findings.values()].filter(({ lead }) => lead.status !== "fail");
  const troubles = problems();
  // The findings of one defect look alike, so the first stands for them all.
  const kinds = groupBy(accepted, ({ cause, lead }) => lead.defect ?? cause);
  const leading = [...kinds.values()].slice(0, 8).map(([first]) => first);
  const [families, reach] = [familiesMatrix(), reachMatrix()];
  const recent = data.releases.filter((pair) => shownSubjects().includes(subjects[pair.new]));
  const judged = data.runs.reduce((count, run) => count + run.work.checks, 0);
  return {
    title: "Gradient compatibility",
    intro: [
      `${counted(judged, "check")} of `,
      subjects.length === 1 ? subjects[0].label : counted(subjects.length, "subject"),
      ", against the rules of the tape and the true derivative. ",
      link("runs", "", "How to repeat them"),
    ],
    body: [
      verdict(unexpected, troubles),
      unconfirmedNotice(),
      distinct(data.runs.flatMap((run) => run.remarks)).map((remark) =>
        h("p.notice.inconclusive", prose(remark)),
      ),
      unexpectedSections(unexpected, troubles),
      newestSection(),
      doors(),
      recent.length > 0 && section("What changed", h("ul.comparisons", recent.map(comparisonSummary))),
      families && section("Passes, by family", families),
      reach && section("What was covered", reach),
      strengthSection(),
      accepted.length > 0 &&
        section(
          "Known and noted findings",
          findingsMatrix(leading),
          accepted.length > leading.length &&
            h("p", link("findings", "", `All ${counted(findings.size, "finding")}`)),
        ),
    ],
  };
}
