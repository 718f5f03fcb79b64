// Review does one thing at a time, so that its requests reach the server in order.

import { byId } from "../dom.js";

let last = Promise.resolve();
let waiting = 0;
let number = 0;

export const isIdle = () => waiting === 0;

// It changes as work starts and ends. If it has changed, the answer to a poll may be out of date.
export const latest = () => number;

export function queue(work) {
  change(+1);
  last = last.then(work).catch(reportError).finally(() => change(-1));
}

// Whether the work was taken on.
export function ifIdle(work) {
  if (!work || !isIdle()) return false;
  queue(work);
  return true;
}

function change(by) {
  waiting += by;
  number += 1;
  byId("review").ariaBusy = isIdle() ? null : "true";
}
