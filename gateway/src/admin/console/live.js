// Parts of the page that keep themselves up to date, and the banner that says when they are not.

import { html, swap } from "./dom.js";
import { moment } from "./format.js";

const REFRESH_MS = 5000;
/** An answer that takes longer than this is overdue. */
const PATIENCE_MS = 3000;

/**
 * @typedef {object} Part
 * @property {HTMLElement} element
 * @property {() => Promise<void>} poll Loads it again, but leaves it as it is under the keyboard's focus.
 * @property {{shownAt: number, askedAt: number, isHeld: boolean}} age
 */

/** @type {WeakMap<Element, Part>} */
const parts = new WeakMap();
const banner = /** @type {HTMLElement} */ (document.getElementById("freshness"));

/**
 * Refreshes a region while it is on the page and the page is in view.
 * @param {Part} part
 */
export function live(part) {
  part.element.classList.add("live");
  parts.set(part.element, part);
  return part.element;
}

/** @param {Part} part */
const isOverdue = ({ element, age }) => element.ariaBusy !== null && Date.now() - age.askedAt > PATIENCE_MS;

/** @param {Part[]} shown */
function drawBanner(shown) {
  const overdue = shown.filter(isOverdue);
  const old = overdue.length > 0 ? overdue : shown.filter((it) => it.age.isHeld);
  document.body.classList.toggle("outdated", overdue.length > 0);
  if (old.length === 0) return swap(banner);
  const title = overdue.length > 0 ? "The gateway does not answer." : "Paused while the focus is in the list.";
  const detail = ` What you see is from ${moment(Math.min(...old.map((it) => it.age.shownAt)))}.`;
  // A screen reader would read the same words again.
  if (banner.textContent !== title + detail) swap(banner, html("strong", {}, title), detail);
}

function tick() {
  if (document.hidden) return;
  const shown = [...document.querySelectorAll(".live")].flatMap((element) => parts.get(element) ?? []);
  for (const { element, poll, age } of shown) {
    const isReleased = age.isHeld && !element.matches(":focus-within");
    if (element.ariaBusy === null && (isReleased || Date.now() - age.askedAt >= REFRESH_MS)) void poll();
  }
  drawBanner(shown);
}

setInterval(tick, 500);
document.addEventListener("visibilitychange", tick);
