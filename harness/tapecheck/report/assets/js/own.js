// A reader's own ops: typed, or read from an `audit.json`, which never leaves the browser.

const namesIn = (text = "") => distinct(text.split(/[\s,;'"[\]]+/));

/** An op of the step that these subjects have no check of keeps its own name, and so shows. */
function opsOfAudit(text, chosen) {
  const { usage } = JSON.parse(text.replace(/^\uFEFF/, ""));
  const judged = chosen.map(judgedOps);
  const names = usage.ops.flatMap(({ name, rows }) => {
    const own = rows.filter((row) => judged.some((ops) => ops.has(row)));
    return own.length ? own : [name];
  });
  return distinct(names).join(" ");
}

/** `update({ops})` hears of each change, and `chosen()` gives the subjects on show. */
function opsBox(update, chosen) {
  const complaint = h("div", { role: "status" });
  const box = h(
    "textarea.pasted",
    {
      rows: 2,
      "aria-label": "Your ops",
      placeholder: "Your ops, such as: tf.nn.softmax tanh conv2d. Or drop an audit.json here.",
      spellcheck: "false",
      oninput: () => update({ ops: box.value.trim() }),
    },
    here().query.ops,
  );
  const read = async (file) => {
    try {
      box.value = opsOfAudit(await file.text(), chosen());
      refill(complaint);
      update({ ops: box.value });
    } catch {
      const why = " lists no ops of a step. `tapecheck audit --out` writes a file that does.";
      refill(complaint, h("p.notice.fail", file.name, prose(why)));
    }
  };
  const onchange = ({ target }) => target.files[0] && read(target.files[0]);
  const picker = h("input", { type: "file", accept: ".json", onchange });
  main.ondragover = (event) => box.isConnected && event.preventDefault();
  main.ondrop = (event) => {
    if (!box.isConnected || !event.dataTransfer.files.length) return;
    event.preventDefault();
    read(event.dataTransfer.files[0]);
  };
  return [box, h("label.hint.picker", "Or your step's audit.json: ", picker), complaint];
}
