// Polls status.json and keeps one card for each fit. Names reach the page as text nodes only, never as markup.
import { drawBars, drawCurve, figure } from "./charts.js";

const POLL_MS = 500;
const TIMEOUT_MS = 5000;
const WORKERS_SHOWN = 12;
const STATES = ["running", "done", "failed", "lost", "unknown"];

const cards = new Map();
const count = (n) => n.toLocaleString("en-US");
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

function duration(seconds) {
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  if (minutes === 0) return `${whole} s`;
  return minutes < 60 ? `${minutes} min ${whole % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

// Unchanged text is left alone, so that a selection in it lasts.
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function facts(fit) {
  const started = new Date(fit.started * 1000);
  const today = started.toDateString() === new Date().toDateString();
  return [
    fit.rows && plural(fit.rows, "row") + (fit.columns ? ` × ${plural(fit.columns, "column")}` : ""),
    fit.shards > 1 && plural(fit.shards, "shard"),
    fit.resumed && `${plural(fit.resumed, "member")} resumed`,
    `started ${today ? started.toLocaleTimeString() : started.toLocaleString()}`,
    fit.id,
  ].filter(Boolean).join("  ·  ");
}

function brief(fit) {
  return [
    fit.score !== null && `${fit.curve_name} ${figure(fit.score, 4)}`,
    fit.planned ? `stopped early, ${count(fit.kept)} kept` : `${count(fit.done)} of ${count(fit.total)}`,
    duration(fit.seconds),
  ].filter(Boolean).join("  ·  ");
}

function estimate(fit) {
  if (!fit.estimated || !fit.curve.length) return "";
  return fit.score === null ? "(estimate)" : "(estimates, but for the last point)";
}

function notice(fit) {
  if (fit.state === "unknown") return "";
  if (fit.planned) return `Stopped early, after ${count(fit.done)} of up to ${plural(fit.planned, "round")}. The model keeps ${count(fit.kept)}.`;
  if (fit.state === "failed") return fit.error || "The fit failed.";
  if (fit.state === "lost") return "This fit's client left or fell silent before the end. These are its last figures.";
  return fit.stage === "waiting" ? "The cluster has no worker. The fit goes on when one joins." : "";
}

function workerRows(byWorker) {
  const workers = Object.entries(byWorker);
  // By name while all fit, so that rows don't swap places as the counts change.
  if (workers.length <= WORKERS_SHOWN) return workers.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  return workers.sort((a, b) => b[1] - a[1]).slice(0, WORKERS_SHOWN);
}

class Card {
  constructor() {
    this.element = document.getElementById("fit").content.firstElementChild.cloneNode(true);
    this.slots = {};
    for (const slot of this.element.querySelectorAll("[data-slot]")) this.slots[slot.dataset.slot] = slot;
    this.drawn = {};
    this.element.querySelector("summary").addEventListener("click", () => (this.chosen = true));
    new ResizeObserver(() => this.fit && this.showCurve()).observe(this.slots.curve);
  }

  show(fit, open) {
    this.fit = fit;
    const state = fit.state === "running" && fit.stage === "waiting" ? "waiting" : fit.state;
    Object.assign(this.element.dataset, { fit: fit.id, state });
    if (!this.chosen) this.element.open = open;
    const texts = {
      state,
      estimator: fit.estimator,
      facts: facts(fit),
      parameters: Object.entries(fit.parameters).map((pair) => pair.join("=")).join(", "),
      brief: brief(fit),
      "score-name": `Final ${fit.curve_name}`,
      score: fit.score === null ? "" : figure(fit.score, 4),
      estimate: estimate(fit),
      notice: notice(fit),
      done: count(fit.done),
      total: `of ${count(fit.total)}`,
      rate: fit.members_per_second ? figure(fit.members_per_second, 3) : "–",
      left: fit.seconds_left === null ? "–" : duration(fit.seconds_left),
      elapsed: duration(fit.seconds),
      redone: count(fit.redone),
      measure: fit.curve_name,
      settling: fit.state !== "done" && fit.importances.length ? "so far" : "",
    };
    for (const [slot, text] of Object.entries(texts)) write(this.slots[slot], text);
    this.slots.notice.hidden = !texts.notice;
    this.slots["has-score"].hidden = !texts.score;
    this.slots.redone.classList.toggle("warn", fit.redone > 0);
    Object.assign(this.slots.progress, { max: Math.max(fit.total, 1), value: fit.done + fit.under_way });
    this.showStage();
    this.showCurve();
    this.showBars();
  }

  showStage() {
    const steps = [...this.element.querySelectorAll("[data-stage]")];
    const current = steps.findIndex((step) => step.dataset.stage === this.fit.stage);
    steps.forEach((step, index) => {
      step.classList.toggle("past", index < current);
      step.ariaCurrent = index === current ? "step" : null;
    });
    steps[0].parentElement.hidden = current < 0;
  }

  showCurve() {
    const { curve, curve_name: name, total } = this.fit;
    const wanted = Boolean(name || curve.length);
    this.slots["no-curve"].hidden = wanted;
    this.slots.curve.hidden = !wanted;
    const width = this.slots.curve.clientWidth;
    if (width && this.changed("curve", [curve, total, width, this.fit.kept, this.absence()])) {
      drawCurve(this.slots.curve, curve, total, this.fit.kept, this.absence());
    }
  }

  showBars() {
    const { importances, by_worker: byWorker } = this.fit;
    if (this.changed("importances", [importances, this.absence()])) {
      drawBars(this.slots.importances, importances, (share) => `${(100 * share).toFixed(1)}%`, this.absence());
    }
    const rows = workerRows(byWorker);
    const all = Object.keys(byWorker).length;
    write(this.slots["worker-count"], all > rows.length ? `busiest ${rows.length} of ${count(all)}` : "");
    if (this.changed("workers", [rows, this.absence()])) drawBars(this.slots.workers, rows, count, this.absence());
  }

  absence() {
    return this.fit.state === "running" ? "Shown as members arrive." : "None reported.";
  }

  changed(chart, inputs) {
    const before = this.drawn[chart];
    this.drawn[chart] = JSON.stringify(inputs);
    return this.drawn[chart] !== before;
  }
}

function showFits(fits) {
  const list = document.getElementById("fits");
  for (const [id, card] of cards) {
    if (fits.some((fit) => fit.id === id)) continue;
    card.element.remove();
    cards.delete(id);
  }
  fits.forEach((fit, index) => {
    if (!cards.has(fit.id)) cards.set(fit.id, new Card());
    const card = cards.get(fit.id);
    if (list.children[index] !== card.element) list.insertBefore(card.element, list.children[index] ?? null);
    card.show(fit, index === 0 || fit.state === "running" || fit.state === "unknown");
  });
  const tally = STATES.map((state) => [fits.filter((fit) => fit.state === state).length, state]);
  write(document.getElementById("tally"), tally.filter(([n]) => n).map((pair) => pair.join(" ")).join(", "));
  document.getElementById("no-fits").hidden = fits.length > 0;
}

async function fetchStatus() {
  try {
    const response = await fetch("daskrr/status.json", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return await response.json();
  } catch {
    return null;
  }
}

// With no answer, a fit that was running may be in any state.
async function poll(last = { fits: [], closed: false }) {
  const status = await fetchStatus();
  const { fits, closed } = status ?? last;
  const silent = !status || closed;
  setTimeout(poll, document.hidden || silent ? 4 * POLL_MS : POLL_MS, { fits, closed });
  const banner = document.getElementById("offline");
  write(banner, `${closed ? "The cluster has closed" : "The scheduler isn't answering"}. These are the last figures it sent.`);
  banner.hidden = !silent;
  showFits(fits.map((fit) => (!status && fit.state === "running" ? { ...fit, state: "unknown", seconds_left: null } : fit)));
}

document.title = "Dask: daskrr";
document.querySelector('.navbar a[href="daskrr"]')?.closest("li").classList.add("active");
poll();
