// Any two subjects compared by root cause, for the ops that a reader uses.

/** The defects, and each unexpected finding as if it were one. */
const faults = [
  ...[...defects.values()].map((defect) => ({
    ...defect,
    href: (subject) => defectAddress(defect.key, subject),
    counts: (subject) => defectCounts(defect.key, subject),
  })),
  ...findingsWith("status", "fail").map((finding) => ({
    title: finding.lead.summary || finding.cause,
    severity: finding.lead.severity,
    members: [finding],
    href: (subject) => findingAddress(finding, subject),
    counts: ({ place }) => ({ [finding.presence[place].replace("known", "other")]: 1 }),
  })),
];

/** Only a check that passes shows that a defect is not there. */
function shiftOf(fault, old, next) {
  const [before, after] = [old, next].map(fault.counts);
  const [was, is] = [before, after].map(({ known, fail }) => Boolean(known || fail));
  if (was === is) return is ? "stays" : null;
  if (!(is ? before : after).pass) return is ? "unsure" : "untested";
  return is ? "broken" : "mended";
}

const SHIFTS = {
  broken: "Newly broken",
  unsure: "Broken, and not judged before",
  mended: "Mended",
  untested: "No longer judged, so not known to be mended",
  stays: "In both",
};

const shiftsBetween = (old, next, some = faults) =>
  groupBy(some, (fault) => shiftOf(fault, old, next));

const faultItem = (subject) => (fault) =>
  h(
    "li",
    h("a", { href: fault.href(subject) }, prose(fault.title)),
    " ",
    severityTag(fault.severity),
  );

/** A spec case has no op, but one about an op is named for it. */
const touches = (fault, chosen) =>
  fault.members.some(({ cause, lead }) =>
    chosen.some(
      (op) =>
        op === lead.op ||
        (cases.has(cause) && `_${nameOf(cases.get(cause).id)}_`.includes(`_${lastWord(op)}_`)),
    ),
  );

const isJudgedOn = (op, subject) =>
  data.checks.some(
    (check) => check.op === op && ["pass", ...FAILING].includes(outcomeOf(check, subject).status),
  );

function upgradeAccount(old, next, text = "") {
  const names = distinct(text.split(/[\s,;'"[\]]+/));
  const isCovered = (name) => opsNamed(name).some((op) => [old, next].every((s) => isJudgedOn(op, s)));
  const [covered, missing] = [names.filter(isCovered), names.filter((name) => !isCovered(name))];
  const chosen = covered.flatMap(opsNamed);
  const shifts = shiftsBetween(old, next, faults.filter((f) => !names.length || touches(f, chosen)));
  const count = (shift) => shifts.get(shift)?.length ?? 0;
  const scope = names.length ? ` for ${covered.join(", ")}` : "";
  const verdict = (tone, words) => h(`p.verdict.${tone}`, sign(tone), h("b", words));
  const news = joined(
    ["broken", "unsure", "mended", "untested"].map(
      (shift) => count(shift) > 0 && `${SHIFTS[shift]}: ${counted(count(shift), "defect")}`,
    ),
    ". ",
  );
  const isCompared = data.checks.some((check) =>
    [old, next].every((s) => ["pass", ...FAILING].includes(outcomeOf(check, s).status)),
  );
  const tone = count("broken") + count("unsure") ? "fail" : "pass";
  return [
    !isCompared || (names.length > 0 && !covered.length)
      ? verdict("inconclusive", "Nothing was compared.")
      : verdict(tone, news.length ? [news, "."] : `No defect comes or goes${scope}.`),
    missing.length > 0 &&
      h("p.notice.inconclusive", `Not checked on both, so nothing is known of: ${missing.join(", ")}.`),
    Object.entries(SHIFTS).map(
      ([shift, heading]) =>
        count(shift) > 0 &&
        section(
          heading,
          h(
            "ul.headlines",
            shifts.get(shift).map(faultItem(["mended", "untested"].includes(shift) ? old : next)),
          ),
        ),
    ),
  ];
}

function upgradePage(_, query) {
  const offered = subjects.filter(ran);
  if (offered.length < 2) return null;
  const usual = data.releases[0] ?? { old: offered[0].place, new: offered[1].place };
  const account = h("div", { "aria-live": "polite" });
  const chosen = (side) => subjectNamed(here().query[side]) ?? subjects[usual[side]];
  const update = (choices) => {
    if (choices) remember(choices);
    refill(account, upgradeAccount(chosen("old"), chosen("new"), here().query.ops));
  };
  const select = (side, label) =>
    h(
      "label",
      h("span", label),
      h(
        "select",
        { name: side, onchange: (event) => update({ [side]: event.target.value }) },
        offered.map((s) => new Option(s.label, s.id, false, s === chosen(side))),
      ),
    );
  const pasted = h(
    "textarea.pasted",
    {
      rows: 2,
      "aria-label": "Your ops",
      placeholder: "Your ops, such as: tf.nn.softmax tanh conv2d. Leave it empty for all.",
      spellcheck: "false",
      oninput: (event) => update({ ops: event.target.value.trim() }),
    },
    query.ops,
  );
  update();
  return {
    title: "Plan an upgrade",
    intro: "The defects that come and go between any two subjects, by root cause, the worst first.",
    body: [h("div.filters", select("old", "From"), select("new", "To")), pasted, account],
  };
}
