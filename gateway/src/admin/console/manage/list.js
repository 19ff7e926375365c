// What the management pages' lists share: pages by cursor, filters in the URL, and word of the last change.

/** @import { Child } from "../dom.js" */
/** @import { Changed, Page } from "./types.js" */
import { html, swap } from "../dom.js";
import { live } from "../live.js";
import { here, parameter } from "../route.js";
import { notice, pageLink, region } from "../widgets.js";
import { input, select } from "./form.js";

/** @param {string} time */
export const day = (time) =>
  html("time", { datetime: time, title: time }, new Date(time).toLocaleDateString("en", { dateStyle: "medium" }));

/** @param {string | null} next */
function pager(next) {
  const cursor = parameter("cursor");
  if (!cursor && !next) return null;
  return html(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    html("span", {}, cursor ? "A later page" : "The first page"),
    pageLink("First", cursor ? here({ cursor: undefined }) : null),
    pageLink("Next", next ? here({ cursor: next }) : null),
  );
}

/**
 * @template Row
 * @param {string} plural
 * @param {(cursor?: string) => Promise<Page<Row>>} load
 * @param {(rows: Row[], changed: Changed) => Child} draw
 */
export async function pagedList(plural, load, draw) {
  const news = html("div", { class: "said", role: "status" });
  /** @param {string} text */
  async function changed(text) {
    swap(news, notice("good", text));
    await list.refresh();
  }
  const list = await region(
    `The ${plural} could not be loaded`,
    () => load(parameter("cursor")),
    ({ rows, next }) => [draw(rows, changed), pager(next)],
  );
  return { news, changed, element: live(list) };
}

/**
 * A field for an exact value, which Enter applies.
 * @param {string} label
 * @param {string | undefined} value
 * @param {(text: string) => string} linkFor
 */
export function lookUp(label, value, linkFor) {
  const id = `find-${label.replaceAll(" ", "-")}`;
  const control = input("find", { type: "search", id, value, placeholder: label, "aria-label": label });
  const form = html("form", { role: "search" }, control);
  const go = () => location.assign(linkFor(control.value.trim()));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    go();
  });
  control.addEventListener("input", () => value && control.value === "" && go());
  return form;
}

/** @type {(name: string, label: string) => HTMLElement} */
export const textFilter = (name, label) => lookUp(label, parameter(name), (it) => here({ [name]: it, cursor: undefined }));

/**
 * @param {string} name
 * @param {string} label
 * @param {[value: string, text: string][]} choices
 */
export function choiceFilter(name, label, choices) {
  const control = Object.assign(select(name, choices, parameter(name)), { id: `filter-${name}`, ariaLabel: label });
  control.addEventListener("change", () => location.assign(here({ [name]: control.value, cursor: undefined })));
  return control;
}

/** @param {Child[]} controls */
export const toolbar = (...controls) => html("div", { class: "toolbar" }, ...controls);
