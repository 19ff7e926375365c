// The parts that several pages share.

/** @import { Child } from "./dom.js" */
import { SignInNeeded } from "./api.js";
import { html, swap } from "./dom.js";
import { count } from "./format.js";
import { current, here, redraw } from "./route.js";

const TYPING_PAUSE_MS = 150;

/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/** @type {(tone: Tone, text: string) => HTMLElement} */
export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

/** @type {(tone: Tone, title: string, ...details: Child[]) => HTMLElement} */
export const notice = (tone, title, ...details) =>
  html("div", { class: `notice ${tone}`, role: tone === "bad" && "alert" }, html("strong", {}, title), ...details);

/** @type {(text: string) => HTMLElement} */
export const prose = (text) => html("p", { class: "prose" }, text);

/**
 * A message of the gateway, which puts names in backticks.
 * @param {string} text
 */
export function message(text) {
  const parts = text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? html("code", {}, part) : part));
  return html("p", { class: "prose" }, ...parts);
}

/** @type {(title: string, hint?: string) => HTMLElement} */
export const empty = (title, hint) => html("p", { class: "empty" }, html("strong", {}, title), hint);

/** @type {(title: string, control: Child, ...body: Child[]) => HTMLElement} */
export const card = (title, control, ...body) =>
  html("section", { class: "card" }, html("header", {}, html("h2", {}, title), control), ...body);

/**
 * By its id, it keeps the focus through a refresh.
 * @type {(title: string, ...rest: Child[]) => HTMLElement}
 */
export const pageHeading = (title, ...rest) =>
  html("div", { class: "heading" }, html("h1", { tabindex: -1, id: `heading-${encodeURIComponent(title)}` }, title), ...rest);

/**
 * @param {string} text
 * @param {(event: MouseEvent) => unknown} act
 * @param {import("./dom.js").Attributes} [attributes]
 */
export function button(text, act, attributes) {
  const element = html("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", act);
  // Enter may still be held when a dialog closes and returns the focus.
  element.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  return element;
}

/** @param {string} text */
export function copyable(text) {
  const copy = button(
    "Copy",
    async () => {
      copy.textContent = await navigator.clipboard.writeText(text).then(
        () => "Copied",
        () => "Not allowed",
      );
      setTimeout(() => (copy.textContent = "Copy"), 1500);
    },
    { id: "copy", class: "small", "aria-live": "polite" },
  );
  // Browsers have no clipboard for a page that came by plain HTTP from another machine.
  return html("p", { class: "address" }, html("code", {}, text), isSecureContext && copy);
}

/**
 * What to show in place of something that could not be fetched. A refused sign-in replaces the whole page instead.
 * @param {string} title
 * @param {unknown} error
 */
export function failure(title, error) {
  if (error instanceof SignInNeeded) redraw();
  return notice("bad", title, message(error instanceof Error ? error.message : String(error)));
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {{title: string, cell: (row: Row) => Child, class?: string}[]} columns
 */
export function table(rows, columns) {
  const head = html("tr", {}, ...columns.map((it) => html("th", { scope: "col", class: it.class }, it.title)));
  const line = (/** @type {Row} */ row) =>
    html("tr", {}, ...columns.map((it) => html("td", { class: it.class }, it.cell(row))));
  const whole = html("table", {}, html("thead", {}, head), html("tbody", {}, ...rows.map(line)));
  return html("div", { class: "scroller" }, whole);
}

/**
 * The part of a list that the URL asks for.
 * @param {number} limit
 */
export function pageOf(limit) {
  const { query, page } = current();
  return { query, offset: (page - 1) * limit, limit };
}

/** @type {(text: string, href: string | null) => HTMLElement} */
export const pageLink = (text, href) =>
  href === null
    ? html("span", { class: "button", "aria-disabled": "true" }, text)
    : html("a", { class: "button", id: `page-${text}`, href }, text);

/**
 * @param {{offset: number, limit: number}} shown
 * @param {number} total
 */
export function pager({ offset, limit }, total) {
  if (total <= limit && offset === 0) return null;
  const [page, last] = [offset / limit + 1, Math.max(1, Math.ceil(total / limit))];
  const step = (/** @type {string} */ text, /** @type {number} */ to) =>
    pageLink(text, to < 1 || to > last ? null : here({ page: to > 1 ? to : undefined }));
  const range = offset < total ? `${count(offset + 1)}–${count(Math.min(offset + limit, total))}` : "None";
  return html(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    html("span", {}, `${range} of ${count(total)}`),
    step("Previous", Math.min(page - 1, last)),
    step("Next", page + 1),
  );
}

/**
 * A field that keeps the URL's `query` up to date, without filling the history.
 * @param {string} label
 * @param {() => unknown} changed
 */
export function searchField(label, changed) {
  const field = html("input", { type: "search", id: "search", placeholder: label, "aria-label": label });
  field.value = current().query;
  let timer = 0;
  field.addEventListener("input", () => {
    history.replaceState(null, "", here({ query: field.value, page: undefined }));
    clearTimeout(timer);
    timer = setTimeout(changed, TYPING_PAUSE_MS);
  });
  return field;
}

/**
 * Rows must not move under someone who is going through them by keyboard, nor a field lose what is typed.
 * @param {HTMLElement} element
 */
const isInUse = (element) => element.querySelector(":focus-visible")?.matches("tbody *, input") ?? false;

/**
 * A part of the page that loads by itself. An answer that a later one overtook is dropped.
 * @template Data
 * @param {string} failureTitle
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Child[]} draw
 */
export async function region(failureTitle, load, draw) {
  const element = html("div", { class: "region" });
  const age = { shownAt: 0, askedAt: 0, isHeld: false };
  let [latest, drawn] = [0, ""];
  /** @param {"asked" | "due"} cause */
  async function update(cause) {
    const own = ++latest;
    element.ariaBusy = "true";
    age.askedAt = Date.now();
    const loaded = await load().then(
      (data) => ({ state: JSON.stringify([data, location.hash]), children: () => draw(data), hasFailed: false }),
      (error) => ({ state: String(error), children: () => [failure(failureTitle, error)], hasFailed: true }),
    );
    if (own !== latest) return;
    element.ariaBusy = null;
    age.isHeld = cause === "due" && loaded.state !== drawn && !loaded.hasFailed && isInUse(element);
    if (age.isHeld) return;
    age.shownAt = Date.now();
    // Leaving the same content alone keeps a selection, and a screen reader's place.
    if (loaded.state === drawn) return;
    drawn = loaded.state;
    swap(element, ...loaded.children());
  }
  await update("asked");
  return { element, age, refresh: () => update("asked"), poll: () => update("due") };
}
