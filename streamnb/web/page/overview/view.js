// Overview: is it working, and what happened.

import { call } from "../api.js";
import { byId, clockTime, count, setOptions, setText } from "../dom.js";
import { changes } from "./changes.js";
import { curve } from "./curve.js";
import { health, targets, tiles } from "./figures.js";
import { timeline } from "./timeline.js";

const FIGURES_EVERY_MS = 5000;
const CHANGES_EVERY_MS = 60_000;
const PERIODS = [["30s", "30 seconds"], ["10m", "10 minutes"], ["1h", "hour"], ["1d", "day"], ["7d", "week"]];

let status;
let figuresAt = 0;
let changesAt = 0;
let shownFor; // the output and the history that the lists are of
let drifts = [];
let latest = 0;

// One of PERIODS, or the time of a drift.
const period = () => sessionStorage.getItem("period") ?? "1h";

export function update(now, isNew) {
  status = now;
  const scope = JSON.stringify([status.output.name, status.history]);
  const isStale = isNew || scope !== shownFor;
  if (isStale) clear();
  shownFor = scope;
  if (document.hidden) return;
  if (Date.now() - figuresAt > FIGURES_EVERY_MS) showAll();
}

function clear() {
  figuresAt = changesAt = 0;
  latest += 1;
  byId("changes").replaceChildren();
  byId("timeline").replaceChildren();
  byId("period").textContent = "";
}

async function showAll() {
  figuresAt = Date.now();
  try {
    const figures = await call(`overview?${new URLSearchParams({ output: status.output.name })}`);
    const [kind, words] = health(figures, status);
    setText(byId("health"), words);
    byId("health").className = `health ${kind}`;
    byId("figures").replaceChildren(...tiles(figures, status));
    byId("figures").classList.toggle("stale", kind === "failing");
    byId("targets").replaceChildren(...targets(figures));
    byId("curve").replaceChildren(...curve(figures, byId("curve").clientWidth));
    if (figures.drifts.length !== drifts.length) changesAt = 0;
    drifts = figures.drifts;
  } catch (error) {
    Object.assign(byId("health"), { textContent: error.message, className: "health failing" });
  }
  const times = new Set([...drifts.map(({ time }) => time), Number(period())].filter(Boolean));
  const sinceDrifts = [...times].map((time) => [String(time), `Since the drift at ${clockTime(time)}`]);
  setOptions(byId("since"), [...PERIODS.map(([value, words]) => [value, `In the last ${words}`]), ...sinceDrifts], period());
  if (Date.now() - changesAt > CHANGES_EVERY_MS) showChanges();
}

async function showChanges() {
  changesAt = Date.now();
  const number = ++latest;
  byId("period").textContent ||= "Reading Kafka…";
  const query = new URLSearchParams({ [Number(period()) ? "from" : "since"]: period(), output: status.output.name });
  const found = await call(`history?${query}`, null, { signal: null }).catch((error) => ({ error }));
  if (number !== latest) return;
  if (found.error) {
    changesAt -= CHANGES_EVERY_MS - FIGURES_EVERY_MS;
    return setText(byId("period"), found.error.message);
  }
  setText(byId("period"), summary(found.diagnosis));
  byId("timeline").replaceChildren(...timeline(found, drifts, byId("timeline").clientWidth));
  byId("changes").replaceChildren(...changes(found));
}

function summary(found) {
  const before = `${count(found.messages_before, "message")} and ${count(found.labels_before, "label")}`;
  const now = `${count(found.messages, "message")} and ${count(found.labels, "label")}`;
  return `As of ${clockTime(found.until)}: ${now} since ${clockTime(found.since)}, beside ${before} in the same time before.`;
}

byId("refresh").addEventListener("click", () => {
  byId("period").textContent = "";
  showChanges();
});
byId("since").addEventListener("change", () => {
  sessionStorage.setItem("period", byId("since").value);
  clear();
  showChanges();
});
