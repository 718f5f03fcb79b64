// Review: one question at a time. Texts are held only in memory, and never in the browser's storage.

import { call, pageName } from "../api.js";
import { byId, count, setText } from "../dom.js";
import * as answers from "./answers.js";
import * as classes from "./classes.js";
import { showMessage } from "./message.js";
import * as search from "./search.js";
import * as turns from "./turns.js";

const MOST_SKIPPED = 5000;
const LEARNER_PATIENCE_MS = 10_000;
// A key that comes this soon after a new question was meant for the one before.
const UNSEEN_MS = 400;
// After these refusals, the question cannot be answered any more.
const FINAL_REASONS = ["erased", "feedback_expired", "answered_elsewhere", "edited"];

let status;
let current = null; // the message, whose first question is being asked
let wantedFirst = null; // an id to show again
let unconfirmed = null; // an answer that Kafka may have stored although it did not say so
let failures = 0;
let unlearnt = null; // the model's version and the time, at an answer that has not shown yet
let skipped = JSON.parse(sessionStorage.getItem("skipped") ?? "[]");

const asked = (message) => JSON.stringify([message?.id, message?.time, message?.questions[0].output]);

export function update(latest) {
  const isOtherTenant = status && latest.tenant !== status.tenant;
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
  if (isOtherTenant) turns.queue(next);
  else if (!current) turns.ifIdle(next);
}

// The server lets others have the message meanwhile.
export function leave() {
  turns.queue(() => {
    wantedFirst = current?.id ?? null;
    return show(null);
  });
}

// The ids on this page, and what to do when the server has said what became of them.
export function watch() {
  const turn = turns.latest();
  const follow = ({ messages }) => {
    answers.forgetTexts(messages.filter((each) => each.erased).map((each) => each.id));
    const news = messages.find((each) => each.id === current?.id);
    if (news && turn === turns.latest()) turns.ifIdle(recheck(news));
  };
  return { ids: [...answers.ids(), ...(current ? [current.id] : [])], follow };
}

// The work that the news of the shown message calls for, if any.
function recheck({ erased, time, is_held: isHeld, labels }) {
  const given = labels.find((each) => each.output === current.questions[0].output);
  if (given && unconfirmed && given.source === status.labeller) return () => saved(given.label);
  const isEdited = time > current.time;
  if (isHeld && !erased && !given && !isEdited) return null;
  return async () => {
    const before = asked(current);
    wantedFirst = current.id;
    if (erased) await show(null);
    await next();
    if (asked(current) === before) return;
    search.clear();
    if (erased) say("That message was erased.");
    else if (isEdited && !given) say("That message was edited.");
    else say(given ? `${given.source ?? "Somebody else"} has answered that message.` : "That message no longer waits for you.");
  };
}

async function next(afterVersion = null) {
  if (byId("review").hidden) return;
  const request = { limit: 1, holder: pageName, skip: skipped, first: wantedFirst, after_version: afterVersion, tenant: status.tenant };
  let message = null;
  try {
    [message = null] = await call("review", request);
    wantedFirst = null;
    if (!message) sayEmpty("Nothing to review", whyEmpty());
  } catch (error) {
    sayEmpty("Review is paused", error.message);
  }
  await show(message);
}

function whyEmpty() {
  if (status.tenant) return `No message of ${status.tenant} waits for you. Empty the field Tenant to see everyone's.`;
  if (!status.has_traffic) return `No message has come yet. Publish some to ${status.messages_topic}, or try “streamnb send FILE”.`;
  return "Messages that need a person appear here by themselves. Those on another labeller's screen are theirs, and near-copies of recent answers wait ten minutes.";
}

function sayEmpty(title, detail) {
  const [heading, paragraph, button] = byId("empty").children;
  setText(heading, title);
  setText(paragraph, detail);
  button.hidden = !skipped.length;
  button.textContent = `Bring back ${count(skipped.length, "skipped message")}`;
}

async function show(message) {
  byId("empty").hidden = Boolean(message) || !byId("empty").firstChild.textContent;
  if (asked(message) === asked(current)) return;
  const replaces = current && message;
  [current, unconfirmed] = [message, null];
  showMessage(message);
  classes.offer(message?.questions, (label) => current && turns.ifIdle(() => answer(label)));
  if (replaces) await new Promise((resolve) => setTimeout(resolve, UNSEEN_MS));
}

function say(text, kind = "") {
  Object.assign(byId("saving"), { textContent: text, className: `saving ${kind}` });
  if (kind === "error") byId("saving").scrollIntoView({ block: "nearest" });
}

// Resolves to null once Kafka has it, and otherwise to the error. A null label is an undo.
async function save({ id, time, tenant }, output, label) {
  say("Saving…");
  try {
    await call("answer", { page: pageName, id, time, tenant, output, label, source: status.labeller });
    say("");
    return null;
  } catch (error) {
    failures += 1;
    say(`${label === null ? "Not undone" : "Not saved"}. ${error.message}`, "error");
    dispatchEvent(new Event("stalestatus"));
    return error;
  }
}

async function answer(label) {
  const error = await save(current, current.questions[0].output, label);
  if (!error) return saved(label);
  if (error.reason === "edited") wantedFirst = current.id;
  if (FINAL_REASONS.includes(error.reason)) return next();
  unconfirmed = label;
}

function saved(label) {
  const { id, time, tenant, text, model_version: version, questions } = current;
  const { output } = questions[0];
  say("");
  classes.add(output, label);
  answers.add({ id, time, tenant, text, output, label }, (given) => turns.queue(() => undo(given)));
  unlearnt ??= { version, time: Date.now() };
  wantedFirst = questions.length > 1 ? id : null;
  return next(version);
}

async function undo(given) {
  if (!answers.has(given)) return;
  const version = current?.model_version ?? status.model_version;
  const isSkip = given.label === null;
  if (isSkip) setSkipped(skipped.filter((id) => id !== given.id));
  const error = !isSkip && (await save(given, given.output, null));
  if (error && !FINAL_REASONS.includes(error.reason)) return;
  answers.remove(given);
  if (error) return;
  if (!isSkip) classes.remove(given.output, given.label);
  wantedFirst = given.id;
  await next(isSkip ? null : version);
}

// It waits for an answer that is being saved. If that fails, the one before it is not meant.
function undoLatest() {
  const failuresBefore = failures;
  turns.queue(() => failures === failuresBefore && undo(answers.latest()));
}

function setSkipped(ids) {
  skipped = ids.slice(-MOST_SKIPPED);
  sessionStorage.setItem("skipped", JSON.stringify(skipped));
  say("");
}

function skip() {
  if (!current) return;
  turns.ifIdle(() => {
    setSkipped([...skipped, current.id]);
    answers.add({ id: current.id, text: current.text, label: null }, (given) => turns.queue(() => undo(given)));
    return next();
  });
}

byId("skip").addEventListener("click", skip);
byId("unskip").addEventListener("click", () => {
  setSkipped([]);
  turns.queue(next);
});
addEventListener("keydown", (event) => {
  const isChord = event.ctrlKey || event.metaKey || event.altKey;
  if (byId("review").hidden || isChord || event.repeat || event.target.matches("input")) return;
  // On a layout with other letters or digits, a key counts by its place.
  const digit = /^Digit([1-9])$/.exec(event.code)?.[1];
  const letter = /^[ -~]$/.test(event.key) ? event.key : /^Key(.)$/.exec(event.code)?.[1];
  const key = event.key === "/" ? "/" : (digit ?? letter ?? "").toLowerCase();
  if (key === "s") skip();
  else if (key === "u") undoLatest();
  else if (key === "/") search.focus();
  else if (/^[1-9]$/.test(key)) classes.press(Number(key));
  else if (event.key === "Enter" && !event.target.matches("a, button:not(.choice)") && classes.hasTags()) classes.saveTags();
  else return;
  event.preventDefault();
});
