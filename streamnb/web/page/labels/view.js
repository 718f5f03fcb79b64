// Labels: all that stand, newest first, or those that are likeliest to be wrong.

import { call } from "../api.js";
import { byId, count, setOptions, setText } from "../dom.js";
import { row } from "./row.js";

const PAGE = 50;
const PAUSE_MS = 200;
const SOON_MS = 500;

let status;
let shownFor; // the scope and the history that the rows are of
let before = null; // where the next page starts
let latest = 0;
let timer;

export function update(now, isNew) {
  status = now;
  const { output, tenant, history } = status;
  setOptions(byId("of-class"), [["", output.is_tags ? "Any tag" : "Any class"], ...output.classes.map(({ label }) => [label, label])]);
  byId("suspects-field").hidden = output.is_tags;
  // Rows stay in place while they are read, unless there are none or the history was changed.
  const scope = JSON.stringify([output.name, tenant, history, output.examples > 0]);
  if (isNew || scope !== shownFor) {
    leave();
    load();
  }
  shownFor = scope;
}

export function leave() {
  latest += 1;
  clearTimeout(timer);
  byId("rows").replaceChildren();
  byId("more").hidden = true;
}

async function load(isMore = false) {
  const number = ++latest;
  const filters = {
    query: byId("query").value.trim(),
    label: byId("of-class").value || null,
    source: byId("of-source").value.trim() || null,
    suspects: byId("suspects").checked && !status.output.is_tags,
  };
  const request = { ...filters, output: status.output.name, tenant: status.tenant, limit: PAGE, before: isMore ? before : null };
  byId("labels").ariaBusy = "true";
  if (filters.suspects && !isMore) setText(byId("found"), "Judging each label by the others…");
  const found = await call("labels", request, { signal: null }).catch((error) => ({ error }));
  if (number !== latest) return;
  if (found.error || found.progress < 1) {
    setText(byId("found"), found.error?.message ?? `Reading the labels from Kafka: ${Math.floor(100 * found.progress)}%`);
    return loadAfter(found.error ? 4 * SOON_MS : SOON_MS);
  }
  byId("labels").ariaBusy = null;
  byId("rows")[isMore ? "append" : "replaceChildren"](...found.rows.map((each) => row(each, () => status)));
  before = found.next;
  byId("more").hidden = before === null;
  setText(byId("found"), summary(filters, found));
}

function loadAfter(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(load, milliseconds);
}

function summary({ query, label, source, suspects }, { rows, judged }) {
  if (!status.output.examples) return "There are no labels yet. Answer some messages under Review, or load a file with “streamnb train”.";
  const isSearch = query || label || source || status.tenant;
  if (suspects) {
    const which = `the latest ${count(judged, "label")}`;
    return rows.length ? `Of ${which}, these are the likeliest to be wrong.` : `No suspect was found among ${which}.`;
  }
  if (!isSearch) return `${count(status.output.examples, "label")}, newest first.`;
  return rows.length ? "The labels that match, newest first." : "No label matches.";
}

byId("filters").addEventListener("input", () => {
  byId("labels").ariaBusy = "true";
  latest += 1;
  loadAfter(PAUSE_MS);
});
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("more").addEventListener("click", () => load(true));
byId("earlier").addEventListener("click", () => {
  byId("filters").reset();
  byId("of-source").value = byId("who").textContent;
});
