// The page's two kinds of chart: labelled bars, and a curve in SVG.

const HEIGHT = 280;
const MARGIN = { top: 26, right: 18, bottom: 40, left: 58 };

export function figure(value, digits) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e6)) return Number(value.toPrecision(digits)).toExponential();
  return value.toLocaleString("en-US", { maximumSignificantDigits: digits });
}

function html(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function svg(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

export function drawBars(parent, rows, format, absence) {
  if (!rows.length) return parent.replaceChildren(html("p", "placeholder", absence));
  const largest = Math.max(...rows.map(([, value]) => value)) || 1;
  parent.replaceChildren();
  for (const [name, value] of rows) {
    const label = Object.assign(html("span", "name", name), { dir: "auto" });
    const track = html("span", "track");
    track.appendChild(html("span", "bar")).style.width = `${(100 * Math.max(value, 0)) / largest}%`;
    parent.append(label, track, html("span", "value", format(value)));
  }
}

// The smallest of 1, 2 or 5 times a power of ten that is at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least * (1 - 1e-9));
}

// Round values that enclose all the errors, even when those are equal.
function errorTicks(errors) {
  const [low, high] = [Math.min(...errors), Math.max(...errors)];
  const step = roundStep(Math.max(high - low, Math.abs(high) / 1000) / 5 || 0.2);
  const first = Math.floor(low / step);
  const steps = Math.max(Math.ceil(high / step) - first, 1);
  return Array.from({ length: steps + 1 }, (_, index) => (first + index) * step);
}

export function drawCurve(parent, points, total, kept, absence) {
  if (!points.length) return parent.replaceChildren(html("p", "placeholder", absence));
  const width = parent.clientWidth;
  const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const ticks = errorTicks(points.map(([, error]) => error));
  const members = Math.max(total, points.at(-1)[0], 1);
  const x = (n) => MARGIN.left + ((right - MARGIN.left) * n) / members;
  const y = (error) => bottom - ((bottom - MARGIN.top) * (error - ticks[0])) / (ticks.at(-1) - ticks[0]);

  parent.replaceChildren();
  const label = `Error ${figure(points.at(-1)[1], 4)} after ${points.at(-1)[0]} members`;
  const chart = svg(parent, "svg", { width, height: HEIGHT, role: "img", "aria-label": label });
  for (const tick of ticks) {
    svg(chart, "line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(tick), y2: y(tick) });
    svg(chart, "text", { x: MARGIN.left - 8, y: y(tick) + 4, "text-anchor": "end" }, figure(tick, 6));
  }
  const step = Math.max(roundStep(members / Math.max(width / 90, 2)), 1);
  for (let n = 0; n <= members; n += step) {
    svg(chart, "text", { x: x(n), y: bottom + 18, "text-anchor": "middle" }, figure(n, 6));
  }
  svg(chart, "text", { x: x(members / 2), y: HEIGHT - 3, "text-anchor": "middle" }, "members");

  const line = points.map(([n, error]) => `${x(n)},${y(error)}`).join(" ");
  svg(chart, "polygon", { class: "area", points: `${x(points[0][0])},${bottom} ${line} ${x(points.at(-1)[0])},${bottom}` });
  svg(chart, "polyline", { class: "line", points: line });
  addMarker(chart, points, points.find(([n]) => n === kept) ?? points.at(-1), x, y, width);
}

// A labelled dot on the point nearest to the pointer, or else on that of the model.
function addMarker(chart, points, usual, x, y, width) {
  const dot = svg(chart, "circle", { class: "dot", r: 4.5 });
  const label = svg(chart, "text", { class: "reading" });
  const mark = ([n, error]) => {
    const leftward = x(n) > width - 130;
    dot.setAttribute("cx", x(n));
    dot.setAttribute("cy", y(error));
    label.setAttribute("x", x(n) + (leftward ? 0 : 6));
    label.setAttribute("y", y(error) - 12);
    label.setAttribute("text-anchor", leftward ? "end" : "start");
    label.textContent = `${figure(error, 4)} at ${figure(n, 7)}`;
  };
  chart.addEventListener("pointermove", (event) => {
    const distance = ([n]) => Math.abs(x(n) - (event.clientX - chart.getBoundingClientRect().left));
    mark(points.reduce((best, point) => (distance(point) < distance(best) ? point : best)));
  });
  chart.addEventListener("pointerleave", () => mark(usual));
  mark(usual);
}
