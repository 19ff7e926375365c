// A form that makes one change: its fields, their faults, and what is said when the change fails.

/** @import { Child } from "../dom.js" */
import { NoAnswer, SignInNeeded } from "../api.js";
import { html, swap } from "../dom.js";
import { guardedButtons } from "../presses.js";
import { failure, message, notice, prose } from "../widgets.js";
import { Rejected } from "./api.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */

/** What is wrong with the control whose name is `field`. */
export class FieldFault extends Error {
  /**
   * @param {string} field
   * @param {string} message
   */
  constructor(field, message) {
    super(message);
    this.field = field;
  }
}

/** For ids, URLs and secrets, which a browser must not correct or remember. */
export const VERBATIM = { autocomplete: "off", autocapitalize: "off", autocorrect: "off", spellcheck: "false" };

/**
 * @param {string} name The member of the request, with which the gateway starts a message about it.
 * @param {import("../dom.js").Attributes} [attributes]
 */
export const input = (name, attributes) => html("input", { name, ...VERBATIM, ...attributes });

/**
 * @param {string} name
 * @param {[value: string, text: string][]} choices
 * @param {string} [chosen]
 */
export const select = (name, choices, chosen) =>
  html("select", { name }, ...choices.map(([value, text]) => html("option", { value, selected: value === chosen }, text)));

/**
 * @param {string} label
 * @param {Control} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  control.id = `field-${control.name}`;
  control.setAttribute("aria-describedby", `fault-${control.name} hint-${control.name}`);
  const isOptional = !control.required && !(control instanceof HTMLSelectElement);
  return html(
    "div",
    { class: "field" },
    html("div", {}, html("label", { for: control.id }, label), isOptional && html("span", { class: "muted" }, "optional")),
    control,
    html("div", { id: `fault-${control.name}`, class: "fault" }),
    html("div", { id: `hint-${control.name}`, class: "hint" }, hint && message(hint)),
  );
}

/** @param {HTMLFormElement} form */
const controlsOf = (form) => /** @type {Control[]} */ ([...form.querySelectorAll("[name]")]);

/**
 * @param {Control} control
 * @param {string} [fault] Absent once there is none.
 */
function mark(control, fault) {
  control.ariaInvalid = fault ? "true" : null;
  const place = control.parentElement?.querySelector(".fault");
  if (place) swap(place, fault && message(fault[0]?.toUpperCase() + fault.slice(1)));
}

/**
 * The control that `error` is about, if any, and what it says of it.
 * @param {Control[]} controls
 * @param {unknown} error
 */
function locate(controls, error) {
  if (error instanceof FieldFault) return { control: controls.find((it) => it.name === error.field), fault: error.message };
  if (!(error instanceof Rejected)) return {};
  const [, name, fault] = /^((?:values\.)?[\w-]+)\S*: (.*)$/s.exec(error.message) ?? [];
  return { control: controls.find((it) => it.name === name), fault };
}

/**
 * @typedef {object} Change
 * @property {string} action The button's text.
 * @property {"primary" | "danger"} kind
 * @property {Child[]} body
 * @property {() => Promise<unknown>} make
 * @property {string} ifUnanswered How to find out whether it was made.
 * @property {Child} [ifOutdated] What to do when someone else has changed the same thing.
 */

/**
 * @param {Change} change
 * @param {unknown} error
 */
function whyNot({ ifUnanswered, ifOutdated }, error) {
  if (error instanceof NoAnswer) {
    return notice("warn", "The change may have been made", message(error.message), prose(ifUnanswered));
  }
  if (error instanceof Rejected && error.status === 412 && ifOutdated) return notice("bad", "Nothing was changed", ifOutdated);
  return failure("Nothing was changed", error);
}

/**
 * @param {Change} change
 * @param {HTMLElement} cancel
 */
export function changeForm(change, cancel) {
  const form = html("form", { class: "change", novalidate: true });
  const outcome = html("div", { class: "said", tabindex: -1, "aria-live": "polite" });
  const { guardedButton, rest } = guardedButtons(form, outcome);
  const submit = guardedButton(change.action, attempt, { type: "submit", class: change.kind });

  async function attempt() {
    const controls = controlsOf(form);
    const missing = controls.filter((it) => it.required && it.value.trim() === "");
    for (const control of controls) mark(control, missing.includes(control) ? "Fill this in." : undefined);
    swap(outcome, missing.length === 0 && html("p", { class: "muted" }, "Waiting for the gateway…"));
    if (missing[0]) return missing[0].focus();
    submit.disabled = true;
    try {
      await change.make();
      // The button stays disabled, since the form is about to go.
      swap(outcome);
    } catch (error) {
      const { control, fault } = locate(controls, error);
      swap(outcome, !control && whyNot(change, error));
      if (error instanceof SignInNeeded) form.closest("dialog")?.close();
      if (control) mark(control, fault);
      (control ?? outcome).focus();
      submit.disabled = false;
      rest();
    }
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => mark(/** @type {Control} */ (target)));
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    // A secret is a text area only so that pasted lines stay apart.
    const isInSecret = event.target instanceof Element && event.target.matches(".secret");
    if (event.repeat || isInSecret) event.preventDefault();
    if (isInSecret && !event.repeat) submit.click();
  });
  form.append(...html("div", {}, ...change.body).childNodes, outcome, html("div", { class: "actions" }, submit, cancel));
  return { form, rest };
}
