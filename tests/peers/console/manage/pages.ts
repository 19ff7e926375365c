// The management pages, in one browser and on one gateway. Each part builds on those before it.

import { browse } from "../browser.ts";
import { access } from "./access.ts";
import { blocks, keys, usage } from "./callers.ts";
import { addTenant, deleteTenant, listTenants, replaceTenant } from "./tenants.ts";

await browse([401, 403, 404, 412, 422, 504], async (page) => {
  await access(page);
  await addTenant(page);
  await replaceTenant(page);
  const key = await keys(page);
  await blocks(page, key);
  await usage(page);
  await deleteTenant(page, key);
  await listTenants(page);
});
