// The list of messages, and each one's route and fate.

const PAGE = 25;
const OUTCOME_NAMES = {
  delivered: "Delivered",
  no_path: "No path",
  too_far: "Path too slow",
  released: "Went another way",
  dropped: "Spare dropped",
  link: "Contact not enough",
  store_full: "Store full",
  powered_off: "Powered off",
  late: "Late",
  lost: "Lost",
};

function explain(message, journey) {
  const [opens, closes, giver, taker] = journey.missed ?? [];
  const [a, b, sender] = [DATA.names[giver], DATA.names[taker], DATA.names[message.from]];
  const meeting = journey.missed && `Its best path needed ${a} to hand it to ${b} at ${when(Math.max(opens, message.at))}`;
  if (journey.unsent) return `Never sent: ${sender} was ${journey.unsent}.`;
  switch (journey.outcome) {
    case "delivered":
      return `Delivered after ${duration(journey.arrived - message.at)}.`;
    case "no_path":
      return `No chain of contacts leads to ${DATA.names[message.to]} before the trace ends.`;
    case "too_far":
      return `It expired first: it needed a lifetime of ${duration(message.earliest - message.at)}.`;
    case "released":
      if (journey.released === null) return `${meeting}, but ${a} had only a spare, which that contact cannot carry.`;
      return `${meeting}, but ${a} had passed custody to another carrier at ${when(journey.released)}.`;
    case "dropped":
      return `${meeting}, but ${a} had dropped its spare for room at ${when(journey.dropped)}.`;
    case "link":
      return `${meeting}, and it did not get across in that contact of ${duration(closes - opens)}.`;
    case "store_full":
      return `${meeting}, but the store of ${b} was full.`;
    case "powered_off":
      return `${meeting}, but one of them was switched off.`;
    case "late":
      return `It arrived ${duration(journey.arrived - message.deadline)} after its lifetime, its age understated.`;
    case "lost":
      return `At ${when(journey.lostAt)} no node had custody of it. This is a bug in tines.`;
  }
}

function heard({ heard, reached }) {
  if (heard === null) return "";
  return ` Its sender sees “${heard}”${reached && ["pending", "expired"].includes(heard) ? ", as no receipt came back" : ""}.`;
}

const spell = (message, hops) =>
  [DATA.names[message.from], ...hops.map(([, , node, spare]) => DATA.names[node] + (spare ? " (spare)" : ""))].join(" → ");

function drawRoutes(message, routes, width) {
  const hops = routes.flatMap((route) => route.hops);
  const carriers = [...hops].sort((a, b) => a[0] - b[0]).map((hop) => hop[2]);
  const nodes = [...new Set([message.from, ...carriers.filter((node) => node !== message.to), message.to])];
  const alive = Math.min(message.deadline, DATA.end);
  const last = hops.reduce((latest, hop) => Math.max(latest, hop[0]), routes.every((r) => r.arrives) ? message.at : alive);
  const margin = Math.max((last - message.at) / 25, 50);
  const [from, to] = [message.at - margin, last + margin];
  const isShown = (peer) => nodes.includes(peer);
  const chart = laneChart({ label: "The message's routes", width, nodes, laneHeight: 24, from, to, isShown });
  if (message.deadline <= to) {
    const x = chart.x(message.deadline);
    chart.root.append(
      svg("line", { class: "deadline", x1: x, x2: x, y1: chart.top, y2: chart.bottom }),
      svg("text", { x: x - 3, y: chart.top + 6, "text-anchor": "end" }, "expires"),
    );
  }
  for (const { kind, hops, arrives } of routes) {
    const shift = { custody: -4, epidemic: 4 }[kind] ?? 0;
    const points = [[message.at, 0, message.from], ...hops].map(([time, , node]) => [chart.x(time) + shift, chart.y(node) + shift]);
    const steps = points.map(([x, y]) => `H${x}V${y}`).join("") + (arrives ? "" : `H${chart.x(alive)}`);
    chart.root.append(svg("path", { class: `line ${kind}`, d: `M${points[0]}${steps}` }));
    const dot = ([cx, cy], index) => svg("circle", { class: `dot ${kind} ${hops[index - 1]?.[3] ? "spare" : ""}`, cx, cy, r: 3 });
    if (kind !== "limit") chart.root.append(...points.map(dot));
  }
  const caption = legend(routes);
  if (hops.some((hop) => hop[3])) caption.append("○ a spare");
  return html("figure", {}, caption, chart.root);
}

function detail(message, runs, index, width) {
  const lines = [];
  const routes = [];
  if (message.earliest !== null) {
    routes.push({ kind: "limit", name: "best possible", hops: message.path, arrives: true });
    const takes = `${spell(message, message.path)}, in ${duration(message.earliest - message.at)}`;
    lines.push(html("p", {}, html("b", { class: "limit" }, "Best possible: "), `${takes}. Its lifetime is ${duration(message.deadline - message.at)}.`));
  }
  for (const run of runs) {
    const [journey, kind] = [run.journeys[index], modeOf(run)];
    const arrives = journey.arrived !== null;
    const copies = plural(journey.copies, "copy", "copies") + " made" + (journey.spares ? `, ${count(journey.spares)} of them spare` : "");
    const went = journey.copies ? ` ${arrives ? "Route" : "Last copy"}: ${spell(message, journey.route)} (${copies}).` : "";
    if (!journey.unsent) routes.push({ kind, name: kind, hops: journey.route, arrives });
    lines.push(html("p", {}, html("b", { class: kind }, `${kind}: `), explain(message, journey) + went + heard(journey)));
  }
  return html("div", { class: "detail" }, lines, drawRoutes(message, routes, width));
}

function messageRow({ messages, runs }, index) {
  const message = messages[index];
  const fates = runs.map(({ journeys }) => {
    const { outcome, arrived } = journeys[index];
    return tinted(outcome, OUTCOME_NAMES[outcome] + (outcome === "delivered" ? ` in ${duration(arrived - message.at)}` : ""));
  });
  const ends = [html("bdi", {}, DATA.names[message.from]), " → ", html("bdi", {}, DATA.names[message.to])];
  const cells = [String(index + 1), when(message.at), ends].map((cell) => html("span", {}, cell));
  const row = html("details", {}, html("summary", { class: "columns" }, cells, fates));
  row.ontoggle = () => {
    row.querySelector(".detail")?.remove();
    if (row.open) row.append(detail(message, runs, index, row.clientWidth));
  };
  return row;
}

function drawMessages(shownCase) {
  const { messages, runs } = shownCase;
  const [outcome, node] = [byId("outcome").value, byId("node").value];
  const hasOutcome = (index) =>
    runs.some(({ journeys }) =>
      outcome === "missed" ? messages[index].reachable && journeys[index].outcome !== "delivered" : journeys[index].outcome === outcome,
    );
  const matches = [...messages.keys()].filter(
    (index) => (!outcome || hasOutcome(index)) && (!node || [messages[index].from, messages[index].to].includes(+node)),
  );
  const heads = ["#", "Sent at", "From → to"].map((head) => html("span", {}, head));
  byId("matches").textContent = `${plural(matches.length, "message")}. Open one to see its route.`;
  byId("messages").replaceChildren(html("div", { class: "columns" }, heads, runs.map((run) => tinted(modeOf(run)))));
  let shown = 0;
  byId("more").onclick = () => {
    const until = Math.max(PAGE, 4 * shown);
    for (const index of matches.slice(shown, until)) byId("messages").append(messageRow(shownCase, index));
    shown = until;
    byId("more").hidden = shown >= matches.length;
  };
  byId("more").onclick();
}
