// Contacts drawn as marks in one lane for each node.

const LONGEST_LABEL = 18;
const contactsOf = DATA.names.map(() => []);
for (const [start, end, a, b] of DATA.contacts) {
  contactsOf[a].push({ start, end, peer: b });
  contactsOf[b].push({ start, end, peer: a });
}

function shortName(node) {
  const letters = [...DATA.names[node]];
  return letters.length > LONGEST_LABEL ? letters.slice(0, LONGEST_LABEL - 1).join("") + "…" : letters.join("");
}

// A time chart with a lane for each of `nodes`; `y` gives the middle of a node's lane.
function laneChart({ label, width, nodes, laneHeight, from, to, isShown = () => true }) {
  const left = 14 + 7 * nodes.reduce((most, node) => Math.max(most, shortName(node).length), 2);
  const chart = timeChart({ label, width, height: nodes.length * laneHeight + 30, left, from, to });
  const y = (node) => chart.top + (nodes.indexOf(node) + 0.5) * laneHeight;
  const markHeight = Math.min(laneHeight - 2, 12);
  nodes.forEach((node, lane) => {
    const middle = y(node);
    if (lane % 2 === 0) {
      const box = { x: left, y: middle - laneHeight / 2, width: chart.right - left, height: laneHeight };
      chart.root.prepend(svg("rect", { class: "stripe", ...box }));
    }
    let [d, drawnTo] = ["", 0];
    for (const { start, end, peer } of contactsOf[node]) {
      const [x1, x2] = [Math.floor(chart.x(start)), Math.floor(chart.x(end)) + 1];
      if (end < from || start > to || x2 <= drawnTo || !isShown(peer)) continue;
      d += `M${x1},${middle - markHeight / 2}H${x2}v${markHeight}H${x1}z`;
      drawnTo = x2;
    }
    const place = { x: left - 6, y: middle + 3.5, "text-anchor": "end", style: `font-size:${Math.min(11, laneHeight)}px` };
    chart.root.append(
      svg("path", { class: "marks", d }),
      svg("text", place, shortName(node), svg("title", {}, DATA.names[node])),
    );
  });
  return { ...chart, y };
}

let period = [DATA.start, DATA.end];

function drawTimeline(from = period[0], to = period[1]) {
  period = [from, to];
  const nodes = [...DATA.names.keys()];
  const laneHeight = Math.max(9, Math.min(24, Math.floor(600 / nodes.length)));
  const width = byId("timeline").clientWidth;
  const chart = laneChart({ label: "When each node had a link", width, nodes, laneHeight, from, to });
  const band = svg("rect", { class: "band", y: chart.top, height: chart.bottom - chart.top, width: 0 });
  const place = (event) => {
    const box = chart.root.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };
  let anchor = null;
  chart.root.append(band);
  chart.root.onpointerdown = (event) => {
    [anchor] = place(event);
    chart.root.setPointerCapture(event.pointerId);
  };
  chart.root.onpointermove = (event) => {
    const [x, y] = place(event);
    if (anchor !== null) fill(band, { x: Math.min(anchor, x), width: Math.abs(x - anchor) }, []);
    const node = Math.floor((y - chart.top) / laneHeight);
    const near = contactsOf[node]?.filter((c) => c.end >= chart.timeAt(x - 2) && c.start <= chart.timeAt(x + 2));
    const peers = [...new Set(near?.map(({ peer }) => DATA.names[peer]))].join(", ") || "nobody";
    byId("pointed").textContent = near ? `At ${when(chart.timeAt(x))}, ${DATA.names[node]} is with ${peers}.` : "";
  };
  chart.root.onpointerup = chart.root.onpointercancel = (event) => {
    const ends = [anchor, place(event)[0]].sort((a, b) => a - b);
    const [start, end] = ends.map(chart.timeAt);
    if (event.type === "pointerup" && anchor !== null && ends[1] - ends[0] > 5 && end - start > SECOND) {
      drawTimeline(start, end);
    }
    anchor = null;
    band.setAttribute("width", 0);
  };
  byId("timeline").replaceChildren(chart.root);
  byId("unzoom").hidden = from === DATA.start && to === DATA.end;
}
