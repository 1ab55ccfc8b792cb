// Requests. Each carries the token from the page's own address.

const TIMEOUT_MILLISECONDS = 30_000; // accepting 100,000 words in bulk takes the longest
const token = new URLSearchParams(location.search).get("token");

// `query` is an object, or a list of pairs.
export function address(path, query = {}) {
  const parameters = new URLSearchParams(query);
  parameters.set("token", token);
  return `${location.pathname.replace(/\/$/, "")}${path}?${parameters}`; // the page may be mounted under a prefix
}

let language = "";

// Every later request is about this gloss language.
export function setRequestLanguage(value) {
  language = value;
}

// An error has the server's `answer`, unless none arrived.
async function request(path, query, options) {
  const parameters = new URLSearchParams(query);
  if (language) parameters.set("language", language);
  let response, answer;
  try {
    response = await fetch(address(`/api/${path}`, parameters), { ...options, signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS) });
    answer = await response.json();
  } catch {
    throw new Error("The server does not answer. If it has stopped, start pictolex review again, and open the address that it prints.");
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { answer });
  return answer;
}

export const get = (path, query) => request(path, query);

export const put = (path, body, query) => request(path, query, { method: "PUT", body });

export function post(path, body, query) {
  return request(path, query, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}
