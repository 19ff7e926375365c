// Where the user was on a page. It is kept with the page's entry in the history, for Back and for a reload.

/** @typedef {{scroll: number, link: string | null}} Place */

/** @param {HTMLElement} view */
export function keepPlaces(view) {
  // The browser would scroll before the page is drawn.
  history.scrollRestoration = "manual";
  const keep = (/** @type {Event} */ { target }) => {
    // While the next page loads, the history's entry is already that page's.
    if (view.ariaBusy) return;
    const link = target instanceof Element && view.contains(target) ? target.closest("a")?.getAttribute("href") : null;
    history.replaceState({ scroll: scrollY, link: link ?? null }, "");
  };
  addEventListener("scrollend", keep);
  addEventListener("click", keep, { capture: true });
}

/** @param {HTMLElement} view */
export function restorePlace(view) {
  const place = /** @type {Place | null} */ (history.state);
  if (!place) return;
  scrollTo(0, place.scroll);
  [...view.querySelectorAll("a")].find((it) => it.getAttribute("href") === place.link)?.focus({ preventScroll: true });
}
