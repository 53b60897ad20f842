// Building elements. Strings only ever become text nodes and attribute values, never markup.

const isShown = (value) => value !== null && value !== undefined && value !== false && value !== "";

function append(element, child) {
  if (Array.isArray(child)) child.forEach((each) => append(element, each));
  else if (isShown(child)) element.append(child);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (isShown(value)) element.setAttribute(name, value);
  }
  append(element, children);
  return element;
}

/** `h("a.button", {href}, "Text")`. The attributes may be left out, and children may be nested. */
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const element = fill(document.createElement(tag), attributes, rest);
  if (classes.length) element.className = classes.join(" ");
  return element;
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function refill(element, ...children) {
  element.replaceChildren();
  append(element, children);
}

const number = new Intl.NumberFormat("en-US").format;
const counted = (count, noun, plural = `${noun}s`) =>
  `${number(count)} ${count === 1 ? noun : plural}`;
const distinct = (items) => [...new Set(items.filter(isShown))];
const joined = (items, separator) =>
  items.filter(isShown).flatMap((item, index) => (index ? [separator, item] : [item]));

/** A sentence in which `backticks` mark code. */
const prose = (text = "") =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

const section = (title, ...children) => h("section", h("h2", title), children);
const columnHeads = (...texts) =>
  h(
    "thead",
    h(
      "tr",
      texts.map((text) => h("th", { scope: "col" }, text)),
    ),
  );
const hint = (...children) => h("p.hint", children);

/** A definition list of `[term, value]`, without the terms that have no value. */
function facts(...pairs) {
  const given = pairs.filter(([, value]) => [value].flat().some(isShown));
  return h(
    "dl.facts",
    given.map(([term, value]) => [h("dt", term), h("dd", value)]),
  );
}

const ITEMS_A_FRAME = 40;

/**
 * Put `size` items into `parent`, and return a button for the rest if there are any. They come a
 * few to a frame, so that a long list neither delays the page nor holds up typing.
 */
function inPortions(parent, items, render, size) {
  let [shown, wanted] = [0, Math.min(size, items.length)];
  const button = h("button.more", { type: "button" });
  const extend = (count = ITEMS_A_FRAME) => {
    const next = items.slice(shown, Math.min(shown + count, wanted));
    append(parent, next.map(render));
    shown += next.length;
    parent.setAttribute("aria-busy", shown < wanted);
    if (shown < wanted)
      requestAnimationFrame(() => setTimeout(() => parent.isConnected && extend()));
    button.textContent = `Show more (${number(items.length - wanted)} left)`;
    if (wanted === items.length) button.remove();
  };
  button.addEventListener("click", () => {
    const last = parent.lastElementChild;
    wanted = Math.min(wanted + Math.max(size, 100), items.length);
    extend();
    last.nextElementSibling.querySelector("a")?.focus({ preventScroll: true });
  });
  // A reader who comes back to the middle of a list needs all of it at once.
  extend(history.state ? wanted : ITEMS_A_FRAME);
  return items.length > size && button;
}
