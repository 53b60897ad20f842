// Known defects. One often shows as several findings, which are all accepted for the same reason.

/** An expectation that gives no reason joins its finding to no other. */
const defectKey = (cause, { status, reason }) => status === "known" && (reason || cause);

const defects = new Map();
for (const finding of findings.values()) {
  for (const key of distinct(finding.sightings.map((s) => defectKey(finding.cause, s)))) {
    if (!defects.has(key)) defects.set(key, []);
    defects.get(key).push(finding);
  }
}

const defectAddress = (key, subject = null) =>
  address("findings", "", { defect: key, subject: subject?.id });

/** Where each of a defect's findings stands on a subject, which may fail for another reason. */
function defectCounts(key, subject) {
  const standing = ({ cause, sightings, presence }) => {
    const own = sightings.find((sighting) => sighting.subject === subject.place);
    const status = presence[subject.place];
    return { [status === "known" && defectKey(cause, own) !== key ? "other" : status]: 1 };
  };
  return sum(defects.get(key).map(standing));
}

function defectsMatrix(keys, options = {}) {
  const head = (key) => {
    const members = defects.get(key);
    const topics = distinct(members.map(({ lead }) => topicOf(lead)));
    const more = topics.length > 4 && `${topics.length - 4} more`;
    const named = topics.length > 0 && [h("b", joined([...topics.slice(0, 4), more], ", ")), ": "];
    const href = members.length > 1 ? defectAddress(key) : address("finding", members[0].cause);
    return [
      h("a.clamped", { href }, named, prose(key)),
      h("small", counted(members.length, "finding")),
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
          defects.get(key).map(({ cause, lead }) => [cause, lead.op, lead.rule]),
        ) && chosenSubjects(query).some((subject) => defectCounts(key, subject).known),
    );
  return {
    title: "Known defects",
    intro:
      "One defect often shows in several ways: at another order or dtype, or in an op that " +
      "calls the faulty one. Findings that are accepted for the same reason count as one here.",
    body: filtered({
      noun: "defect",
      menus: [subjectMenu()],
      select,
      render: (keys) => defectsMatrix(keys),
    }),
  };
}
