// How a result looks. Each has a sign and a word of its own, so colour never stands alone.

const MARKS = {
  pass: { sign: "✓", word: "pass", means: "judged, and right" },
  fail: { sign: "✕", word: "unexpected", means: "fails, and no expectation accepts it" },
  known: { sign: "!", word: "known", means: "fails, as an expectation says it will" },
  noted: { sign: "≈", word: "noted", means: "accuracy, a convention or an accident: fails no run" },
  inconclusive: { sign: "?", word: "inconclusive", means: "ran, but the judge could not decide" },
  unsupported: { sign: "⊘", word: "unsupported", means: "the subject lacks what the check needs" },
  absent: { sign: "–", word: "not run", means: "not checked: nothing is known" },
  moot: { sign: "·", word: "does not apply", means: "it is about what the subject is not meant to have" },
  other: { sign: "≠", word: "fails otherwise", means: "the same check fails for another cause" },
  inherited: { sign: "↳", word: "in its back end", means: "its back end has it; not checked through it" },
  unseen: { sign: "○", word: "not seen", means: "fuzzing did not meet it, which proves nothing" },
};
const STATUSES = ["pass", "fail", "known", "noted", "inconclusive", "unsupported", "absent"];
const FAILING = ["fail", "known", "noted"];

const KINDS = {
  wrong: "wrong result",
  nonfinite: "NaN or infinity",
  raises: "raises",
  crash: "crash",
  timeout: "hang",
  accuracy: "accuracy",
  convention: "convention",
};
const STANDINGS = {
  documented: "TensorFlow's documentation promises this.",
  observed: "Observed only: a later release may change it without notice.",
  accidental: "Observed, but it looks accidental or contradicts the documentation.",
};

const sign = (status) => h(`span.sign.${status}`, { "aria-hidden": "true" }, MARKS[status].sign);
const pill = (status) => h(`span.pill.${status}`, sign(status), MARKS[status].word);
const tag = (text, title) => isShown(text) && h("span.tag", { title }, text);
const orderName = (order) => (isShown(order) ? `order ${order}` : null);

function legend(statuses) {
  const items = Object.entries(MARKS)
    .filter(([status]) => statuses.has(status))
    .map(([status, { word, means }]) => h("li", { title: means }, sign(status), word));
  return h("ul.legend", { "aria-label": "Key" }, items);
}

/** What does not apply is not counted, unless nothing does. */
const applicable = ({ moot, ...rest }) => (moot && !total(rest) ? { moot } : rest);
const present = (counts) => Object.keys(MARKS).filter((status) => counts[status]);
const inWords = (counts) =>
  present(counts)
    .map((status) => `${status === "moot" ? "" : `${number(counts[status])} `}${MARKS[status].word}`)
    .join(", ");

function bar(counts) {
  const parts = present(counts).map((status) =>
    h(`i.${status}`, { style: `flex-grow: ${(100 * counts[status]) / total(counts)}` }),
  );
  return h("span.bar", { "aria-hidden": "true" }, parts);
}

// A cell of a matrix is `{status, shows, words, content}`: its tone, the marks that the key must
// explain, what a screen reader says, and what the eye sees.

function statusCell(status) {
  return { status, shows: [status], words: MARKS[status].word, content: MARKS[status].sign };
}

/** One sign for several checks. It is a plain pass only if none of them ended otherwise. */
function summaryCell(all) {
  const counts = applicable(all);
  const shows = present(counts);
  const gravest = [...FAILING, "inherited", "other", "inconclusive", "pass", "unsupported", "unseen", "moot"];
  const status = gravest.find((each) => counts[each]) ?? "absent";
  if (shows.length < 2) return { ...statusCell(status), words: inWords(counts) || "not run" };
  const share = h("small", `${number(counts[status])}/${number(total(counts))}`);
  const content = [MARKS[status].sign, share];
  return {
    status: status === "pass" ? "mixed" : status,
    shows: [status],
    words: inWords(counts),
    content,
  };
}

/** Passes over all checks, with a count for each other ending. */
function countsCell(all) {
  const counts = applicable(all);
  const shows = present(counts);
  const words = inWords(counts) || "not run";
  const [only = "absent"] = shows;
  if (shows.length < 2 && ["absent", "unsupported", "moot"].includes(only)) {
    return { status: only, shows: [], words, content: h("small", MARKS[only].word) };
  }
  const others = shows
    .filter((status) => status !== "pass")
    .map((status) => h(`span.${status}`, `${number(counts[status])} ${MARKS[status].word}`));
  const passes = [h("b", number(counts.pass ?? 0)), `/${number(total(counts))}`];
  const calm = counts.pass === total(counts) ? "pass" : "mixed";
  const status = ["fail", "known"].find((each) => counts[each]) ?? calm;
  const content = [
    h("span.passes", passes),
    status !== "pass" && [bar(counts), h("span.others", others)],
  ];
  return { status, shows: [], words, content };
}
