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
    h("ul.headlines", broken.slice(0, HEADLINES).map(faultItem(subject))),
  ];
}

function releaseCard(release) {
  const live = liveIn(release);
  const high = live.filter((key) => defects.get(key).severity === "high");
  // Plain numbers meet a defect sooner than a zero or a tie does.
  const meetsPlainly = (key) => defects.get(key).members.some(({ needsValues }) => !needsValues);
  const leading = distinct([...high.filter(meetsPlainly), ...high]).slice(0, HEADLINES);
  const item = (key) =>
    h("li", h("a.clamped", { href: defectAddress(key) }, prose(defects.get(key).title)));
  const { title, version, id } = release.at(-1);
  const query = { q: defects.get(live[0])?.framework && `${defects.get(live[0]).framework}-` };
  return h(
    "article.card",
    h("h3", `${title} ${version}`),
    h(
      "p",
      live.length
        ? [link("defects", "", counted(live.length, "live defect"), query), `, ${high.length} of them high.`]
        : ["No known defect on ", link("subject", id, "this release"), "."],
    ),
    h("ul.headlines", leading.map(item)),
    lastStep(release),
  );
}

const newestSection = () =>
  defects.size > 0 &&
  section("The newest releases", h("div.cards.newest", newest.map(releaseCard)), gpuNotice());

/** These are of the shipped suite, whatever part of it the runs here took. */
function strengthSection() {
  const item = ({ what, part, whole, rest = {} }) => {
    const words = `${number(part)} of ${number(whole)} ${what} (${Math.round((100 * part) / whole)}%)`;
    const others = Object.entries(rest).map(([why, names]) => [why, names.join(", ")]);
    return h("li", others.length ? folded(words, facts(...others)) : words);
  };
  return (
    data.strength.length > 0 &&
    section(
      "What a pass is worth",
      hint("Measured for the whole shipped suite, in eager mode."),
      h("ul.headlines", data.strength.map(item)),
    )
  );
}
