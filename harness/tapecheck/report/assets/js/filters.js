// A search box and menus above a list, with every choice kept in the address.

/** Whether the texts hold every word of the search, in any order and letter case. */
function matches(search, ...texts) {
  if (!search) return true;
  const haystack = texts.flat(Infinity).join(" ").toLowerCase().replaceAll("`", "");
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => haystack.includes(word));
}

const allows = (choice, ...values) => !choice || values.flat().some((v) => String(v) === choice);

/** Each option is a value, or a value and its label. */
const menu = (key, label, options) => ({
  key,
  label,
  options: options.map((option) => (Array.isArray(option) ? option : [option, option])),
});
const subjectMenu = () =>
  menu(
    "subject",
    "Subject",
    subjects.map((s) => [s.id, s.label]),
  );
const statusMenu = (statuses = STATUSES) =>
  menu(
    "status",
    "Result",
    statuses.map((status) => [status, MARKS[status].word]),
  );
const chosenSubjects = (query) => subjects.filter(({ id }) => allows(query.subject, id));

const FEW_SUBJECTS = 8;

/** The columns of a table: the subject chosen, or of many the newest releases unless all are asked. */
function shownSubjects(query = here().query) {
  if (query.subject && subjectNamed(query.subject) && !here().name) return chosenSubjects(query);
  return subjects.length > FEW_SUBJECTS && query.releases !== "all" ? latest : subjects;
}

/** `select(query)` gives the items that the choices leave, and `render(items, query)` shows them. */
function filtered({ noun, menus, select, render, controls, notices }) {
  const count = h("output");
  const list = h("div");
  const update = (choices) => {
    if (choices) remember(choices);
    const { page, name, query } = here();
    const items = select(query);
    const narrowed = Object.keys(query).length > 0;
    refill(count, counted(items.length, noun), narrowed && [" · ", link(page, name, "Clear")]);
    const nothing = narrowed ? `No ${noun} matches.` : `These results hold no ${noun}.`;
    refill(list, notices?.(query), items.length ? render(items, query) : h("p.empty", nothing));
  };
  const { query } = here();
  const box = h("input", {
    type: "search",
    value: query.q,
    placeholder: `Filter ${noun}s`,
    "aria-label": `Filter ${noun}s`,
    spellcheck: "false",
    oninput: () => update({ q: box.value.trim() }),
  });
  const control = ({ key, label, options }) => {
    // A link may be older than the site. Its choice is shown, or the list would be empty unexplained.
    const stale = query[key] && !options.some(([value]) => String(value) === query[key]);
    if (options.length < 2 && !query[key]) return null;
    const all = [["", "all"], ...options, ...(stale ? [[query[key], query[key]]] : [])];
    const onchange = (event) => update({ [key]: event.target.value });
    const choices = all.map(
      ([value, text]) => new Option(text, value, false, `${value}` === query[key]),
    );
    return h("label", h("span", label), h("select", { name: key, onchange }, choices));
  };
  update();
  return [h("div.filters", box, menus.map(control), count), controls?.(update), list];
}
