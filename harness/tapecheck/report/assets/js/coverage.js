// How much there was to check, and how much of it each subject's runs reached.

const pairsAmong = (count) => (count * (count - 1)) / 2;

/** Being reached is not passing, so these cells never take the colour of a pass. */
function reachCell(reached, all, remarks = []) {
  const share = [h("b", number(reached)), `/${number(all)}`];
  return {
    status: "mixed",
    shows: [],
    words: [`${number(reached)} of ${number(all)}`, ...remarks].join(", "),
    content: [
      h("span.passes", share),
      h(
        "span.others",
        remarks.map((remark) => h("span", remark)),
      ),
    ],
  };
}

function opsReached({ ops: { judged, ...rest } }) {
  const remarks = ["inconclusive", "unsupported", "absent"]
    .filter((status) => rest[status].length)
    .map((status) => `${number(rest[status].length)} ${MARKS[status].word}`);
  return reachCell(judged, judged + Object.values(rest).flat().length, remarks);
}

const featuresOf = (subject) => Object.entries(subject.features);

const OPS_REACHED = {
  name: "Ops",
  about: "with a probe that was judged",
  applies: () => ops.size > 0,
  cell: opsReached,
};
const REACHES = [
  OPS_REACHED,
  {
    name: "Features",
    about: "of tape programs",
    applies: (subject) => featuresOf(subject).length > 0,
    cell: (s) => reachCell(featuresOf(s).filter(([, count]) => count).length, featuresOf(s).length),
  },
  {
    name: "Pairs of features",
    about: "in one program; some cannot meet",
    applies: (subject) => featuresOf(subject).length > 0,
    cell: (subject) => reachCell(subject.pairs.length, pairsAmong(featuresOf(subject).length)),
  },
];

function reachMatrix(reaches = REACHES) {
  const rows = reaches.filter(({ applies }) => subjects.some(applies));
  return (
    rows.length > 0 &&
    matrix({
      corner: "Reached",
      rows,
      head: ({ name, about }) => [name, h("small", about)],
      cell: ({ applies, cell }, s) => (ran(s) && applies(s) ? cell(s) : countsCell({})),
      href: (_, subject) => address("subject", subject.id),
      wide: true,
    })
  );
}

const folded = (summary, ...content) => h("details.folded", h("summary", summary), content);

function opsCoverage(subject) {
  const judged = `${counted(subject.ops.judged, "op")} judged`;
  const names = (status) =>
    subject.ops[status].length > 0 &&
    folded(
      `${counted(subject.ops[status].length, "op")} ${MARKS[status].word}`,
      h(
        "p",
        joined(
          subject.ops[status].map((op) => (ops.has(op) ? link("op", op) : op)),
          ", ",
        ),
      ),
    );
  return (
    ran(subject) &&
    ops.size > 0 &&
    section(
      "Ops",
      h("p", link("ops", "", judged, { subject: subject.id })),
      ["inconclusive", "unsupported", "absent"].map(names),
    )
  );
}

/** Each feature that was reached, with the later ones that no program had beside it. */
function unmetPairs(reached, pairs) {
  const met = new Set(pairs);
  const names = reached.toSorted();
  const unmet = (a, index) =>
    names.slice(index + 1).filter((b) => !met.has(`${a}+${b}`) && !met.has(`${b}+${a}`));
  const rows = names.map((name, index) => [name, unmet(name, index)]);
  const count = rows.flatMap(([, others]) => others).length;
  return (
    count > 0 &&
    folded(
      `${counted(count, "pair")} of reached features never met`,
      facts(...rows.map(([name, others]) => [name, others.join(", ")])),
    )
  );
}

function featuresCoverage(subject) {
  const entries = featuresOf(subject).sort(([, a], [, b]) => b - a);
  const reached = entries.filter(([, count]) => count);
  const missed = entries.slice(reached.length).map(([name]) => name);
  const item = ([name, count]) =>
    h(
      "li",
      h("span", name),
      h("meter", { value: count, max: entries[0][1], "aria-label": name }),
      h("b", number(count)),
    );
  return (
    entries.length > 0 &&
    section(
      "Tape programs",
      h(
        "p",
        `They reached ${reached.length} of ${counted(entries.length, "feature")}, and `,
        `${counted(subject.pairs.length, "pair")} of features met in some program.`,
        missed.length > 0 && ` Not reached: ${missed.join(", ")}.`,
      ),
      unmetPairs(
        reached.map(([name]) => name),
        subject.pairs,
      ),
      reached.length > 0 && hint("Programs that had each feature:"),
      h("ul.coverage", reached.map(item)),
    )
  );
}
