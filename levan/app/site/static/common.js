// What the page's modules share. Text from users and from the web is only ever set as text, never as markup.
export const $ = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== false && child != null));
  return element;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const OFFLINE = "The server does not answer. Start levan serve again and open its new address: its runs will go on.";

export function showMessage(text, isError = true) {
  Object.assign($("message"), { textContent: text, hidden: !text, className: isError ? "failed" : "" });
  $("editor-error").textContent = text;
}

export async function ask(path, options) {
  const response = await fetch(path, options).catch(() => Promise.reject(new Error(OFFLINE)));
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// An event handler whose failure is shown.
export const action = (work) => async (event) => {
  event.preventDefault();
  showMessage("");
  try {
    await work(event);
  } catch (error) {
    showMessage(error.message);
  }
};

export const button = (text, work, properties = {}) => make("button", { onclick: action(work), ...properties }, text);

// Redrawing what has not changed would close menus and lose the reader's place.
const drawn = new WeakMap();
export function whenChanged(element, value, children) {
  const text = JSON.stringify(value);
  if (drawn.get(element) === text) return;
  drawn.set(element, text);
  element.replaceChildren(...children());
}

// The address after # is run/view/group.
export const linkTo = (...parts) => `#${parts.map(encodeURIComponent).join("/")}`;
export const route = () => location.hash.slice(1).split("/").map(decodeURIComponent);

// The run that is shown, with its results and corrections once it has them.
export const shown = { run: null, results: null, corrections: null };
export const runPath = (run = shown.run) => `/runs/${encodeURIComponent(run.name)}`;
export const picturePath = (path, query = "") => `${runPath()}/${path}?version=${shown.results.version}${query}`;
