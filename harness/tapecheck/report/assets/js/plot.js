// The observed and the true derivative around a point.

const PLOT = { width: 520, height: 280, left: 76, right: 28, top: 26, bottom: 30 };

/** A map from values to pixels, and round values to mark. */
function axis(values, from, to) {
  let [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
  const flat = () => high - low < 1e-300;
  if (flat()) [low, high] = [Math.min(low, 0), Math.max(high, 0)];
  if (flat()) [low, high] = [-1, 1];
  const span = high / 2 - low / 2; // Halved, so that it cannot overflow.
  const unit = 10 ** Math.floor(Math.log10(span / 2));
  const step = unit * ([1, 2, 5].find((factor) => span / (unit * factor) <= 2.5) ?? 10);
  const size = Math.max(Math.abs(low), Math.abs(high));
  const digits = Math.min(17, Math.max(1, Math.ceil(Math.log10(size / step)) + 1));
  const ticks = [0, 1, 2, 3, 4, 5]
    .map((index) => Number(((Math.ceil(low / step) + index) * step).toPrecision(digits)))
    .filter((tick) => tick <= high);
  const place = (value) => from + ((value / 2 - low / 2) / span) * (to - from);
  return { place, ticks: distinct(ticks) };
}

function figure(value) {
  const plain = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6);
  return (plain ? String(value) : value.toExponential().replace("e+", "e")).replace(/^-/, "−");
}

function plot({ at, xs, observed, true: truth }) {
  const { width, height, left, right, top, bottom } = PLOT;
  const floor = height - bottom;
  const x = axis(xs, left + 8, width - right);
  const y = axis([...observed, ...truth].filter(isShown), floor - 12, top + 12);
  const line = truth.map((value, index) => {
    if (value === null) return "";
    const joins = index > 0 && truth[index - 1] !== null;
    return `${joins ? "L" : "M"}${x.place(xs[index])} ${y.place(value)}h0`;
  });
  const point = (value, index) => {
    const cx = x.place(xs[index]);
    const main = xs[index] === at;
    const title = svg(
      "title",
      {},
      `at ${xs[index]}: observed ${value ?? "no finite value"}, ` +
        `true ${truth[index] ?? "no finite value"}`,
    );
    if (value === null) {
      return svg("path", { class: "gap", d: `M${cx - 4} ${top - 4}l8 8m0 -8l-8 8` }, title);
    }
    const attributes = { class: main && "main", cx, cy: y.place(value), r: main ? 5.5 : 2.4 };
    return svg("circle", attributes, title);
  };
  const label = `The observed and the true derivative around ${at}`;
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    y.ticks.map((tick) => [
      svg("path", { class: "grid", d: `M${left} ${y.place(tick)}H${width - right + 8}` }),
      svg("text", { x: left - 8, y: y.place(tick) + 4, "text-anchor": "end" }, figure(tick)),
    ]),
    x.ticks.map((tick) =>
      svg("text", { x: x.place(tick), y: floor + 18, "text-anchor": "middle" }, figure(tick)),
    ),
    svg("path", { class: "axis", d: `M${left} ${floor}H${width - right + 8}` }),
    svg("path", { class: "at", d: `M${x.place(at)} ${top - 8}V${floor}` }),
    svg(
      "text",
      { x: x.place(at), y: top - 13, "text-anchor": "middle" },
      `at ${figure(+at.toPrecision(6))}`,
    ),
    svg("path", { class: "true", d: line.join("") }),
    observed.map(point),
  );
  const key = h(
    "figcaption",
    h("span", h("i.true"), "true derivative"),
    h("span", h("i.observed"), "observed"),
    observed.includes(null) && h("span", h("b", "✕"), "no finite value observed"),
  );
  return h("figure.plot", chart, key);
}
