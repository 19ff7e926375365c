// The database is down. `keyed` takes API keys, and `plain` does not.

import { browse, shows } from "./browser.ts";

await browse([], async (page) => {
  await shows(page.getByRole("row", { name: /^keyed/ }), /database.*does not answer.*Degraded/);
  await shows(page.getByRole("row", { name: /^plain/ }), "Healthy");
});
