// Checks pages with axe, on a desktop and a phone, in light and dark. SCREENSHOTS names a folder to save them in.
import assert from "node:assert/strict";
import { join } from "node:path";
import axe from "axe-core";

const SCREENS = { desktop: { width: 1200, height: 760 }, phone: { width: 390, height: 760 } };

/** Checks the page as it stands. */
export async function inspect(page, name) {
  await page.evaluate(axe.source);
  for (const [screen, size] of Object.entries(SCREENS).reverse()) {
    await page.setViewportSize(size);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      const label = `${name}-${screen}-${colorScheme}`;
      const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      assert.deepEqual(
        serious.map(({ id, nodes }) => `${label}: ${id}: ${nodes[0].html}`),
        [],
      );
      assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), `${label} is too wide`);
      const folder = process.env.SCREENSHOTS;
      if (folder) await page.screenshot({ path: join(folder, `${label}.png`), fullPage: true });
    }
  }
}

/** Follows links from `home`, and checks one page of each kind. Returns the kinds. */
export async function inspectAll(page, home) {
  const [queue, kinds] = [[new URL(home)], new Set()];
  for (const url of queue) {
    const parts = url.pathname.split("/").filter(Boolean);
    const depth = parts[0] === "admin" ? 2 : 1;
    const kind = parts.map((part, index) => (index < depth || parts[1] === "roles" ? part : "one")).join("-") || "home";
    if (url.origin !== queue[0].origin || kinds.has(kind) || url.pathname.includes("/export")) continue;
    kinds.add(kind);
    await page.goto(url.href);
    await inspect(page, kind);
    const links = await page.locator("a[href]").evaluateAll((all) => all.map((link) => link.href));
    queue.push(...links.map((link) => new URL(link)));
  }
  return kinds;
}
