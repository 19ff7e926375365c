// Buttons that can cause a write, which act only on a press that is meant for them.

import { button } from "./widgets.js";

/** This is longer than the usual limit for a double click. */
const QUIET_MS = 600;

/**
 * After a press, these buttons rest until pointer and keyboard have been quiet for a moment. They rest together,
 * because an answer can move another of them under the pointer.
 * @param {HTMLElement} area The part of the page that holds them.
 * @param {HTMLElement} nextFocus A press moves the focus here, where a further key does nothing.
 */
export function guardedButtons(area, nextFocus) {
  /** @type {number | undefined} This is set while they rest. */
  let timer;

  function mark(/** @type {"true" | null} */ disabled) {
    for (const element of area.querySelectorAll("[data-guarded]")) element.ariaDisabled = disabled;
  }

  function rest() {
    clearTimeout(timer);
    mark("true");
    timer = setTimeout(() => {
      timer = undefined;
      mark(null);
    }, QUIET_MS);
  }

  for (const type of ["pointerdown", "keydown"]) area.addEventListener(type, () => timer !== undefined && rest());

  /**
   * @param {string} text
   * @param {() => unknown} act
   * @param {import("./dom.js").Attributes} [attributes]
   */
  function guardedButton(text, act, attributes) {
    const press = (/** @type {MouseEvent} */ { detail: clicks }) => {
      // The count of clicks also covers a system that allows more time for a double click.
      if (timer !== undefined || clicks > 1) return;
      rest();
      nextFocus.focus({ preventScroll: true });
      act();
    };
    return button(text, press, { ...attributes, "data-guarded": true });
  }

  return { guardedButton, rest };
}
