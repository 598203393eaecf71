// The stage graph and the filter: large, cyclic and changing.

import assert from "node:assert/strict";
import { describe, it } from "node:test";

import { eventually } from "./support/eventually.js";
import { chain, Service } from "./support/service.js";
import { ALL_IS_WELL, PHONE, View } from "./support/view.js";

/** Waits until a stage's box lies within the graph's frame and the window, at a size that can be read. */
function isInSight(view, name) {
  return eventually(async () => {
    const box = await view.page.locator(`.node:has(.name:text-is("${name}"))`).boundingBox({ timeout: 1000 });
    const frame = await view.page.locator("#flow .scroll").boundingBox();
    assert.ok(box.x >= frame.x && box.x + box.width <= frame.x + frame.width, "out of sight sideways");
    assert.ok(box.y >= frame.y && box.y + box.height <= Math.min(frame.y + frame.height, view.page.viewportSize().height), "out of sight");
    assert.ok(box.width >= 150, "too small");
  });
}

/** Those with a box of their own, and those in folds. */
async function stagesInGraph(view) {
  return (await view.texts("#graph .name")).reduce((sum, name) => sum + Number(name.match(/^([\d,]+) more stages$/)?.[1].replace(",", "") ?? 1), 0);
}

async function assertNoBoxesOverlap(view) {
  const boxes = await view.page.locator("#graph .box").evaluateAll((all) => all.map((box) => box.getBoundingClientRect().toJSON()));
  for (const [index, a] of boxes.entries()) {
    for (const b of boxes.slice(index + 1)) assert.ok(a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top);
  }
}

describe("the graph", { concurrency: 2 }, () => {
  it("has the bottleneck of a chain of 200 in sight, and leads to any other stage", async (test) => {
    const service = await Service.start(test, chain(200, { S150: { millis: 300, settings: { queueCapacity: -1 } } }));
    await service.feed("S0", { jobs: 1000 });
    const view = await View.open(test, service);
    await view.says("Bottleneck: S150");
    await isInSight(view, "S150");
    assert.equal(await stagesInGraph(view), 201);
    await view.shows("#flow .note span", /^This shows \d+ of 201 stages/);
    await view.shows(".card:first-child h3", "S150");

    await view.page.locator(".node.fold", { hasText: /^1\d\d more/ }).press("Enter");
    await view.shows(".card:first-child h3", /^S14\d$/);
    await isInSight(view, (await view.texts(".card:first-child h3"))[0]);
    await view.page.getByRole("button", { name: "Back to the overview" }).click();
    await view.shows(".card:first-child h3", "S150");

    await view.page.fill("#filter", "S77");
    await isInSight(view, "S77");
    await view.page.fill("#filter", "");
    await view.page.setViewportSize(PHONE.viewport);
    await isInSight(view, "S150");
  });

  it("accounts for each of 1,000 stages side by side", async (test) => {
    const names = Array.from({ length: 997 }, (_, index) => `W${index}`);
    const service = await Service.start(test, {
      Split: { to: names.join() },
      ...Object.fromEntries(names.map((name) => [name, { to: "Join" }])),
      W900: { to: "Join", millis: 500, settings: { queueCapacity: -1 } },
      Join: {},
    });
    await service.feed("Split");
    await service.feed("W900", { jobs: 600 });
    const view = await View.open(test, service);
    await view.says("Bottleneck: W900");
    await isInSight(view, "W900");
    assert.equal(await stagesInGraph(view), 1000);
    await assertNoBoxesOverlap(view);
    await view.shows("#stages .note", /They show 24 of 1,000 stages/);
  });

  it("draws cycles, and finds the bottleneck in one", async (test) => {
    const service = await Service.start(test, { A: { to: "B" }, B: { to: "C", millis: 20 }, C: { to: "A" }, Loop: { to: "Loop" } });
    const view = await View.open(test, service);
    await view.says(ALL_IS_WELL);
    await service.feed("A", { jobs: 50 });
    await service.feed("Loop", { hops: 3 });
    await view.says("Bottleneck: B");
    await isInSight(view, "B");
    // One to the remote from its sockets, the remote's two, the ring's three and the loop.
    await eventually(async () => assert.equal(await view.page.locator("#graph .edge").count(), 7));
    await view.shows("#graph .edge:not(.idle)", "", "", "");
    await assertNoBoxesOverlap(view);
  });

  it("draws an edge from outside for a few events among many", async (test) => {
    const service = await Service.start(test, { Busy: { to: "Remote" } });
    await service.feed("Busy", { jobs: 200, every: 20 });
    const view = await View.open(test, service);
    await view.shows(`${view.card("Busy")} .figure:has-text('Throughput') .latest`, /^[1-9]/);
    await service.tell("nothing");
    await view.shows("#graph .outside text:first-of-type", "sockets, timers,");
    await eventually(async () => assert.equal(await view.page.locator("#graph .edge").count(), 3));
  });

  it("follows stages that are made and destroyed", async (test) => {
    const service = await Service.start(test, { Last: {} });
    const view = await View.open(test, service);
    await view.shows("#graph .name", "Last", "Remote");
    await service.make("New", "to=Last");
    await service.feed("New", { jobs: 10, every: 100 });
    await view.shows("#graph .name", "Last", "New", "Remote");
    await view.shows(`${view.card("New")} .figure:has-text('Throughput') .latest`, /^[1-9][\d.]*\/s$/);
    await view.page.locator(".node", { hasText: "New" }).click();

    await service.tell("rest");
    await service.tell("destroy", { stage: "New" });
    await view.shows("#graph .name", "Last", "Remote");
    await view.shows(".card h3", "Last", "Remote");
    await view.shows("#flow .note button");
    await eventually(async () => assert.equal(await view.page.evaluate(() => Object.keys(Chart.instances).length), 8));
  });

  it("filters whatever the case and the spaces, and says when nothing matches", async (test) => {
    const service = await Service.start(test, { Parse: {}, Store: {} });
    const view = await View.open(test, service);
    await view.page.fill("#filter", " stoRE ");
    await view.shows(".card h3", "Store");
    await view.page.fill("#filter", "<b>none");
    await view.shows("#notice", "No stage has “<b>none” in its name.");
    await view.shows(".card");
    await view.page.fill("#filter", "");
    await view.shows("#notice");
    await view.shows(".card h3", /./, /./, /./);
  });
});
