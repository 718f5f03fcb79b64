// Requests to `streamnb serve`. Paths are relative, so that a proxy may put them under a prefix.

const PATIENCE_MS = 20_000;

export const pageName = crypto.getRandomValues(new Uint32Array(2)).join("-");

export function setToken(token) {
  // A header cannot hold other characters, and no valid token has any.
  sessionStorage.setItem("token", token.trim().replace(/[^!-~]/g, "?"));
}

export class ApiError extends Error {
  constructor(status, reason, detail) {
    super(`${detail[0].toUpperCase()}${detail.slice(1)}.`);
    this.status = status;
    this.reason = reason;
  }
}

export async function call(path, body, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token === null ? {} : { Authorization: `Bearer ${token}` };
  const request = { headers, signal: AbortSignal.timeout(PATIENCE_MS), ...options };
  if (body) {
    headers["Content-Type"] = "application/json";
    Object.assign(request, { method: "POST", body: JSON.stringify(body) });
  }
  let response, content;
  try {
    response = await fetch(`v1/${path}`, request);
    content = await response.json();
  } catch {
    throw new ApiError(response?.status ?? 0, "no_answer", "the server does not answer");
  }
  if (response.ok) return content;
  // On a slow link, the refusal of an earlier token may come after the right one was given.
  if (response.status === 401 && token !== sessionStorage.getItem("token")) return call(path, body, options);
  throw new ApiError(response.status, content.error, content.detail ?? `status ${response.status}`);
}
