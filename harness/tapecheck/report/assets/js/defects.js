// Known defects, the worst first. One often shows as several findings; `defects.py` groups them.

const defects = new Map(
  data.defects.map((defect) => [
    defect.key,
    { ...defect, members: defect.causes.map((cause) => findings.get(cause)) },
  ]),
);

/** The defect that a link names, by its key or by the reason that accepts it. */
const defectNamed = (name) =>
  defects.get(name) ?? [...defects.values()].find(({ reasons }) => reasons.includes(name));

const severityTag = (severity) => severity && h(`span.tag.${severity}`, `${severity} severity`);

function defectFacts({ root_cause, workaround, confirmed, reports = [] }) {
  const thread = (report) => {
    const href = `https://github.com/${report.replace("#", "/issues/")}`;
    return h("a", { href, rel: "noreferrer" }, report);
  };
  return [
    ["Root cause", prose(root_cause)],
    ["Way round", prose(workaround)],
    ["Confirmed by", confirmed],
    ["Public reports", joined(reports.map(thread), ", ")],
  ];
}

const defectAddress = (key, subject = null) =>
  address("findings", "", { defect: key, subject: subject?.id });

/** Where each of a defect's findings stands on a subject, which may fail for another reason. */
function defectCounts(key, subject) {
  const standing = ({ sightings, presence }) => {
    const own = sightings.find((sighting) => sighting.subject === subject.place);
    const status = presence[subject.place];
    return { [status === "known" && own.defect !== key ? "other" : status]: 1 };
  };
  return sum(defects.get(key).members.map(standing));
}

function defectsMatrix(keys, options = {}) {
  const head = (key) => {
    const { members, title, severity } = defects.get(key);
    const topics = distinct(members.map(({ lead }) => topicOf(lead)));
    const more = topics.length > 4 && `${topics.length - 4} more`;
    const named = topics.length > 0 && [h("b", joined([...topics.slice(0, 4), more], ", ")), ": "];
    const href = members.length > 1 ? defectAddress(key) : address("finding", members[0].cause);
    return [
      h("a.clamped", { href }, named, prose(title)),
      h("small", joined([severityTag(severity), counted(members.length, "finding")], " ")),
    ];
  };
  return matrix({
    corner: "Defect",
    rows: keys,
    head,
    cell: (key, subject) => summaryCell(defectCounts(key, subject)),
    href: (key, subject) => defectAddress(key, defectCounts(key, subject).known ? subject : null),
    ...options,
  });
}

function defectsPage() {
  const select = (query) =>
    [...defects.keys()].filter(
      (key) =>
        matches(
          query.q,
          key,
          defects.get(key).title,
          defects.get(key).members.map(({ cause, lead }) => [cause, lead.op, lead.rule]),
        ) && chosenSubjects(query).some((subject) => defectCounts(key, subject).known),
    );
  return {
    title: "Known defects",
    intro:
      "One defect often shows in several ways: at another order or dtype, or in an op that " +
      "calls the faulty one. Findings with one root cause count as one here, the worst first.",
    body: filtered({
      noun: "defect",
      menus: [subjectMenu()],
      select,
      render: (keys) => defectsMatrix(keys),
    }),
  };
}
