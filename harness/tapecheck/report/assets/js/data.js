// The results, unpacked and indexed. `payload.py` writes them.

async function unpack() {
  const packed = atob(document.getElementById("data").textContent);
  const bytes = new Uint8Array(packed.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = packed.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (!isShown(name)) continue;
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(item);
  }
  return groups;
}

const data = await unpack();
for (const { sightings, lines } of data.findings) {
  for (const one of sightings) one.source = one.source.map((line) => lines[line]).join("\n");
}

const subjects = data.subjects.map((subject, place) => ({ ...subject, place }));
const subjectNamed = (id) => subjects.find((subject) => subject.id === id);
const ran = (subject) => subject.notRun === null;

/** The last release of each library in each mode and on each device. */
const latest = [...groupBy(subjects, (s) => `${s.title} ${s.variant} ${s.notRun}`).values()]
  .map((releases) => releases.at(-1))
  .sort((a, b) => a.place - b.place);

const familyOf = (id) => id.split("/")[0];
const nameOf = (id) => id.split("/")[1];
const cases = new Map(data.cases.map((spec) => [spec.id, spec]));
/** The libraries that a case may have a twin in, each with its title and its usual float. */
const TWINS = [
  ["jax", "JAX", "float64"],
  ["torch", "PyTorch", "float32"],
];
const hasTwin = (spec) => TWINS.some(([name]) => spec[name]);
const differs = (spec) => Boolean(spec.differs || TWINS.some(([name]) => spec[name]?.differs));
const checks = new Map(data.checks.map((check) => [check.id, check]));
const outcomeOf = (check, subject) =>
  data.outcomes[check && ran(subject) ? check.outcomes[subject.place] : 0];

const rules = new Map(
  [...groupBy(data.cases, (spec) => spec.rule)].map(([id, specs]) => [
    id,
    {
      id,
      cases: specs,
      sentence: specs[0].sentence,
      standing: specs[0].standing,
      family: familyOf(specs[0].id),
      differs: specs.some(differs),
      checks: specs.map((spec) => checks.get(spec.id)),
    },
  ]),
);

const ops = groupBy(data.ops, (cell) => cell.op);

const everyOp = distinct([...ops.keys(), ...data.checks.map(({ op }) => op)]);
const aliases = new Map(Object.entries(data.aliases));
const lastWord = (name) => name.split(".").pop().toLowerCase();

/** The ops that a user may mean by a name such as `tf.nn.softmax`, `jnp.prod` or `Conv2D`. */
function opsNamed(name) {
  if (name.includes(".") && everyOp.includes(name)) return [name];
  const word = lastWord(name.replace(/\(.*/, ""));
  // A row such as `binary_crossentropy.from_logits` is a use of the function before its last word.
  const words = (op) => [...op.toLowerCase().split(".").slice(2), ...(aliases.get(op) ?? [])];
  // Keras has namesakes of the others' functions, and each is another op.
  const isKeras = /keras\./i.test(name);
  const every = everyOp.filter((op) => !isKeras || op.startsWith("keras."));
  const exact = every.filter((op) => lastWord(op) === word);
  const length = (op) => (name.toLowerCase().endsWith(op.toLowerCase()) ? 0 : op.length);
  exact.sort((a, b) => length(a) - length(b));
  return distinct([...exact, ...every.filter((op) => words(op).includes(word))]);
}

const findings = new Map(
  data.findings.map((entry) => [entry.cause, { ...entry, lead: entry.sightings[0] }]),
);
const topicOf = ({ op, rule }) => op ?? rule;
const findingsWith = (field, value) =>
  [...findings.values()].filter(({ sightings }) => sightings.some((s) => s[field] === value));

/** How many of these checks ended in each way on a subject. */
function tally(someChecks, subject) {
  const counts = {};
  for (const check of someChecks) {
    const { status } = outcomeOf(check, subject);
    counts[status] = (counts[status] ?? 0) + 1;
  }
  return counts;
}

function sum(manyCounts) {
  const counts = {};
  for (const [status, count] of manyCounts.flatMap(Object.entries)) {
    counts[status] = (counts[status] ?? 0) + count;
  }
  return counts;
}

const total = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);
