// Dialogs. They are outside the page's view, so a refresh takes away neither what is typed nor a key that is shown once.

/** @import { Child } from "../dom.js" */
/** @import { Change } from "./form.js" */
import { html } from "../dom.js";
import { guardedButtons } from "../presses.js";
import { button } from "../widgets.js";
import { changeForm } from "./form.js";

/**
 * The focus starts on a field or the title, where the key that opened the dialog presses nothing.
 * @param {HTMLDialogElement} dialog
 * @param {string} title
 * @param {HTMLElement} body
 */
function open(dialog, title, body) {
  // A dialog that follows another returns the focus to what opened the first.
  const opener = document.querySelector("dialog")?.dataset.opener ?? document.activeElement?.id ?? "";
  dialog.dataset.opener = opener;
  const heading = html("h2", { tabindex: -1 }, title);
  dialog.ariaLabel = title;
  dialog.append(heading, body);
  dialog.addEventListener("close", () => {
    dialog.remove();
    if (document.querySelector("dialog") || document.activeElement !== document.body) return;
    // The browser had nowhere to return the focus to, as when a refresh has replaced the button.
    (document.getElementById(opener) ?? document.querySelector("h1"))?.focus();
  });
  document.body.append(dialog);
  dialog.showModal();
  ([...dialog.querySelectorAll("input")].find((it) => !it.value) ?? heading).focus();
}

/**
 * Asks for a change, and closes once it is made.
 * @param {string} title
 * @param {Change} change
 */
export function askTo(title, change) {
  const dialog = html("dialog");
  const close = () => dialog.close();
  async function make() {
    try {
      await change.make();
      close();
    } catch (error) {
      // The dialog may have been closed during the wait, and the failure must still be seen.
      if (!dialog.open) document.body.appendChild(dialog).showModal();
      throw error;
    }
  }
  const { form, rest } = changeForm({ ...change, make }, button("Cancel", (event) => event.detail > 1 || close()));
  addEventListener("hashchange", close, { once: true });
  open(dialog, title, form);
  // The second click of a double click may land on the button.
  rest();
}

/**
 * Shows what cannot be shown again, until it is dismissed on purpose.
 * @param {string} title
 * @param {Child[]} parts
 */
export function showOnce(title, ...parts) {
  const [dialog, body] = [html("dialog"), html("div", { class: "change", tabindex: -1 }, ...parts)];
  const { guardedButton, rest } = guardedButtons(dialog, body);
  body.append(html("div", { class: "actions" }, guardedButton("Done", () => dialog.close(), { class: "primary" })));
  open(dialog, title, body);
  rest();
}
