// Findings: one entry a cause, whichever subjects show it.

const ruleLink = (id) => (rules.has(id) ? link("rule", id) : id);
const ruleHeading = ({ id, sentence }) => link("rule", id, [h("b.id", id), " ", prose(sentence)]);
const opLink = (op) => op && link("op", op);
const findingAddress = (finding, subject) => {
  const shows = finding.sightings.some((sighting) => sighting.subject === subject.place);
  return address("finding", finding.cause, { subject: shows && subject.id });
};

const findingMatches = (finding, search) =>
  matches(
    search,
    finding.cause,
    finding.sightings.map((s) => [
      s.summary,
      s.op,
      s.rule,
      s.dtype,
      s.kind,
      s.reason,
      subjects[s.subject].label,
    ]),
  );

/** The summary, with the op or the case that it begins with set off for the eye. */
function findingName({ cause, lead: { summary, op } }) {
  const head = [op, cause].find((name) => name && summary.startsWith(name)) ?? "";
  return summary ? [head && h("b", head), prose(summary.slice(head.length))] : cause;
}

function findingTraits({ summary, op, rule, kind, dtype, order, severity }) {
  const traits = [!summary.startsWith(op) && op, rule, KINDS[kind], dtype, orderName(order)];
  return joined([severity && `${severity} severity`, ...traits], " · ");
}

/** With a `subject`, each row speaks of that one and leads to it. */
function findingsMatrix(rows, { subject, ...options } = {}) {
  return matrix({
    corner: "Finding",
    rows,
    head: (finding) => {
      const own = finding.sightings.find((s) => s.subject === subject?.place);
      const seen = { ...finding, lead: own ?? finding.lead };
      const href = own ? findingAddress(finding, subject) : address("finding", finding.cause);
      return [h("a.clamped", { href }, findingName(seen)), h("small", findingTraits(seen.lead))];
    },
    cell: (finding, subject) => statusCell(finding.presence[subject.place]),
    href: findingAddress,
    size: 1000,
    ...options,
  });
}

function findingsPage() {
  const everySighting = data.findings.flatMap((finding) => finding.sightings);
  const liveWhere = (sighting) => [
    sighting,
    ...liveCells([sighting]).map(({ way, dtype }) => ({ dtype, order: orderOfWay(way) })),
  ];
  const offered = (field) =>
    distinct(everySighting.flatMap(liveWhere).map((each) => each[field])).sort();
  const select = (query) =>
    [...findings.values()].filter(
      (finding) =>
        findingMatches(finding, query.q) &&
        finding.sightings.some(
          (s) =>
            allows(query.subject, subjects[s.subject].id) &&
            allows(query.status, s.status) &&
            allows(query.defect, s.defect) &&
            allows(query.severity, s.severity) &&
            allows(query.topic, topicOf(s)) &&
            allows(query.kind, s.kind) &&
            liveWhere(s).some(
              ({ dtype, order }) => allows(query.dtype, dtype) && allows(query.order, order),
            ),
        ),
    );
  return {
    title: "Findings",
    intro:
      "One entry for each way of failing, with a script that shows it; one defect may give " +
      "several. The unexpected come first, then the worst.",
    body: filtered({
      noun: "finding",
      menus: [
        subjectMenu(),
        statusMenu(FAILING),
        menu(
          "kind",
          "Kind",
          offered("kind").map((kind) => [kind, KINDS[kind]]),
        ),
        menu("severity", "Severity", ["high", "medium", "low"]),
        menu("dtype", "Dtype", offered("dtype")),
        menu("order", "Order", offered("order")),
        menu("defect", "Defect", []),
        menu("topic", "Op or rule", []),
      ],
      select,
      render: (rows, query) => {
        const defect = query.defect && defects.get(query.defect);
        const account = defect && [
          h("p.statement", prose(defect.title)),
          defect.id && facts(...defectFacts(defect, sightingsOn(defect.key, subjects)[0])),
        ];
        return [account, findingsMatrix(rows, { subject: subjectNamed(query.subject) })];
      },
    }),
  };
}

function contrast({ observed, expected, status }) {
  return h(
    "div.contrast",
    h(status === "noted" ? "div.noted" : "div.fail", h("span", "Observed"), h("code", observed)),
    h("div.pass", h("span", "Expected"), h("code", expected)),
  );
}

function scriptListing({ source, file, subject }) {
  const href = file ?? `data:text/x-python;charset=utf-8,${encodeURIComponent(source)}`;
  const action = h(
    "a.button",
    { href, download: file?.split("/").pop() ?? "finding.py" },
    "Download",
  );
  const title = `Script for ${subjects[subject].label}`;
  return source && listing({ title, text: source, what: "script", python: true, action });
}

/** An unexpected finding in full, for the first page. */
function findingCard(finding, open) {
  const { cause, lead, sightings } = finding;
  const failing = sightings.filter(({ status }) => status === "fail");
  return h(
    "article.card",
    h("h3", h("a.clamped", { href: address("finding", cause) }, findingName(finding))),
    hint(
      findingTraits(lead),
      " · on ",
      joined(
        failing.map(({ subject }) => subjectLink(subjects[subject])),
        ", ",
      ),
    ),
    contrast(lead),
    lead.advice && hint(prose(lead.advice)),
    lead.source && h("details", { open }, h("summary", "Script"), scriptListing(lead)),
  );
}

/** The first later release, in the same mode and on the same device, on which the check passes. */
function laterPass(finding, subject) {
  return subjects.find(
    (other) =>
      other.place > subject.place &&
      finding.presence[other.place] === "pass" &&
      ["title", "mode", "device"].every((field) => other[field] === subject[field]),
  );
}

function upstreamSection(finding, sighting) {
  const subject = subjects[sighting.subject];
  const fixed = laterPass(finding, subject);
  const [before, after] = sighting.issue;
  const tracker =
    subject.tracker &&
    h("a.button", { href: subject.tracker, rel: "noreferrer" }, `${subject.title} tracker`);
  const text = before + sighting.source + after;
  return section(
    "Report it upstream",
    fixed && hint("The same check passes on ", subjectLink(fixed), ", so try upgrading first."),
    listing({ title: "Issue text, in Markdown", text, what: "issue", action: tracker }),
  );
}

function sightingSections(finding, sighting, details) {
  return [
    section(
      `On ${subjects[sighting.subject].label}`,
      h(
        "div.beside",
        h("div", contrast(sighting), details),
        sighting.curve !== null && plot(finding.curves[sighting.curve]),
      ),
      scriptListing(sighting),
    ),
    sighting.source && sighting.kind !== "convention" && upstreamSection(finding, sighting),
  ];
}

function findingPage(cause, query) {
  const finding = findings.get(cause);
  if (!finding) return null;
  const { sightings, presence } = finding;
  const sighting = sightings.find((s) => subjects[s.subject].id === query.subject) ?? finding.lead;
  const subject = subjects[sighting.subject];
  const affected = (other) => FAILING.includes(presence[other.place]);
  const shownBy = finding.checks.slice(0, 3).map((id) => link("check", id));
  const everyCheck = link("checks", "", `all ${number(finding.checks.length)}`, { cause });
  const defect = defects.get(sighting.defect);
  const kin = defect?.members.length ?? 1;
  const details = facts(
    ...(defect?.id
      ? [["Defect", prose(defect.title)], ...defectFacts(defect, sighting)]
      : [[sighting.status === "known" ? "Accepted because" : "Entry", prose(sighting.reason)]]),
    ["Basis", prose(sighting.basis)],
    ["Same defect", kin > 1 && h("a", { href: defectAddress(defect.key) }, counted(kin, "finding"))],
    ["The gate", prose(sighting.advice)],
    ["Op", opLink(sighting.op)],
    ["Rule", ruleLink(sighting.rule)],
    ["Stored checks", joined([...shownBy, finding.checks.length > 3 && everyCheck], ", ")],
    ["Cause", h("code", cause)],
  );
  return {
    title: sighting.summary || cause,
    parent: "findings",
    intro: [
      pill(sighting.status),
      severityTag(sighting.severity),
      tag(KINDS[sighting.kind]),
      tag(sighting.dtype),
      tag(orderName(sighting.order)),
    ],
    body: [
      section(
        `Seen on ${counted(sightings.length, "subject")}`,
        tiles(
          (other) => statusCell(presence[other.place]),
          (other) => affected(other) && findingAddress(finding, other),
          subject,
        ),
        liveGrid([sighting]),
      ),
      sightingSections(finding, sighting, details),
    ],
  };
}
