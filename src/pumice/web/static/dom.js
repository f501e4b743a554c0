// Building and refreshing elements. Strings become text nodes, and nothing here parses HTML.

export const $ = (selector) => document.querySelector(selector);

export function el(tag, { style, key, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, style);
  if (key) element.dataset.key = key;
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// Changes only what differs, so focus, scrolling and selected text survive. If rows have moved, the focus
// follows the control's key.
export function fill(container, ...children) {
  const focused = container.contains(document.activeElement) && document.activeElement.dataset.key;
  update(container, el("div", {}, children));
  if (focused && document.activeElement.dataset.key !== focused) {
    const control = container.querySelector(`[data-key="${CSS.escape(focused)}"]`);
    if (!control) container.tabIndex = -1;
    (control ?? container).focus({ preventScroll: true });
  }
}

function update(parent, wanted) {
  const [olds, news] = [[...parent.childNodes], [...wanted.childNodes]];
  news.forEach((next, index) => {
    const old = olds[index];
    if (!old) parent.append(next);
    else if (old.isEqualNode(next)) return;
    else if (old instanceof Element && old.cloneNode().isEqualNode(next.cloneNode())) update(old, next);
    else old.replaceWith(next);
  });
  olds.slice(news.length).forEach((old) => old.remove());
}

export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// A column is [heading, class, row => content].
export function table(columns, rows) {
  const cell = (tag, className, content) => el(tag, { className }, content);
  const line = (row) => el("tr", {}, columns.map(([, kind, show]) => cell("td", kind, show(row))));
  const head = el("tr", {}, columns.map(([heading, kind]) => cell("th", kind, heading)));
  return el("table", {}, el("thead", {}, head), el("tbody", {}, rows.map(line)));
}

export function listing(columns, { rows, count = rows.length, problems = [] }, ifEmpty) {
  return [
    problems.map(problem),
    rows.length ? table(columns, rows) : !problems.length && note(ifEmpty),
    count > rows.length && note(`The first ${rows.length} of ${number(count)}.`),
  ];
}

const TONES = { Running: "good", Succeeded: "good", Completed: "good", Failed: "bad", Aborted: "bad" };

export const badge = (text, tone = TONES[text] ?? "warn") => el("span", { className: `badge ${tone}` }, text);
export const problem = (text) => el("p", { className: "problem" }, text);
export const note = (text) => el("p", { className: "note" }, text);
export const muted = (text) => el("span", { className: "muted" }, text);
export const link = (key, onclick, ...text) => el("button", { className: "link", key, onclick }, text);
export const number = (amount) => amount.toLocaleString("en");
export const counted = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const age = (since) => duration(Date.now() / 1000 - since);

export function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes < 1) return `${Math.max(0, Math.floor(seconds))}s`;
  if (minutes < 60) return `${minutes}m`;
  if (minutes < 2880) return `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
  return `${Math.floor(minutes / 1440)}d`;
}
