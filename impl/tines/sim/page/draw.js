// Elements, numbers and axes. Text enters the page only as text nodes, never as markup.

const DATA = JSON.parse(document.getElementById("data").textContent);
const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const TIME_STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((n) => n * unit)),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
];

const byId = (id) => document.getElementById(id);
const modeOf = (run) => run.settings.forwarding;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat());
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fillTable(table, head, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  table.replaceChildren(html("thead", {}, row("th", head)), html("tbody", {}, rows.map((r) => row("td", r))));
}

const count = (number) => number.toLocaleString("en");
const plural = (number, noun, nouns = noun + "s") => `${count(number)} ${number === 1 ? noun : nouns}`;
const tinted = (kind, text = kind) => html("span", { class: kind }, text);

// Rounded down, so that 100% means all.
const percent = (part, whole) => (whole ? `${Math.floor((100 * part) / whole)}%` : "–");

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${+(bytes / 1000 ** power).toPrecision(3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

// At most `most` units, such as 1d 4h.
function duration(ms, most = 2) {
  if (ms < 0) return "−" + duration(-ms, most);
  if (ms < SECOND) return ms ? `${Math.round(ms)}ms` : "0";
  const seconds = ms < 10 * SECOND ? Math.floor(ms / 100) / 10 : Math.floor(ms / SECOND) % 60;
  const parts = [[Math.floor(ms / DAY), "d"], [Math.floor(ms / HOUR) % 24, "h"], [Math.floor(ms / MINUTE) % 60, "m"], [seconds, "s"]];
  const first = parts.findIndex(([amount]) => amount);
  return parts.slice(first, first + most).filter(([amount]) => amount).map((part) => part.join("")).join(" ");
}

// A moment, counted from the first contact.
const when = (time) => duration(time - DATA.start, 3);

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, least)));
  return [1, 2, 5, 10].map((n) => n * power).find((step) => step >= least);
}

// A drawing with time along the bottom; `x` maps a time to a position and `timeAt` back.
function timeChart({ label, width: room, height, left, from, to }) {
  const width = Math.max(room, left + 100);
  const [top, bottom, right] = [8, height - 22, width - 16];
  const span = Math.max(1, to - from);
  const x = (time) => left + ((Math.min(Math.max(time, from), to) - from) / span) * (right - left);
  const timeAt = (position) => from + Math.min(Math.max((position - left) / (right - left), 0), 1) * span;
  const least = span / Math.max(2, (right - left) / 75);
  const step = TIME_STEPS.find((s) => s >= least) ?? DAY * roundStep(least / DAY);
  const axis = svg("g", {});
  for (let tick = Math.ceil((from - DATA.start) / step) * step; tick <= to - DATA.start; tick += step) {
    const at = x(DATA.start + tick);
    const anchor = at > right - 20 ? "end" : "middle";
    axis.append(
      svg("line", { class: "grid", x1: at, x2: at, y1: top, y2: bottom }),
      svg("text", { x: at, y: bottom + 15, "text-anchor": anchor }, duration(tick, 4)),
    );
  }
  const root = svg("svg", { width, height, role: "img", "aria-label": label }, axis);
  return { root, x, timeAt, top, bottom, left, right };
}

const legend = (entries) => html("figcaption", {}, entries.map(({ kind, name }) => tinted(kind, name)));

// Running totals. Each series is {kind, name, points: [[time, total]...]}, and holds its value between points.
function drawTotals(figure, label, series, format, from, to) {
  const chart = timeChart({ label, width: figure.clientWidth, height: 260, left: 52, from, to });
  const most = Math.max(1, ...series.map(({ points }) => points.at(-1)?.[1] ?? 0));
  const step = roundStep(most / 5);
  const ceiling = Math.ceil(most / step) * step;
  const y = (value) => chart.bottom - (value / ceiling) * (chart.bottom - chart.top);
  for (let value = 0; value <= ceiling; value += step) {
    chart.root.append(
      svg("line", { class: "grid", x1: chart.left, x2: chart.right, y1: y(value), y2: y(value) }),
      svg("text", { x: chart.left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    );
  }
  for (const { kind, points } of series) {
    const steps = points.map(([time, total]) => `H${chart.x(time).toFixed(1)}V${y(total).toFixed(1)}`);
    const d = `M${chart.left},${y(0)}${steps.join("")}H${chart.right}`;
    chart.root.append(svg("path", { class: `line ${kind}`, d }));
  }
  figure.replaceChildren(legend(series), chart.root);
}
