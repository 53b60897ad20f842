// Scripts and other text to copy.

// Scripts are coloured when they are opened: doing thousands at every build would slow each run.
const PYTHON_TOKEN = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<string>"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')/,
    /\b(?<literal>None|True|False|\d+\.?\d*(?:e[+-]?\d+)?j?)\b/,
    /\b(?:and|as|assert|class|def|del|elif|else|except|finally|for|from|if|import)\b/,
    /\b(?:in|is|lambda|not|or|pass|raise|return|try|while|with|yield)\b/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

function coloured(source) {
  const parts = [];
  let end = 0;
  for (const match of source.matchAll(PYTHON_TOKEN)) {
    const kind = ["comment", "string", "literal"].find((name) => match.groups[name]) ?? "keyword";
    parts.push(source.slice(end, match.index), h(`span.${kind}`, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, source.slice(end)];
}

function copyButton(text, what) {
  const button = h("button", { type: "button", "aria-live": "polite" }, `Copy ${what}`);
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // A page served over plain HTTP has no clipboard.
      const pre = button.closest("figure").querySelector("pre");
      getSelection().selectAllChildren(pre);
      button.textContent = "Selected: press Ctrl+C";
    }
    setTimeout(() => (button.textContent = `Copy ${what}`), 2000);
  });
  return button;
}

function listing({ title, text, what, python = false, action = null }) {
  return h(
    "figure.listing",
    h("figcaption", h("span", title), action, copyButton(text, what)),
    h(python ? "pre" : "pre.wrapped", { tabindex: 0 }, h("code", python ? coloured(text) : text)),
  );
}
