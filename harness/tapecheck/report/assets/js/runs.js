// What the runs covered, on what, and how to repeat them.

const badge = (subject) =>
  h("img.badge", {
    src: `data:image/svg+xml;charset=utf-8,${encodeURIComponent(subject.badge)}`,
    alt: `Badge of ${subject.label}`,
  });

const duration = (seconds) =>
  seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;

function runCard(run) {
  const members = subjects.filter((subject) => subject.runs.includes(data.runs.indexOf(run)));
  const { programs, checks: judged, ops: forward } = run.work;
  return h(
    "article.card",
    h("h3", joined(members.map(subjectLink), ", ")),
    run.problems.map((problem) => h("p.notice.fail", prose(problem))),
    facts(
      [
        "Work",
        joined(
          [
            counted(programs, "program"),
            counted(judged, "check"),
            forward > 0 && counted(forward, "forward op"),
          ],
          ", ",
        ),
      ],
      [
        "Started",
        joined(
          [
            run.started.replace(/T(\d\d:\d\d):\d\d\+00:00$/, " $1 UTC"),
            run.seconds > 0 && `took ${duration(run.seconds)}`,
            run.stopped && "was stopped early",
          ],
          ", ",
        ),
      ],
      ["Seed", run.seed],
      ["Platform", joined([run.platform, run.cores && counted(run.cores, "core")], ", ")],
      ["tapecheck", joined([run.tapecheck, run.commit && `commit ${run.commit}`], ", ")],
    ),
    run.command && listing({ title: "To repeat it", text: run.command.replace(/ --out[ =]('[^']*'|\S+)/, ""), what: "command" }),
  );
}

function runsPage() {
  const row = (subject) =>
    h(
      "tr",
      h("th", { scope: "row" }, subjectLink(subject)),
      h(
        "td",
        ran(subject)
          ? joined([subject.device, subject.hardware], ": ")
          : `Not run: ${subject.notRun}`,
      ),
      h(
        "td",
        joined(
          [subject.python && `Python ${subject.python}`, subject.numpy && `NumPy ${subject.numpy}`],
          ", ",
        ),
      ),
      h("td", badge(subject)),
    );
  const heads = columnHeads("Subject", "Device", "Environment", "Badge");
  const meanings = Object.entries(MARKS).map(([status, { means }]) => [pill(status), means]);
  return {
    title: "Runs",
    intro: prose(
      "What these results cover, and how to get them again. To get tapecheck, clone its " +
        "repository and run `pip install .` there. It installs the releases that a command names.",
    ),
    body: [
      gpuNotice(),
      section("Subjects", h("table.plain.stacking", heads, h("tbody", subjects.map(row)))),
      section(counted(data.runs.length, "run"), h("div.cards", data.runs.map(runCard))),
      section("What the marks mean", facts(...meanings)),
    ],
  };
}

function subjectPage(id) {
  const subject = subjectNamed(id);
  if (!subject) return null;
  const stored = applicable(tally(data.checks, subject));
  const counts = (each) =>
    ran(subject) && total(each) > (each.absent ?? 0) && [inWords(each), bar(each)];
  const own = [...findings.values()].filter((f) => FAILING.includes(f.presence[subject.place]));
  const file = `badges/${subject.id}.svg`;
  return {
    title: subject.label,
    parent: "runs",
    body: [
      !ran(subject) && h("p.notice.fail", `Not run: ${subject.notRun}`),
      facts(
        ["Named", h("code", subject.name)],
        ["Mode", subject.mode],
        ["Device", joined([subject.device, subject.hardware], ": ")],
        ["Python", subject.python],
        ["NumPy", subject.numpy],
        ["Stored checks", counts(stored)],
        ["Fuzzed checks", counts(subject.fuzzed)],
        ["Findings", own.length > 0 && link("findings", "", number(own.length), { subject: id })],
        [
          "Seen, not confirmed",
          joined(
            subject.unconfirmed.map((cause) => h("code", cause)),
            ", ",
          ),
        ],
        ["Badge", [badge(subject), " ", h("a", { href: file }, file)]],
      ),
      opsCoverage(subject),
      featuresCoverage(subject),
      section(
        "Runs",
        h(
          "div.cards",
          subject.runs.map((index) => runCard(data.runs[index])),
        ),
      ),
    ],
  };
}
