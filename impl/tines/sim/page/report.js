// The figures at the top of the page, and the controls.

const KIND_NAMES = {
  mail: "Mail",
  spares: "Spares",
  tenders: "Naming mail before it is sent",
  receipts: "Acks",
  slips: "Receipts",
  facts: "Facts",
  summaries: "Summaries and keep-alives",
};
const shownCase = () => DATA.cases[byId("case").value];

function drawRuns() {
  const hasFacts = DATA.cases.some(({ runs }) => runs[0].facts.made);
  const head = ["Run", "Sent", "Reachable", "Delivered", "Of reachable", "Lost", "Median wait", "Sender told", "Copies", "Spares", "Airtime"];
  const rows = DATA.cases.flatMap(({ label, runs }) =>
    runs.map((run) => {
      const { sent, reachable, delivered, lost } = run.mail;
      const filled = html("span", { style: `width:${(100 * delivered) / (reachable || 1)}%` });
      return [
        [html("b", { class: modeOf(run) }, modeOf(run)), label && `, ${label}`],
        ...[sent, reachable, delivered].map(count),
        [html("span", { class: `bar ${modeOf(run)}` }, filled), tinted("share", percent(delivered, reachable))],
        tinted(lost ? "lost" : "", count(lost)),
        run.median_latency_ms === null ? "–" : duration(run.median_latency_ms),
        count(run.outcomes.delivered + run.outcomes.done),
        count(run.copies),
        count(run.spares.given),
        size(run.airtime.bytes),
        ...(hasFacts ? [percent(run.facts.delivered, run.facts.reachable)] : []),
      ];
    }),
  );
  fillTable(byId("runs"), hasFacts ? [...head, "Facts, of reachable"] : head, rows);
}

function drawHeadline({ label, settings, runs }) {
  const { sent, reachable } = runs[0].mail;
  const modes = runs.flatMap((run, index) => [
    index ? "; " : " Of those, ",
    html("b", { class: modeOf(run) }, modeOf(run)),
    ` delivers ${count(run.mail.delivered)} with ${size(run.airtime.bytes)} on the air`,
  ]);
  const limit = `${label ? `With ${label}, the` : "The"} contacts allow ${count(reachable)} of ${plural(sent, "message")} to arrive in time.`;
  byId("headline").replaceChildren(...(sent ? [limit, ...modes, "."] : ["No mail was sent."]));
  for (const run of runs) {
    for (const [fault, n] of Object.entries(run.faults).filter(([, n]) => n)) {
      byId("headline").append(" ", tinted("lost", `Under ${modeOf(run)}, mail was ${DATA.faults[fault]} (${count(n)}). This is a bug in tines.`));
    }
  }
  byId("settings").textContent = `Settings: ${Object.entries(settings).map((pair) => pair.join("\u00a0")).join(" · ")}.`;
}

// A column for each run. Each row is a title, and a function from a run to its count.
function fillCounts(id, title, runs, rows) {
  const head = [title, ...runs.map((run) => tinted(modeOf(run)))];
  fillTable(byId(id), head, rows.map(([name, cell]) => [name, ...runs.map((run) => count(cell(run)))]));
}

function drawHeard({ runs }) {
  const rows = Object.entries(DATA.heard).map(([outcome, meaning]) => [[outcome, tinted("aside", `: ${meaning}`)], (run) => run.outcomes[outcome]]);
  rows.push(["Of the expired, had in fact arrived", (run) => run.expired_but_arrived]);
  const unsent = (run) => run.journeys.filter((journey) => journey.unsent).length;
  if (runs.some(unsent)) rows.push([["Not accepted", tinted("aside", ": its sender was full or switched off")], unsent]);
  fillCounts("heard", "Messages", runs, rows);
}

function drawCopies({ runs }) {
  fillCounts("copies", "In the whole fleet", runs, [
    ["Copies given in custody, or to the recipient", (run) => run.copies - run.spares.given],
    ["Spares given", (run) => run.spares.given],
    ["Spares whose holder later took custody", (run) => run.spares.promoted],
    ["Spares dropped for room, of mail still on its way", (run) => run.spares.dropped],
    ["Messages that arrived by way of a spare", (run) => run.spares.delivered],
  ]);
}

function drawDelivery({ messages, runs }, from, to) {
  const running = (times) => times.sort((a, b) => a - b).map((time, index) => [time, index + 1]);
  const limit = running(messages.filter((m) => m.reachable).map((m) => m.earliest));
  const series = runs.map((run) => {
    const delivered = run.journeys.filter((journey) => journey.outcome === "delivered");
    return { kind: modeOf(run), name: modeOf(run), points: running(delivered.map((journey) => journey.arrived)) };
  });
  series.unshift({ kind: "limit", name: "reachable limit", points: limit });
  drawTotals(byId("delivery"), "Messages delivered so far", series, count, from, to);
  const rows = Object.entries(DATA.outcomes)
    .map(([outcome, meaning]) => [outcome, meaning, runs.map((run) => run.undelivered[outcome] ?? run.mail.delivered)])
    .filter(([, , counts]) => counts.some(Boolean))
    .map(([outcome, meaning, counts]) => [[OUTCOME_NAMES[outcome], tinted("aside", `: ${meaning}`)], ...counts.map(count)]);
  fillTable(byId("outcomes"), ["Messages", ...runs.map((run) => tinted(modeOf(run)))], rows);
}

function drawAirtime({ runs }, from, to) {
  const series = runs.map((run) => ({ kind: modeOf(run), name: modeOf(run), points: run.sentBy }));
  drawTotals(byId("airtime"), "Bytes transmitted so far", series, size, from, to);
  const row = (name, cell) => [name, ...runs.map((run) => cell(run.airtime))];
  fillTable(byId("kinds"), ["Transmitted by the whole fleet", ...runs.map((run) => tinted(modeOf(run)))], [
    ...Object.entries(KIND_NAMES).map(([kind, name]) => row(name, (airtime) => size(airtime.bytes_by_kind[kind]))),
    row("Frames", (airtime) => count(airtime.frames)),
    row("Time on the air", (airtime) => duration(airtime.seconds * SECOND)),
  ]);
}

function drawCharts() {
  const { messages, runs } = shownCase();
  const [from, to] = [Math.min(DATA.start, messages[0]?.at ?? DATA.start), runs[0].sentBy.at(-1)[0]];
  drawDelivery(shownCase(), from, to);
  drawAirtime(shownCase(), from, to);
}

function drawCase() {
  drawHeadline(shownCase());
  drawHeard(shownCase());
  drawCopies(shownCase());
  drawCharts();
  drawMessages(shownCase());
}

function fillSelect(id, options, onchange) {
  for (const [value, text] of options) byId(id).append(html("option", { value }, text));
  byId(id).onchange = onchange;
}

byId("about").textContent = [
  `${plural(DATA.names.length, "node")} and ${plural(DATA.contacts.length, "contact")} over ${duration(DATA.end - DATA.start)} (${DATA.format}).`,
  ...DATA.notes.map((note) => `${note[0].toUpperCase()}${note.slice(1)}.`),
  "Times count from the first contact.",
].join(" ");
const refilter = () => drawMessages(shownCase());
fillSelect("case", DATA.cases.map(({ label }, index) => [index, label]), drawCase);
fillSelect("outcome", [["", "All messages"], ["missed", "Reachable, but not delivered"], ...Object.entries(OUTCOME_NAMES)], refilter);
fillSelect("node", [["", "Any node"], ...DATA.names.map((_, node) => [node, shortName(node)])], refilter);
byId("chooser").hidden = DATA.cases.length < 2;
byId("unzoom").onclick = () => drawTimeline(DATA.start, DATA.end);
drawRuns();
drawCase();
drawTimeline();

// Charts are drawn at their real size, so that their text stays readable.
let drawnWidth = 0;
new ResizeObserver(() => {
  if (drawnWidth === document.body.clientWidth) return;
  drawnWidth = document.body.clientWidth;
  drawCharts();
  drawTimeline();
  for (const row of document.querySelectorAll("details[open]")) row.ontoggle();
}).observe(document.querySelector("header"));
