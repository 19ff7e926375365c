// Draws the page that the URL names, and puts the focus where a reader would go on.

import * as api from "./api.js";
import { activityPage } from "./calls.js";
import { html, swap } from "./dom.js";
import { managePage } from "./manage/page.js";
import { keepPlaces, restorePlace } from "./place.js";
import { current, link, redraw } from "./route.js";
import { serverPage } from "./server.js";
import { serversPage } from "./servers.js";
import { isSignedIn } from "./session.js";
import { finishSignIn, signInPage, signOut } from "./sign-in.js";
import { button, empty, failure, pageHeading } from "./widgets.js";

const RETRY_MS = 5000;

const view = /** @type {HTMLElement} */ (document.getElementById("view"));
const sections = /** @type {HTMLElement} */ (document.getElementById("sections"));
let [latest, shownPath] = [0, ""];
let hasManagement = false;

/** @param {string[]} path */
async function page(path) {
  const [section, id, tab] = path;
  // One request finds out whether a sign-in is needed, before a page makes several.
  const [ways] = await Promise.all([api.waysToSignIn(), api.checkAccess()]);
  hasManagement = Boolean(ways.management);
  if (section === "manage" && hasManagement) return managePage(path.slice(1));
  if (section === "activity") return activityPage();
  if (section === "servers" && id) return serverPage(id, tab);
  if (!section || section === "servers") return serversPage();
  return [pageHeading("Not found"), empty("There is no such page")];
}

/** @param {string[]} path */
async function pageOrFailure(path) {
  try {
    return await page(path).catch((error) => {
      if (error instanceof api.SignInNeeded) return signInPage(error);
      throw error;
    });
  } catch (error) {
    return [
      pageHeading(path[1] ?? "Console"),
      failure("This page could not be loaded", error),
      html("p", {}, button("Try again", redraw, { id: "try-again" })),
    ];
  }
}

/** @param {string[]} path */
function drawSections([section]) {
  const open = section === "activity" || section === "manage" ? section : undefined;
  /** @type {(text: string, name?: string) => HTMLElement} */
  const entry = (text, name) => html("a", { href: link(name ? [name] : []), "aria-current": name === open && "page" }, text);
  const leave = async () => {
    await signOut();
    redraw();
  };
  swap(
    sections,
    entry("Servers"),
    entry("Activity", "activity"),
    hasManagement && entry("Manage", "manage"),
    isSignedIn() && button("Sign out", leave, { class: "small" }),
  );
}

/** @param {boolean} isFirstPage */
function placeFocus(isFirstPage) {
  const kept = view.contains(document.activeElement) ? document.activeElement : null;
  kept?.closest(".pager")?.closest(".card")?.scrollIntoView();
  const heading = kept || isFirstPage ? null : (view.querySelector(".pane h2") ?? view.querySelector("h1"));
  const target = view.querySelector("#sign-in, .sign-in input") ?? heading;
  if (target instanceof HTMLElement) target.focus();
}

/**
 * The old page stays until the new one is whole, so nothing flickers.
 * @param {Event} [cause]
 */
async function draw(cause) {
  const [own, { path }] = [++latest, current()];
  view.ariaBusy = "true";
  const parts = await pageOrFailure(path);
  if (own !== latest) return;
  swap(view, ...parts);
  drawSections(path);
  view.ariaBusy = null;
  document.title = `${view.querySelector("h1")?.textContent} · toolgate`;
  if (shownPath !== (shownPath = path.slice(0, 2).join("/"))) scrollTo(0, 0);
  placeFocus(own === 1);
  if (cause?.type !== "redraw") restorePlace(view);
  if (document.getElementById("try-again")) setTimeout(() => own === latest && redraw(), RETRY_MS);
}

await finishSignIn();
keepPlaces(view);
addEventListener("hashchange", draw);
addEventListener("redraw", draw);
await draw();
