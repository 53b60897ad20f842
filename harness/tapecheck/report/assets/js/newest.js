// What a visitor needs to know of each library's newest release.

const HEADLINES = 5;

const hasGpu = subjects.some((subject) => ran(subject) && !subject.device.startsWith("cpu"));
const gpuNotice = () =>
  !hasGpu && h("p.notice.inconclusive", "No GPU was tested. These results are for CPUs alone.");

/** What its last patch broke and mended since the release before it, in the plainest mode. */
function lastStep(release) {
  const subject = release.find(({ version }) => version === release.at(-1).version);
  const pair = data.releases.find((each) => each.new === subject.place);
  if (!pair) return null;
  const old = subjects[pair.old];
  const shifts = shiftsBetween(old, subject);
  const [broken, mended] = ["broken", "mended"].map((shift) => shifts.get(shift) ?? []);
  const words = `Since ${old.version}: ${broken.length} broken, ${mended.length} mended`;
  return [
    h("p", link("upgrade", "", h("b", words), { old: old.id, new: subject.id })),
    h("ul.headlines", broken.slice(0, HEADLINES).map(faultItem)),
  ];
}

function releaseCard(release) {
  const live = defectsOn(release);
  const high = live.filter(({ severity }) => severity === "high");
  const item = (defect) =>
    h(
      "li",
      h("a.clamped", { href: defectAddress(defect.key, subjects[defect.seen[0].subject]) }, prose(defect.title)),
      h("small", modelsMet(defect)),
    );
  const { title, version, id, library, engine } = release.at(-1);
  const query = { library };
  return h(
    "article.card",
    h("h3", `${title} ${version}`),
    h(
      "p",
      live.length
        ? [link("defects", "", counted(live.length, "live defect"), query), `, ${high.length} of them high.`]
        : ["No known defect on ", link("subject", id, "this release"), "."],
    ),
    h("ul.headlines", live.slice(0, HEADLINES).map(item)),
    engine && hint("It also has the defects of its back end."),
    lastStep(release),
  );
}

const newestSection = () =>
  defects.size > 0 &&
  section("The newest releases", h("div.cards.newest", newest.map(releaseCard)), gpuNotice());

/** These are of the shipped suite, whatever part of it the runs here took. */
function strengthSection() {
  const item = ({ what, part, whole, suite, rest = {} }) => {
    const share = `${Math.round((100 * part) / whole)}%`;
    const words = `${number(part)} of ${number(whole)} ${what} (${share}), by suite ${suite}`;
    const others = Object.entries(rest).map(([why, names]) => h("p", h("b", why), ": ", names.join(", ")));
    return h("li", others.length ? folded(words, others) : words);
  };
  return (
    data.strength.length > 0 &&
    section(
      "What a pass is worth",
      hint(
        "Measured in eager mode, for a whole edition of the shipped checks. A mutant is a copy of ",
        "a gradient rule with one small mistake put in. It is killed if a check then fails.",
      ),
      h("ul.headlines", data.strength.map(item)),
    )
  );
}
