// Known defects, the worst first. One often shows as several findings; `defects.py` groups them.

const defects = new Map(
  data.defects.map((defect) => [
    defect.key,
    { ...defect, members: defect.causes.map((cause) => findings.get(cause)) },
  ]),
);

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

const defectAddress = (key, subject = null) => address("defect", key, { subject: subject?.id });

/** Where each of a defect's findings stands on a subject, which may fail for another reason. */
function defectCounts(key, subject) {
  const standing = ({ sightings, presence }) => {
    const own = sightings.find((sighting) => sighting.subject === subject.place);
    const status = presence[subject.place];
    return { [status === "known" && own.defect !== key ? "other" : status]: 1 };
  };
  return sum(defects.get(key).members.map(standing));
}

const isLiveOn = (key, subject) => Boolean(defectCounts(key, subject).known);

const seriesOf = ({ version }) => version.split(".").slice(0, 2).join(".");

/** Each library's newest release that ran, in all its modes and patches. */
const newest = [...groupBy(subjects.filter(ran), ({ title }) => title).values()].map((library) =>
  library.filter((subject) => seriesOf(subject) === seriesOf(library.at(-1))),
);
const liveIn = (release) =>
  [...defects.keys()].filter((key) => release.some((subject) => isLiveOn(key, subject)));
const liveDefects = liveIn(newest.flat());

const topicsOfDefect = (key) => distinct(defects.get(key).members.map(({ lead }) => topicOf(lead)));
const defectMatches = (key, search) => {
  const { title, members } = defects.get(key);
  return matches(
    search,
    key,
    title,
    members.map(({ cause, lead }) => [cause, lead.op, lead.rule]),
  );
};

function defectsMatrix(keys, options = {}) {
  const head = (key) => {
    const { members, title, severity, id } = defects.get(key);
    // The catalogue's titles name their ops, and a user's reasons may not.
    const topics = id ? [] : topicsOfDefect(key);
    const more = topics.length > 4 && `${topics.length - 4} more`;
    const named = topics.length > 0 && [h("b", joined([...topics.slice(0, 4), more], ", ")), ": "];
    return [
      h("a.clamped", { href: defectAddress(key) }, named, prose(title)),
      h("small", joined([severityTag(severity), counted(members.length, "finding")], " ")),
    ];
  };
  return matrix({
    corner: "Defect",
    rows: keys,
    head,
    cell: (key, subject) => summaryCell(defectCounts(key, subject)),
    href: (key, subject) => defectAddress(key, isLiveOn(key, subject) ? subject : null),
    ...options,
  });
}

const SEVERITIES = {
  high: "A plain gradient of real numbers is silently wrong or NaN, at values that training meets.",
  medium: "Only in a higher order, another way of differentiating or complex numbers; or it raises.",
  low: "Only at extreme magnitudes or on empty shapes.",
};

function defectsPage() {
  // Those that the newest releases have mended come after the others.
  const select = (query) =>
    distinct([...liveDefects, ...defects.keys()]).filter(
      (key) =>
        defectMatches(key, query.q) &&
        allows(query.severity, defects.get(key).severity) &&
        chosenSubjects(query).some((subject) => isLiveOn(key, subject)),
    );
  return {
    title: "Known defects",
    intro: "Findings with one root cause count as one. The worst come first, and the mended last.",
    body: [
      facts(...Object.entries(SEVERITIES).map(([name, means]) => [severityTag(name), means])),
      filtered({
        noun: "defect",
        menus: [subjectMenu(), menu("severity", "Severity", Object.keys(SEVERITIES))],
        select,
        render: (keys) => defectsMatrix(keys),
      }),
    ],
  };
}

const WAYS = {
  gradient: "Gradient",
  second: "Second derivative",
  forward: "Forward mode",
  jacobian: "Jacobian",
};
const orderOfWay = (way) => (way === "second" || way.includes("_over_") ? 2 : 1);

/** Each way of differentiating and dtype in which some sightings were replayed and failed. */
const liveCells = (sightings) =>
  sightings.flatMap(({ reach }) =>
    ["ordinary", "extreme"].flatMap((where) =>
      Object.entries(reach?.[where] ?? {}).flatMap(([way, dtypes]) =>
        dtypes.map((dtype) => ({ way, dtype, where })),
      ),
    ),
  );

function liveGrid(sightings) {
  const cells = liveCells(sightings);
  const dtypes = (way, where) => {
    const at = (place) => cells.filter((cell) => cell.way === way && cell.where === place);
    const ordinary = at("ordinary").map(({ dtype }) => dtype);
    const own = at(where).filter(({ dtype }) => where === "ordinary" || !ordinary.includes(dtype));
    return distinct(own.map(({ dtype }) => dtype)).join(", ") || "–";
  };
  const row = (way) =>
    h(
      "tr",
      h("th", { scope: "row" }, WAYS[way] ?? way.replaceAll("_", " ")),
      ["ordinary", "extreme"].map((where) => h("td", dtypes(way, where))),
    );
  const heads = columnHeads("Live in", "At ordinary values", "Only at extreme ones");
  const ways = distinct(cells.map(({ way }) => way));
  return ways.length > 0 && h("table.plain.live", heads, h("tbody", ways.map(row)));
}

function defectPage(name, query) {
  const defect = defects.get(name);
  if (!defect) return null;
  const { key, members } = defect;
  const shown = members.flatMap((finding) =>
    finding.sightings.filter((s) => s.defect === key).map((sighting) => ({ finding, sighting })),
  );
  const isChosen = ({ sighting }) => subjects[sighting.subject].id === query.subject;
  const { finding, sighting } = shown.find(isChosen) ?? shown[0];
  const subject = subjects[sighting.subject];
  return {
    title: defect.title,
    parent: "defects",
    intro: [severityTag(defect.severity), SEVERITIES[defect.severity]],
    body: [
      defect.id && facts(...defectFacts(defect)),
      section(
        "Where it is live",
        tiles(
          (other) => summaryCell(defectCounts(key, other)),
          (other) => isLiveOn(key, other) && defectAddress(key, other),
          subject,
        ),
        liveGrid(shown.map(({ sighting }) => sighting)),
      ),
      sightingSections(finding, sighting, h("p", prose(sighting.summary))),
      section(counted(members.length, "finding"), findingsMatrix(members)),
    ],
  };
}
