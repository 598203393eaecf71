// Haboob's welcome site, as the root config serves it.

import assert from "node:assert/strict";
import path from "node:path";
import { describe, it } from "node:test";

import { freePort, Service, SOURCE } from "./support/service.js";
import { ALL_IS_WELL, View } from "./support/view.js";

async function visit(test, ...args) {
  const service = new Service(test);
  await service.run(path.join(SOURCE, "sandstorm.cfg"), "httpPort=0", `global.admin.port=${await freePort()}`, ...args);
  const site = `http://127.0.0.1:${service.portAfter("Haboob serves http://127.0.0.1:")}`;
  const view = await View.blank(test);
  await view.page.goto(site);
  return { service, site, view };
}

describe("the welcome site", { concurrency: 3 }, () => {
  it("names its own port, and leads to the live view", async (test) => {
    const { service, site, view } = await visit(test);
    await view.shows("pre:has-text('wrk')", `wrk -c 200 -d 10 --latency ${site}/primes`);
    await view.page.getByRole("link", { name: "The live view" }).click();
    await view.says(ALL_IS_WELL);
    assert.equal(view.page.url(), service.adminUrl);
  });

  it("has an icon, so that a visit counts no error", async (test) => {
    const { site, view } = await visit(test);
    const width = await view.page.evaluate(async () => (await createImageBitmap(await (await fetch("/favicon.ico")).blob())).width);
    assert.equal(width, 32);
    for (const page of ["/test", "/primes?n=10", "/HABOOB"]) await view.page.goto(site + page);
    await view.shows("h1, tr:has-text('Errors') td", "Haboob statistics", "0");
  });

  it("does not give one worker's counts as totals", async (test) => {
    const { view } = await visit(test, "--workers", "2");
    await view.page.getByRole("link", { name: "/HABOOB" }).click();
    await view.shows("h1", /^Haboob statistics of worker [12]$/);
    await view.shows("th:has-text('Total')");
    await view.page.getByRole("link", { name: "The live view" }).click();
    await view.shows("#totals div:last-child", "Workers2 of 2");
  });
});
