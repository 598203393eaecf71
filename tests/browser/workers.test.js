// What the live view says of workers and reloads.

import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, it } from "node:test";

import { Service } from "./support/service.js";
import { ALL_IS_WELL, View } from "./support/view.js";

async function watchTwoWorkers(test, ...args) {
  const service = await Service.start(test, { Slow: { millis: 300, settings: { queueThreshold: 1000 } } }, "--workers", "2", ...args);
  const view = await View.open(test, service);
  await view.says(ALL_IS_WELL);
  return { service, view };
}

describe("workers", { concurrency: 3 }, () => {
  it("names a worker that was killed, though another has taken its place", async (test) => {
    const { service, view } = await watchTwoWorkers(test);
    await view.shows("#history");
    const pid = await service.signalWorker(2, "SIGKILL");
    await view.shows("#history li", new RegExp(`^\\d+ s agoDeathworker 2 \\(pid ${pid}\\) has ended`));
    await view.shows("#totals div:last-child", "Workers2 of 2");
    await view.says("Worker 2 has died in the last minute");
  });

  it("lists swaps and settings", async (test) => {
    const { service, view } = await watchTwoWorkers(test, "global.control.socket=ctl");
    assert.equal(service.control("swap", "Slow"), 0);
    assert.equal(service.control("set", "stages.Slow.queueThreshold=5"), 0);
    assert.equal(service.control("set", "stages.<b>.queueThreshold=5"), 1);
    await view.shows("#history .kind", "Failed setting", "Setting", "Swap");
    await view.shows("#history li", /no stage named '<b>'/, /queueThreshold=5/, /swapped stage Slow/);
    await view.says(ALL_IS_WELL);
  });

  it("names a frozen worker for as long as it is", async (test) => {
    const { service, view } = await watchTwoWorkers(test, "global.workers.silenceTimeout=0");
    await view.page.selectOption("#worker", "Worker 1");
    const pid = await service.signalWorker(1, "SIGSTOP");
    await view.says("Worker 1 does not answer");
    await view.shows("#notice", "Worker 1 gives no figures.");
    assert.match(await service.get("healthz"), /worker 1 does not answer/);
    process.kill(pid, "SIGCONT");
    await view.says(ALL_IS_WELL);
    await view.shows(".card h3", /./, /./);
  });

  it("names a worker that keeps dying", async (test) => {
    const { service, view } = await watchTwoWorkers(test);
    fs.writeFileSync(service.poison, "");
    await service.signalWorker(2, "SIGKILL");
    await view.says("Worker 2 keeps dying");
    await view.shows("#history li:first-child", /Deathworker 2 .*poisoned/);
    await view.shows("#totals div:last-child", "Workers1 of 2");
  });

  it("warns of a failed reload until one succeeds, and lists both", async (test) => {
    const { service, view } = await watchTwoWorkers(test);
    fs.writeFileSync(service.poison, "");
    service.process.kill("SIGHUP");
    await view.says("The last reload has failed");
    await view.shows("#history li", /Failed reload.*<b>poisoned<\/b>/);

    fs.rmSync(service.poison);
    service.process.kill("SIGHUP");
    await view.shows("#history .kind", "Reload", "Failed reload");
    await view.says(ALL_IS_WELL);
  });

  it("marks the bottleneck only in the worker that has one", async (test) => {
    const { service, view } = await watchTwoWorkers(test);
    const busy = await service.feed("Slow", { jobs: 1000 });
    await view.says(`Bottleneck: Slow in worker ${busy}`);
    await view.page.selectOption("#worker", `Worker ${busy}`);
    await view.shows(".card.alarm h3, .node.alarm .name", "Slow", "Slow");

    await view.page.selectOption("#worker", `Worker ${3 - busy}`);
    await view.shows(`${view.card("Slow")} .summary`, /^0% busy/);
    await view.shows(".alarm");
    await view.says(`Bottleneck: Slow in worker ${busy}`);
  });

  it("forgets the chosen worker when the service comes back without workers", async (test) => {
    const { service, view } = await watchTwoWorkers(test);
    await view.page.selectOption("#worker", "Worker 2");
    await service.kill();
    await Service.start(test, { Alone: {} }, `global.admin.port=${service.adminPort}`);
    await view.shows(".card h3", "Alone", "Remote");
    await view.shows("#worker");
    await view.says(ALL_IS_WELL);
  });
});
