// Known defects, those that models meet first. One often shows as several findings; `defects.py` groups them.

const defects = new Map(
  data.defects.map((defect) => [
    defect.key,
    { ...defect, members: defect.causes.map((cause) => findings.get(cause)) },
  ]),
);

const severityTag = (severity) => severity && h(`span.tag.${severity}`, `${severity} severity`);

const SEVERITIES = {
  high: "A plain gradient of real numbers is silently wrong or NaN, at values that training meets.",
  medium: "Only in a higher order, another way of differentiating or complex numbers; or it raises.",
  low: "Only at extreme magnitudes or on empty shapes, or only a loss of accuracy.",
};
const gravity = (severity) => [...Object.keys(SEVERITIES), severity].indexOf(severity);
const worstOf = (some) => some.map(({ severity }) => severity).sort((a, b) => gravity(a) - gravity(b))[0];

/** The order of `importance` in exposure.py, for severities that are those of what is on show. */
function byImportance(...pair) {
  const [a, b] = pair.map(({ exposure: { steps = [], fires = [], near = [] } = {}, severity }) => [
    !fires.length,
    !steps.length,
    gravity(severity),
    -steps.length,
    -near.length,
  ]);
  return a.map((part, index) => part - b[index]).find(Boolean) ?? 0;
}

function modelsMet({ id, exposure: { steps = [], fires = [], fields = [] } = {} }) {
  if (!steps.length) return id && "Touches no model of the zoo";
  const fired = fires.length ? `, and fires in ${fires.length}` : "";
  return `Touches ${counted(steps.length, "model")} of the zoo${fired}: ${fields.join(", ")}`;
}

/** The way round is that of the release on which the sighting was made. */
function defectFacts(defect, { workaround }) {
  const { root_cause, confirmed, reports = [] } = defect;
  const thread = (report) => {
    const href = `https://github.com/${report.replace("#", "/issues/")}`;
    return h("a", { href, rel: "noreferrer" }, report);
  };
  return [
    ["Root cause", prose(root_cause)],
    ["Way round", prose(workaround ?? "")],
    ["Models", joined([modelsMet(defect), defect.exposure?.steps?.join(", ")], ". ")],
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
  const counts = sum(defects.get(key).members.map(standing));
  const isInherited = !counts.known && sightingsOn(key, enginesOf(subject)).length > 0;
  return isInherited ? { inherited: 1 } : counts;
}

/** The newest releases of the framework on which a subject runs. */
const enginesOf = ({ engine }) => latest.filter((s) => ran(s) && s.library === engine);

const sightingsOn = (key, some) =>
  defects
    .get(key)
    .members.flatMap(({ sightings }) => sightings)
    .filter((s) => s.defect === key && some.some(({ place }) => place === s.subject));

const isLiveOn = (key, subject) => sightingsOn(key, [subject]).length > 0;

/** The defects of some subjects, each as it is there, in order. With a dtype, those of gradients. */
function defectsOn(some, { dtype, chosen, inherits } = {}) {
  const places = inherits ? [...some, ...some.flatMap(enginesOf)] : some;
  const showsIn = (sighting) =>
    liveCells([sighting]).some((cell) => cell.dtype === dtype && cell.way === "gradient");
  const suits = (s) => (!dtype || showsIn(s)) && (!chosen || chosen.includes(s.op));
  return [...defects.values()]
    .map((defect) => ({ ...defect, seen: sightingsOn(defect.key, places).filter(suits) }))
    .filter(({ seen }) => seen.length)
    .map((defect) => ({ ...defect, severity: worstOf(defect.seen) }))
    .sort(byImportance);
}

const seriesOf = ({ version }) => version.split(".").slice(0, 2).join(".");

/** Each library's newest release that ran, in all its modes and patches. */
const newest = [...groupBy(subjects.filter(ran), ({ title }) => title).values()].map((library) =>
  library.filter((subject) => seriesOf(subject) === seriesOf(library.at(-1))),
);
const liveDefects = defectsOn(newest.flat());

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

/** Each row is a defect as `defectsOn` gives it. */
function defectsMatrix(rows, options = {}) {
  const head = (defect) => {
    const { key, seen, title, severity, id } = defect;
    // The catalogue's titles name their ops, and a user's reasons may not.
    const topics = id ? [] : topicsOfDefect(key);
    const more = topics.length > 4 && `${topics.length - 4} more`;
    const named = topics.length > 0 && [h("b", joined([...topics.slice(0, 4), more], ", ")), ": "];
    const href = defectAddress(key, subjects[seen[0].subject]);
    return [
      h("a.clamped", { href }, named, prose(title)),
      h("small", joined([severityTag(severity), modelsMet(defect)], " ")),
      options.advises && seen[0].workaround && h("small.way", "Way round: ", prose(seen[0].workaround)),
    ];
  };
  return matrix({
    corner: "Defect",
    rows,
    head,
    cell: ({ key }, subject) => summaryCell(defectCounts(key, subject)),
    href: ({ key }, subject) => defectAddress(key, isLiveOn(key, subject) ? subject : null),
    ...options,
  });
}

function chosenReleases(query) {
  const some = query.subject || query.releases ? chosenSubjects(query) : newest.flat();
  return some.filter(({ library }) => allows(query.library, library));
}

/** What a short list cannot show by itself: that nothing looked. */
function notChecked(query) {
  const some = chosenReleases(query).filter(ran);
  const judged = some.flatMap((subject) => [...judgedChecks(subject)]);
  const own = new Set(judged.map(({ op }) => op));
  const inDtype = new Set(judged.filter(({ dtype }) => dtype === query.dtype).map(({ op }) => op));
  const missing = namesIn(query.ops).filter((name) => !opsNamed(name).some((op) => own.has(op)));
  const front = query.subject && some.find(({ engine }) => engine);
  return [
    missing.length > 0 && `Not checked, so nothing is known of: ${missing.join(", ")}.`,
    query.dtype &&
      `The stored checks try ${number(inDtype.size)} of ${counted(own.size, "op")} in ${query.dtype}. ` +
        "The others are not checked in it.",
    front &&
      (enginesOf(front).length
        ? `${front.title} inherits the defects of its back end. Those were not checked through it.`
        : `${front.title} inherits the defects of its back end, which is not in these results.`),
  ].map((words) => words && h("p.notice.inconclusive", words));
}

function defectsPage() {
  const select = (query) => {
    const chosen = query.ops && namesIn(query.ops).flatMap(opsNamed);
    const options = { dtype: query.dtype, chosen, inherits: Boolean(query.subject) };
    return defectsOn(chosenReleases(query), options).filter(
      ({ key, severity }) => defectMatches(key, query.q) && allows(query.severity, severity),
    );
  };
  const libraries = [...groupBy(subjects, ({ library }) => library)];
  const dtypes = distinct(liveCells(data.findings.flatMap((x) => x.sightings)).map((x) => x.dtype));
  return {
    title: "Known defects",
    intro: "Those that fire in a model come first, then those that one can meet, each by severity.",
    body: [
      filtered({
        noun: "defect",
        menus: [
          menu("library", "Framework", libraries.map(([name, [{ title }]]) => [name, title])),
          subjectMenu(),
          menu("dtype", "Precision", dtypes.sort()),
          menu("severity", "Severity", Object.keys(SEVERITIES)),
        ],
        controls: (update) => opsBox(update, () => chosenReleases(here().query)),
        notices: notChecked,
        select,
        render: (rows, query) => {
          const columns = shownSubjects().filter(({ library }) => allows(query.library, library));
          return defectsMatrix(rows, { columns, advises: true });
        },
      }),
      liveDefects.length < defects.size &&
        hint(link("defects", "", "With those that only older releases have", { releases: "all" })),
      facts(...Object.entries(SEVERITIES).map(([name, means]) => [severityTag(name), means])),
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
  const subject = subjects[(shown.find(isChosen) ?? shown[0]).sighting.subject];
  const own = sightingsOn(key, [subject]);
  const severity = worstOf(own);
  const isLead = ({ sighting }) => own.includes(sighting) && sighting.severity === severity;
  const { finding, sighting } = shown.find(isLead);
  return {
    title: defect.title,
    parent: "defects",
    intro: [severityTag(severity), `On ${subject.label}. `, SEVERITIES[severity]],
    body: [
      defect.id && facts(...defectFacts(defect, sighting)),
      section(
        "Where it is live",
        tiles(
          (other) => summaryCell(defectCounts(key, other)),
          (other) => isLiveOn(key, other) && defectAddress(key, other),
          subject,
        ),
        liveGrid(own),
      ),
      sightingSections(finding, sighting, h("p", prose(sighting.summary))),
      section(counted(members.length, "finding"), findingsMatrix(members)),
    ],
  };
}
