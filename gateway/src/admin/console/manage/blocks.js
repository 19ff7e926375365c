// Blocked callers: their list, blocking one and lifting a block.

/** @import { Block, Changed } from "./types.js" */
import { html } from "../dom.js";
import { button, card, empty, message, pageHeading, prose, table } from "../widgets.js";
import * as api from "./api.js";
import { askTo } from "./dialog.js";
import { field, input } from "./form.js";
import { day, pagedList, toolbar } from "./list.js";

/** @param {Changed} changed */
function askToBlock(changed) {
  const [issuer, subject] = [input("issuer", { required: true }), input("subject", { required: true })];
  askTo("Block a caller", {
    action: "Block caller",
    kind: "danger",
    body: [
      prose("The caller is refused on every server until the block is lifted. If you block yourself, someone else must lift it."),
      field("Issuer", issuer, "Its name under `issuers`, its URL, or `api-key` for the holder of a key."),
      field("Subject", subject, "As Activity and the audit log show it."),
    ],
    async make() {
      const blocked = await api.block({ issuer: issuer.value.trim(), subject: subject.value.trim() });
      await changed(`${blocked.subject} is blocked.`);
    },
    ifUnanswered: "It is safe to try again.",
  });
}

/**
 * @param {Block} block
 * @param {Changed} changed
 */
function askToUnblock(block, changed) {
  askTo(`Unblock ${block.subject}?`, {
    action: "Unblock caller",
    kind: "primary",
    body: [message(`\`${block.subject}\` of \`${block.issuer}\` can call again, wherever the rules allow it.`)],
    make: () => api.unblock(block).then(() => changed(`${block.subject} is no longer blocked.`)),
    ifUnanswered: "It is safe to try again. If the block was lifted, you are told that the caller is not blocked.",
  });
}

/**
 * @param {Block[]} blocks
 * @param {Changed} changed
 */
function blockTable(blocks, changed) {
  if (blocks.length === 0) return empty("No blocks here", "A block stops one caller on every server.");
  const caller = (/** @type {Block} */ it) =>
    html("div", { class: "named" }, html("strong", {}, it.subject), html("code", { class: "muted" }, it.issuer));
  const unblock = (/** @type {Block} */ it) => {
    const id = `unblock-${encodeURIComponent(`${it.issuer} ${it.subject}`)}`;
    return button("Unblock", () => askToUnblock(it, changed), { id, class: "small", "aria-label": `Unblock ${it.subject}` });
  };
  return table(blocks, [
    { title: "Subject and issuer", cell: caller },
    { title: "Since", cell: (it) => day(it.created_at), class: "time muted" },
    { title: "Action", cell: unblock, class: "number" },
  ]);
}

export async function blocksPage() {
  const list = await pagedList("blocks", (cursor) => api.blocks({ cursor }), blockTable);
  const block = button("Block a caller", () => askToBlock(list.changed), { id: "block", class: "primary" });
  return [pageHeading("Blocks", toolbar(block)), list.news, card("Blocked callers", null, list.element)];
}
