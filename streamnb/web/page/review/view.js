// Review: one message at a time. Texts are held only in memory, and never in the browser's storage.

import { call, pageName } from "../api.js";
import { ago, byId, count, element, isolated, marked } from "../dom.js";
import * as answers from "./answers.js";
import * as classes from "./classes.js";

const MOST_SKIPPED = 5000;
const LEARNER_PATIENCE_MS = 10_000;

let status;
let current = null;
let isBusy = false;
let wantedFirst = null; // an id to show again
let unlearnt = null; // the model's version and the time, at an answer that has not shown yet
let skipped = JSON.parse(sessionStorage.getItem("skipped") ?? "[]");

export function update(latest) {
  if (status && latest.erasures !== status.erasures) forgetTexts();
  status = latest;
  classes.know(status);
  answers.render(status.waiting);
  if (unlearnt && status.model_version !== unlearnt.version) {
    if (unlearnt.isReported) say("");
    unlearnt = null;
  } else if (unlearnt && !unlearnt.isReported && Date.now() - unlearnt.time > LEARNER_PATIENCE_MS) {
    unlearnt.isReported = true;
    say("Your answers are saved, but the model has not learnt them yet. Is “streamnb run” running?");
  }
  if (!current) exclusively(next);
}

// Something was erased, and only the server knows what.
function forgetTexts() {
  answers.forgetTexts();
  wantedFirst = current?.id ?? null;
  show(null);
}

async function exclusively(work) {
  if (isBusy) return;
  isBusy = true;
  byId("review").ariaBusy = "true";
  try {
    await work();
  } finally {
    isBusy = false;
    byId("review").ariaBusy = null;
  }
}

async function next(afterVersion = null) {
  const request = { limit: 1, holder: pageName, skip: skipped, first: wantedFirst, after_version: afterVersion };
  try {
    const [message] = await call("review", request);
    wantedFirst = null;
    show(message ?? null);
    if (!message) sayEmpty("Nothing to review", "Messages that need a person appear here by themselves. Near-copies of recent answers wait ten minutes.");
  } catch (error) {
    show(null);
    sayEmpty("Review is paused", error.message);
  }
}

function sayEmpty(title, detail) {
  const [heading, paragraph, button] = byId("empty").children;
  if (paragraph.textContent !== detail) [heading.textContent, paragraph.textContent] = [title, detail];
  button.hidden = !skipped.length;
  button.textContent = `Bring back ${count(skipped.length, "skipped message")}`;
  byId("empty").hidden = false;
}

function show(message) {
  current = message;
  byId("message").hidden = byId("answer").hidden = !message;
  byId("message-id").textContent = message?.id;
  byId("text").replaceChildren(...(message ? marked(message.text, message.audit ? [] : message.marks) : []));
  byId("attributes").replaceChildren(...Object.entries(message?.features ?? {}).map(attribute));
  if (!message) return;
  byId("empty").hidden = true;
  byId("text").scrollTop = 0;
  byId("legend").textContent = legend(message);
  const [kind, words] = message.audit ? ["audit", "Audit"] : message.uncertain ? ["doubt", message.unfamiliar ? "Unfamiliar" : "Uncertain"] : ["", "Unlabelled"];
  Object.assign(byId("why"), { className: `badge ${kind}`, textContent: words });
  byId("age").textContent = ago(message.time);
  classes.offer(message, answer);
  scrollTo(0, 0);
}

function legend({ audit, marks }) {
  const { scrollHeight, clientHeight } = byId("text");
  const more = scrollHeight > clientHeight + 1 ? "The message goes on: scroll it to read the rest. " : "";
  return more + (!audit && marks.length ? "The marked words speak for the first class." : "");
}

function attribute([name, value]) {
  return element("div", {}, element("dt", {}, isolated(name)), element("dd", {}, isolated([value].flat().join(", "))));
}

function say(text, kind = "") {
  Object.assign(byId("saving"), { textContent: text, className: `saving ${kind}` });
  if (kind === "error") byId("saving").scrollIntoView({ block: "nearest" });
}

// Resolves to null once Kafka has the label, and otherwise to the error.
async function save(id, label) {
  say("Saving…");
  try {
    await call("feedback", { id, label, source: status.labeller });
    say("");
    return null;
  } catch (error) {
    say(`Not saved. ${error.message}`, "error");
    dispatchEvent(new Event("stalestatus"));
    return error;
  }
}

function answer(label) {
  const message = current;
  if (!message) return;
  exclusively(async () => {
    const error = await save(message.id, label);
    if (error?.reason === "erased") return next();
    if (error) return;
    classes.add(label);
    answers.add(current ? message : { id: message.id, text: null }, label, undo);
    unlearnt ??= { version: message.model_version, time: Date.now() };
    await next(message.model_version);
  });
}

function undo(given) {
  exclusively(async () => {
    const version = current?.model_version ?? status.model_version;
    if (await save(given.id, null)) return;
    answers.remove(given);
    classes.remove(given.label);
    wantedFirst = given.id;
    await next(version);
  });
}

function setSkipped(ids) {
  exclusively(() => {
    skipped = ids.slice(-MOST_SKIPPED);
    sessionStorage.setItem("skipped", JSON.stringify(skipped));
    say("");
    return next();
  });
}

const skip = () => current && setSkipped([...skipped, current.id]);

byId("skip").addEventListener("click", skip);
byId("unskip").addEventListener("click", () => setSkipped([]));
addEventListener("keydown", (event) => {
  const isChord = event.ctrlKey || event.metaKey || event.altKey;
  if (byId("review").hidden || isChord || event.repeat || event.target.matches("input")) return;
  // On a layout with other letters or digits, a key counts by its place.
  const digit = /^Digit([1-9])$/.exec(event.code)?.[1];
  const letter = /^[ -~]$/.test(event.key) ? event.key : /^Key(.)$/.exec(event.code)?.[1];
  const key = event.key === "/" ? "/" : (digit ?? letter ?? "").toLowerCase();
  if (key === "s") skip();
  else if (key === "u" && answers.latest()) undo(answers.latest());
  else if (key === "/" && current) byId("search").focus();
  else if (/^[1-9]$/.test(key) && current) classes.press(Number(key));
  else return;
  event.preventDefault();
});
