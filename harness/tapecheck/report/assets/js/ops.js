// Ops against subjects, by dtype and order.

const opCounts = (cells, subject) =>
  ran(subject) ? sum(cells.map((cell) => cell.counts[subject.place])) : {};

/** Each row is an op's name and the cells of it to count. */
function opsMatrix(rows, options = {}) {
  const byOp = groupBy([...findings.values()], ({ lead }) => lead.op);
  return matrix({
    corner: "Op",
    rows,
    head: ([op]) => [
      link("op", op, h("code", op)),
      byOp.has(op) && h("small", counted(byOp.get(op).length, "finding")),
    ],
    cell: ([, cells], subject) => countsCell(opCounts(cells, subject)),
    href: ([op]) => address("op", op),
    wide: true,
    ...options,
  });
}

function opsPage() {
  const offered = (field) => distinct(data.ops.map((cell) => cell[field])).sort();
  const select = (query) => {
    const wanted = (cell) => allows(query.dtype, cell.dtype) && allows(query.order, cell.order);
    const shows = (counts) => allows(query.status, total(counts) ? present(counts) : "absent");
    return [...ops]
      .map(([op, cells]) => [op, cells.filter(wanted)])
      .filter(
        ([op, cells]) =>
          cells.length &&
          matches(query.q, op) &&
          chosenSubjects(query).some((subject) => shows(opCounts(cells, subject))),
      );
  };
  const list = filtered({
    noun: "op",
    menus: [
      menu("dtype", "Dtype", offered("dtype")),
      menu("order", "Order", offered("order")),
      subjectMenu(),
      statusMenu(),
    ],
    select,
    render: (rows) => opsMatrix(rows),
  });
  return {
    title: "Ops",
    intro:
      "Each op's derivative at its hardest points: probes that pass, out of all that were tried.",
    body: [reachMatrix([OPS_REACHED]), section("Probes, by op", list)],
  };
}

function opPage(op) {
  const short = op.split(".").pop();
  // A spec case has no op, but one about an op calls it and is named for it.
  const isCaseOfOp = (spec) => spec?.id.includes(short) && spec.tf.source.includes(`.${short}(`);
  const related = distinct([
    ...findingsWith("op", op),
    ...[...findings.values()].filter(({ cause }) => isCaseOfOp(cases.get(cause))),
  ]);
  const stored = data.checks.filter((check) => check.op === op);
  if (!ops.has(op) && !related.length && !stored.length) return null;
  // A whole word of code, or `sin` would claim every rule that says "single".
  const mentions = [...rules.values()].filter((rule) =>
    rule.cases.some(({ sentence }) =>
      sentence
        .match(/`[^`]+`/g)
        ?.join()
        .split(/\W+/)
        .includes(short),
    ),
  );
  const byDtypeAndOrder =
    ops.has(op) &&
    matrix({
      corner: "Dtype and order",
      rows: ops.get(op),
      head: ({ dtype, order }) => joined([dtype ?? "any dtype", orderName(order)], ", "),
      cell: (cell, subject) => countsCell(opCounts([cell], subject)),
      href: ({ dtype, order }, { id }) =>
        address(stored.length ? "checks" : "findings", "", {
          ...(stored.length ? { op } : { topic: op }),
          ...{ dtype, order, subject: id },
        }),
      wide: true,
    });
  return {
    title: op,
    parent: "ops",
    body: [
      section(
        "Findings",
        related.length ? findingsMatrix(related) : hint("None in these results."),
      ),
      byDtypeAndOrder && section("Probes, by dtype and order", byDtypeAndOrder),
      mentions.length > 0 && section("Rules that name it", rulesMatrix(mentions)),
      stored.length > 0 && section("Stored checks", checksMatrix(stored, { size: 10 })),
    ],
  };
}
