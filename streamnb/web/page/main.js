// Polls for the service's status, and shows the view that the address names, or what stops it.

import { call, pageName, setToken } from "./api.js";
import { byId, setOptions, setText } from "./dom.js";
import * as labels from "./labels/view.js";
import * as overview from "./overview/view.js";
import * as review from "./review/view.js";
import * as trial from "./trial.js";

const POLL_MS = 2000;
const views = { review, labels, overview, try: trial };

let status = null;
let failure = null;
let isRenaming = false;
let shown = null;

const labeller = () => status?.labeller ?? localStorage.getItem("labeller");
const tenant = () => (status?.has_tenants && sessionStorage.getItem("tenant")) || null;
const wanted = () => (Object.hasOwn(views, location.hash.slice(1)) ? location.hash.slice(1) : "review");

function trouble() {
  if (failure?.status === 401) return "";
  if (failure) return `${failure.message} This page keeps trying.`;
  if (!status.kafka_up) return "Kafka is down, so labels cannot be saved. This page carries on when it is back.";
  if (!status.ready) return `Waiting for the model of ${status.name}. If this lasts, check that “streamnb run” is running.`;
  return "";
}

function part() {
  if (failure?.status === 401) return "token-form";
  if (!status?.ready) return null;
  const needsName = !labeller() && ["review", "labels"].includes(wanted());
  return needsName || isRenaming ? "name-form" : wanted();
}

function render() {
  if (!status && !failure) return;
  renderHeader();
  const before = shown;
  shown = part();
  for (const id of ["token-form", "name-form", ...Object.keys(views)]) byId(id).hidden = id !== shown;
  const scope = renderScope();
  if (shown !== before) views[before]?.leave?.();
  if (shown !== before && shown?.endsWith("-form")) byId(shown).querySelector("input").focus();
  views[shown]?.update({ ...status, ...scope, labeller: labeller() }, shown !== before);
}

function renderHeader() {
  byId("banner").hidden = !trouble();
  setText(byId("banner"), trouble());
  byId("name").textContent = status?.name ?? "streamnb";
  document.title = status && status.name !== "streamnb" ? `${status.name} · streamnb` : "streamnb";
  byId("who").hidden = byId("keep-name").hidden = !labeller();
  byId("who").disabled = Boolean(status?.labeller);
  byId("who").firstChild.textContent = labeller();
  byId("token-error").hidden = failure?.reason !== "wrong_token";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${wanted()}` ? "page" : null;
  }
}

// The output and the tenant that the views are held to. A name that has neither shows no choice.
function renderScope() {
  const outputs = status?.outputs ?? [];
  if (outputs.length) setOptions(byId("output"), outputs.map((each) => [each.name, each.title]), sessionStorage.getItem("output"));
  byId("output-field").hidden = outputs.length < 2 || !["labels", "overview"].includes(shown);
  byId("tenant-field").hidden = !status?.has_tenants || !["review", "labels", "try"].includes(shown);
  byId("scope").hidden = byId("output-field").hidden && byId("tenant-field").hidden;
  return {
    output: outputs.find((each) => each.name === byId("output").value),
    tenant: tenant(),
  };
}

async function poll() {
  const watch = review.watch();
  try {
    status = await call("status", { page: pageName, ids: watch.ids, reviewing: shown === "review", tenant: tenant() });
    failure = null;
    if (status.ready) watch.follow(status);
  } catch (error) {
    failure = error;
  }
  render();
}

async function keepPolling() {
  try {
    await poll();
  } finally {
    setTimeout(keepPolling, POLL_MS);
  }
}

function setRenaming(isOn) {
  isRenaming = isOn;
  render();
}

byId("token-form").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value);
  byId("token").value = "";
  failure.reason = null;
  render();
  poll();
});
byId("name-form").addEventListener("submit", (event) => {
  event.preventDefault();
  localStorage.setItem("labeller", byId("labeller").value.trim());
  setRenaming(false);
});
byId("name-form").addEventListener("keydown", (event) => event.key === "Escape" && setRenaming(false));
byId("keep-name").addEventListener("click", () => setRenaming(false));
byId("who").addEventListener("click", () => {
  byId("labeller").value = labeller();
  setRenaming(true);
});
byId("tenant").value = sessionStorage.getItem("tenant");
byId("scope").addEventListener("change", ({ target }) => {
  sessionStorage.setItem(target.id, target.value.trim());
  render();
});
byId("scope").addEventListener("submit", (event) => {
  event.preventDefault();
  byId("tenant").blur(); // so that the keys answer again
});
addEventListener("hashchange", () => {
  setRenaming(false);
  scrollTo(0, 0);
});
addEventListener("stalestatus", poll);
addEventListener("pagehide", () => {
  call("status", { page: pageName, closing: true }, { keepalive: true }).catch(() => {});
});
keepPolling();
