// The live view on a phone, for weak eyes and for a screen reader.

import assert from "node:assert/strict";
import { describe, it } from "node:test";

import { eventually } from "./support/eventually.js";
import { Service } from "./support/service.js";
import { ALL_IS_WELL, PHONE, View } from "./support/view.js";

const STAGES = { Front: { to: "Slow" }, Slow: { millis: 150, settings: { queueCapacity: 5 } }, Broken: { fails: true } };

async function makeTrouble(service, view) {
  await service.feed("Front", { jobs: 2000 });
  await service.feed("Broken", { every: 100 });
  await view.says(/^Bottleneck: Slow/, "Handlers failed in the last minute: Broken");
}

/** In the page: each text in view, with WCAG's ratio of its colour to what is behind it. */
function contrasts() {
  const luminance = (colour) => {
    const [red, green, blue] = colour.match(/[\d.]+/g).map((part) => part / 255)
      .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const behind = (element) => {
    const box = element.matches(".node") && element.querySelector(".box");
    const colour = box ? getComputedStyle(box).fill : getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  return [...document.querySelectorAll("body *:not(title)")].filter((element) => hasText(element) && element.checkVisibility()).map((element) => {
    const style = getComputedStyle(element);
    const both = [element instanceof SVGElement ? style.fill : style.color, behind(element)].map((colour) => luminance(colour) + 0.05);
    return { text: element.textContent, ratio: Math.max(...both) / Math.min(...both) };
  });
}

async function assertContrast(view, ...expected) {
  for (const colorScheme of ["light", "dark"]) {
    await view.page.emulateMedia({ colorScheme });
    const all = await view.page.evaluate(contrasts);
    assert.deepEqual(all.filter(({ ratio }) => !(ratio >= 4.5)), [], colorScheme);
    for (const words of expected) assert.ok(all.some(({ text }) => text.includes(words)), words);
  }
}

describe("accessibility", { concurrency: 3 }, () => {
  it("fits a phone, with charts that can be read and a label on each", async (test) => {
    const service = await Service.start(test, STAGES, "global.trace.sampleRate=1");
    const view = await View.open(test, service, PHONE);
    await makeTrouble(service, view);
    assert.equal(await view.page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
    await view.page.locator(view.card("Slow")).scrollIntoViewIfNeeded();
    const figures = await eventually(() => view.page.locator(`${view.card("Slow")} .figure`).evaluateAll((all) => all.map((figure) => {
      figure.scrollIntoView();
      const label = figure.querySelector("h4").getBoundingClientRect();
      return {
        label: document.elementFromPoint(label.x + 2, label.y + 5).textContent,
        width: Chart.getChart(figure.querySelector("canvas")).chartArea.width,
      };
    })));
    assert.deepEqual(figures.map(({ label }) => label), ["Queue length", "Throughput", "Mean latency", "Lost events"]);
    for (const { width } of figures) assert.ok(width >= 100, `${width} px`);
  });

  it("has the contrast of WCAG AA in all its texts, light and dark", async (test) => {
    const service = await Service.start(test, STAGES, "--workers", "1", "global.trace.sampleRate=1", "global.shutdownTimeout=120000");
    const view = await View.open(test, service);
    await view.says(ALL_IS_WELL);
    await assertContrast(view, ALL_IS_WELL, "graph.dot");
    await makeTrouble(service, view);
    await assertContrast(view, "Bottleneck", "Handlers failed", "Waits for Slow");
    service.process.kill("SIGTERM");
    await view.shows("#verdict p:first-child", "Stopping");
    await assertContrast(view, "Stopping");
    await service.kill();
    await view.says("The service does not answer");
    await assertContrast(view, "These figures are from");
  });

  it("writes to a live region only when there is news", async (test) => {
    const service = await Service.start(test, STAGES);
    const view = await View.open(test, service);
    await view.says(ALL_IS_WELL);
    await makeTrouble(service, view);
    const regions = await view.page.evaluate(() => {
      const all = [...document.querySelectorAll("output, [aria-live], [role=status], [role=alert], [role=log]")];
      globalThis.repeats = 0;
      for (const region of all) {
        let said = region.textContent;
        new MutationObserver(() => {
          globalThis.repeats += Number(region.textContent.replace(/\d/g, "") === said.replace(/\d/g, ""));
          said = region.textContent;
        }).observe(region, { subtree: true, childList: true, characterData: true });
      }
      return all.map(({ id }) => id);
    });
    assert.deepEqual(regions, ["verdict", "notice"]);
    await view.readings(3);
    assert.equal(await view.page.evaluate(() => globalThis.repeats), 0);
  });
});
