// What the live view says of stages that are in trouble, and of a service that is away.

import assert from "node:assert/strict";
import { describe, it } from "node:test";

import { eventually } from "./support/eventually.js";
import { Service } from "./support/service.js";
import { ALL_IS_WELL, View } from "./support/view.js";

const MARKUP = "<img src=x id=\"markup\">\\";

/** How many separate lines a stage's throughput is drawn as, and its first value. */
const throughputOf = (view, name) => view.page.locator(`${view.card(name)} canvas`).nth(1).evaluate((canvas) => {
  const chart = Chart.getChart(canvas);
  return { lines: chart.getDatasetMeta(0).dataset.segments.length, first: chart.data.datasets[0].data[0].y };
});

describe("stages", { concurrency: 3 }, () => {
  it("shows a handler of 2 s as busy in every reading", async (test) => {
    const service = await Service.start(test, { Slow: { millis: 2000 } });
    await service.feed("Slow", { jobs: 150 });
    const view = await View.open(test, service);
    await view.says("Bottleneck: Slow");
    await view.shows(`${view.card("Slow")} .summary`, /^\d+% busy/);
    const shares = (await view.readings(4, `${view.card("Slow")} .summary`)).map((summary) => Number.parseInt(summary));
    assert.ok(shares.every((share) => share > 10), `${shares}`);
  });

  it("warns of bursts of refusals, for a minute after the last", async (test) => {
    const service = await Service.start(test, { Door: { settings: { queueThreshold: 10, rateLimit: { rate: 100 } } } });
    const view = await View.blank(test);
    await view.page.clock.install();
    await view.page.goto(service.adminUrl);
    await view.says(ALL_IS_WELL);
    await service.feed("Door", { jobs: 22_000, every: 1000 });
    await view.says("Events refused in the last minute: Door");
    await view.shows(".card.losing .summary", /K refused in the last minute/);

    await service.tell("rest");
    await view.readings(2);
    await view.shows(".node.losing .flag", "Lost events lately");
    await view.says("Events refused in the last minute: Door");
    await view.page.clock.fastForward("01:05");
    await view.says(ALL_IS_WELL);
  });

  it("warns of handlers that fail and of events that expire", async (test) => {
    const service = await Service.start(test, { Broken: { fails: true }, Late: { millis: 20, settings: { deadline: 1 } } });
    const view = await View.open(test, service);
    await view.says(ALL_IS_WELL);
    await service.feed("Broken", { every: 100 });
    await service.feed("Late", { jobs: 10 });
    await view.says("Handlers failed in the last minute: Broken", "Events expired in the last minute: Late");
    await view.shows(".node.losing:has-text('Broken') .flag", /^[\d.]+\/s failed$/);
  });

  for (const scope of ["stage", "path"]) {
    it(`says that a ${scope}'s controller sheds load only while it does`, async (test) => {
      const rtController = { enable: true, scope, targetResponseTime: 50 };
      const service = await Service.start(test, { Page: { millis: 5, settings: { rtController } } });
      await service.feed("Page", { jobs: 40, every: 20 });
      const view = await View.open(test, service);
      await view.shows(`${view.card("Page")} .summary`, /^target 50 ms, shedding load$/m);
      await service.tell("rest");
      await view.shows(`${view.card("Page")} .summary`, /^target 50 ms$/m);
      assert.match(await service.get("metrics"), /^sandstorm_rt_controller_shedding\{stage="Page"\} 0$/m);
    });
  }

  it("gives no rate and no verdict from one reading", async (test) => {
    const service = await Service.start(test, { Busy: {} });
    await service.feed("Busy", { every: 20 });
    const view = await View.blank(test);
    await view.page.clock.install();
    await view.page.clock.pauseAt(Date.now() + 60_000);
    await view.page.goto(service.adminUrl);
    await view.says("Measuring…");
    await view.shows(`${view.card("Busy")} .latest`, /^\d+$/, "–", "–", "–");
    await view.shows("#graph .rate", "–");
    await view.shows("#totals div:first-child", "CPU–");

    await view.page.clock.resume();
    await view.says(ALL_IS_WELL);
    await eventually(async () => assert.equal((await throughputOf(view, "Busy")).first, null));
  });

  it("stays alarmed during an outage whatever is typed, and leaves a gap in the charts", async (test) => {
    const service = await Service.start(test, { Busy: {} });
    await service.feed("Busy", { every: 20 });
    const view = await View.open(test, service);
    await view.says(ALL_IS_WELL);
    service.process.kill("SIGSTOP");
    await view.says("The service does not answer");
    await view.page.fill("#filter", "bus");
    assert.deepEqual(await view.texts(".card h3"), ["Busy"]);
    assert.deepEqual(await view.texts("#verdict"), ["The service does not answer"]);
    await view.shows("#notice", /^These figures are from \d/);

    service.process.kill("SIGCONT");
    await view.says(ALL_IS_WELL);
    await eventually(async () => assert.ok((await throughputOf(view, "Busy")).lines >= 2));
    await service.kill();
    await view.says("The service does not answer");
  });

  it("names the stage that pauses another, and a stuck one, and keeps names as text", async (test) => {
    const service = await Service.start(test, { Slow: { millis: 60_000, settings: { queueCapacity: 5, watchdog: { timeout: 100 } } } });
    await service.make(MARKUP, "to=Slow");
    await service.feed(MARKUP, { jobs: 1000 });
    const view = await View.open(test, service);
    await view.says("Stuck: Slow", "Bottleneck: Slow");
    await view.shows(".node.paused .flag", "Waits for Slow");
    await view.shows(".card:has-text('waits for Slow') h3", MARKUP);
    assert.equal(await view.page.locator("img").count(), 0);
  });

  it("shows a path's slowest traces and the application's metrics, as text", async (test) => {
    const service = await Service.start(test, { Last: { millis: 2 } }, "global.trace.sampleRate=1");
    await service.make(MARKUP, "to=Last", "counts=true");
    const view = await View.open(test, service);
    await service.feed(MARKUP);
    await view.shows(".path .percentiles", /^p50 .*, p90 .*, p99 .*, of 2 sampled$/);
    // The path also has the request that made the stage, and either may be the slower.
    if (!(await view.texts(".span .stage")).includes("Last")) await view.page.click(".path button[aria-pressed=false]");
    await view.shows(".path:has(.stage:text-is('Last')) .span.handled:nth-last-child(-n+2) .stage", MARKUP, "Last");
    await view.shows(".span:has(.stage:text-is('Last')):has(i.service) .times", /service [\d.]+ m?s/);
    await view.shows("#own-metrics tbody tr > *", `jobs_total{stage=${JSON.stringify(MARKUP)}}`, "1", /\/s$/);
    assert.equal(await view.page.locator("img").count(), 0);
  });
});
