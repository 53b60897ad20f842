// Building elements. Strings only ever become text nodes and attribute values, never markup.

const isShown = (value) => value !== null && value !== undefined && value !== false && value !== "";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (isShown(value)) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (isShown(child)) element.append(child);
  return element;
}

/** `h("a.button", {href}, "Text")`. The attributes may be left out, and children may be nested. */
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const element = fill(document.createElement(tag), attributes, rest);
  element.classList.add(...classes);
  return element;
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function refill(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

const number = (value) => value.toLocaleString("en-US");
const counted = (count, noun, plural = `${noun}s`) =>
  `${number(count)} ${count === 1 ? noun : plural}`;
const distinct = (items) => [...new Set(items.filter(isShown))];
const joined = (items, separator) =>
  items.filter(isShown).flatMap((item, index) => (index ? [separator, item] : [item]));

/** A sentence in which `backticks` mark code. */
const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

const section = (title, ...children) => h("section", h("h2", title), children);
const hint = (...children) => h("p.hint", children);

/** A definition list of `[term, value]`, without the terms that have no value. */
function facts(...pairs) {
  const given = pairs.filter(([, value]) => [value].flat().some(isShown));
  return h("dl.facts", given.map(([term, value]) => [h("dt", term), h("dd", value)]));
}

/** Put `size` items into `parent`, and return a button for the rest if there are any. */
function inPortions(parent, items, render, size) {
  let shown = 0;
  const button = h("button.more", { type: "button" });
  const extend = (count) => {
    fill(parent, {}, items.slice(shown, shown + count).map(render));
    shown += count;
    button.textContent = `Show more (${number(items.length - shown)} left)`;
    if (shown >= items.length) button.remove();
  };
  button.addEventListener("click", () => {
    const last = parent.lastElementChild;
    extend(Math.max(size, 100));
    last.nextElementSibling.querySelector("a")?.focus({ preventScroll: true });
  });
  extend(size);
  return items.length > size && button;
}
