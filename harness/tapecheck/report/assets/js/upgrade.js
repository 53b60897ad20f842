// Any two subjects compared check by check, and told by root cause, for the ops that a reader uses.

const isFailure = (status) => status === "known" || status === "fail";
const isSound = (status) => status === "pass" || status === "noted";

/** What can fail: each stored check that does somewhere, and each finding that only fuzzing has. */
const trials = [
  ...data.checks
    .filter((check) => subjects.some((subject) => isFailure(outcomeOf(check, subject).status)))
    .map((check) => ({ id: check.id, op: check.op, on: (subject) => outcomeOf(check, subject) })),
  ...[...findings.values()]
    .filter((finding) => !finding.checks.length)
    .map(({ cause, lead, presence }) => ({
      id: cause,
      op: lead.op,
      on: ({ place }) => ({ status: presence[place], cause }),
    })),
];

/** The defect by which a trial fails on a subject. An unexpected finding stands for itself. */
function faultOf(trial, subject) {
  const { status, cause } = trial.on(subject);
  if (!isFailure(status)) return null;
  const finding = findings.get(cause);
  const sighting = finding?.sightings.find((each) => each.subject === subject.place);
  const defect = defects.get(sighting?.defect);
  const own = finding ? findingAddress(finding, subject) : address("check", trial.id);
  return {
    key: defect?.key ?? cause ?? trial.id,
    title: defect?.title ?? (sighting?.summary || cause || trial.id),
    href: defect ? defectAddress(defect.key, subject) : own,
    exposure: defect?.exposure,
    severity: sighting?.severity,
    topic: trial.op ?? (sighting && topicOf(sighting)) ?? trial.id,
  };
}

// A defect comes under the first of these that holds for one of its checks. So it is mended only if
// all of them pass, and newly broken if any did pass before. A check that is not judged, or that
// fails by another defect, tells nothing.
const SHIFTS = {
  broken: "Newly broken",
  stays: "In both",
  unsure: "Broken, and not known to have been sound",
  untested: "Not known to be mended",
  mended: "Mended",
};

function shiftsBetween(old, next, some = trials) {
  const seen = some.flatMap((trial) => {
    const [before, after] = [old, next].map((subject) => faultOf(trial, subject));
    if (before && before.key === after?.key) return [{ ...after, shift: "stays" }];
    const shiftOn = (subject, sound, other) => (isSound(trial.on(subject).status) ? sound : other);
    return [
      before && { ...before, shift: shiftOn(next, "mended", "untested") },
      after && { ...after, shift: shiftOn(old, "broken", "unsure") },
    ].filter(Boolean);
  });
  const told = [...groupBy(seen, ({ key }) => key).values()].map((all) => {
    const shift = Object.keys(SHIFTS).find((name) => all.some((one) => one.shift === name));
    const own = all.filter((one) => one.shift === shift);
    return { ...own[0], severity: worstOf(own), topics: distinct(own.map(({ topic }) => topic)) };
  });
  return groupBy(told.sort(byImportance), ({ shift }) => shift);
}

const faultItem = ({ href, title, severity, topics }) =>
  h(
    "li",
    h("a", { href }, prose(title)),
    " ",
    severityTag(severity),
    h("small", ` ${topics.slice(0, 6).join(", ")}`),
  );

/** A spec case has no op, but one about an op is named for it. */
const isAbout = ({ id, op }, chosen) =>
  chosen.some(
    (each) => each === op || (cases.has(id) && `_${nameOf(id)}_`.includes(`_${lastWord(each)}_`)),
  );

const judgedChecks = (subject) =>
  (subject.judgedChecks ??= new Set(
    data.checks.filter((check) => ["pass", ...FAILING].includes(outcomeOf(check, subject).status)),
  ));
const judgedOps = (subject) =>
  (subject.judgedOps ??= new Set([...judgedChecks(subject)].map(({ op }) => op)));

function upgradeAccount(old, next, text) {
  const [before, after] = [old, next].map(judgedOps);
  const onBoth = (name) => opsNamed(name).filter((op) => before.has(op) && after.has(op));
  const names = namesIn(text);
  const missing = names.filter((name) => !onBoth(name).length);
  const chosen = names.flatMap(onBoth);
  const shifts = shiftsBetween(old, next, trials.filter((t) => !names.length || isAbout(t, chosen)));
  const count = (shift) => shifts.get(shift)?.length ?? 0;
  const scope = names.length ? ` for ${names.filter((x) => !missing.includes(x)).join(", ")}` : "";
  const verdict = (tone, words) => h(`p.verdict.${tone}`, sign(tone), h("b", words));
  const order = ["broken", "unsure", "untested", "mended"];
  const news = joined(
    order.map((shift) => count(shift) > 0 && `${SHIFTS[shift]}: ${counted(count(shift), "defect")}`),
    ". ",
  );
  const isCompared = data.checks.some((x) => judgedChecks(old).has(x) && judgedChecks(next).has(x));
  const calm = count("untested") + missing.length ? "inconclusive" : "pass";
  const tone = count("broken") + count("unsure") ? "fail" : calm;
  const fronts = distinct([old, next].map(({ engine, title }) => engine && title));
  return [
    !isCompared || (names.length > 0 && !chosen.length)
      ? verdict("inconclusive", "Not checked on both, so nothing was compared.")
      : verdict(tone, news.length ? [news, "."] : `No defect comes or goes${scope}.`),
    missing.length > 0 &&
      h("p.notice.inconclusive", `Not checked on both, so nothing is known of: ${missing.join(", ")}.`),
    fronts.map((title) => hint(`${title} also has the defects of its back end: compare that too.`)),
    [...order, "stays"].map(
      (shift) =>
        count(shift) > 0 && section(SHIFTS[shift], h("ul.headlines", shifts.get(shift).map(faultItem))),
    ),
  ];
}

function upgradePage() {
  const offered = subjects.filter(ran);
  if (offered.length < 2) return null;
  const usual = data.releases[0] ?? { old: offered[0].place, new: offered[1].place };
  const account = h("div", { "aria-live": "polite" });
  const chosen = (side) => {
    const id = here().query[side];
    return id ? subjectNamed(id) : subjects[usual[side]];
  };
  const update = (choices) => {
    if (choices) remember(choices);
    const unknown = ["old", "new"].filter((side) => !chosen(side)).map((side) => here().query[side]);
    const words = `Not checked: these results have no ${unknown.join(" and no ")}.`;
    refill(
      account,
      unknown.length
        ? h("p.verdict.inconclusive", sign("inconclusive"), h("b", words))
        : upgradeAccount(chosen("old"), chosen("new"), here().query.ops),
    );
  };
  const select = (side, label) =>
    h(
      "label",
      h("span", label),
      h(
        "select",
        { name: side, onchange: (event) => update({ [side]: event.target.value }) },
        !chosen(side) && new Option(here().query[side], here().query[side], false, true),
        offered.map((s) => new Option(s.label, s.id, false, s === chosen(side))),
      ),
    );
  update();
  return {
    title: "Plan an upgrade",
    intro: "The defects that come and go between any two subjects, check by check.",
    body: [
      h("div.filters", select("old", "From"), select("new", "To")),
      opsBox(update, () => [chosen("old"), chosen("new")].filter(Boolean)),
      account,
    ],
  };
}
