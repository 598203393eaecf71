// A page in Chromium, and what a reader sees on it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after } from "node:test";

import { chromium } from "playwright-core";

import { eventually, PATIENCE_MILLIS } from "./eventually.js";

export const PHONE = { viewport: { width: 390, height: 844 } };
export const ALL_IS_WELL = "Every stage keeps up";

const browser = await chromium.launch({
  executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
after(() => browser.close());

export class View {
  /** An exception in the page, or a breach of its security policy, fails `test`. */
  static async blank(test, options = {}) {
    const view = new View();
    view.page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
    view.page.setDefaultTimeout(PATIENCE_MILLIS);
    const errors = [];
    view.page.on("pageerror", (error) => errors.push(error.stack));
    view.page.on("console", (message) => {
      if (message.type() === "error" && !message.text().includes("net::ERR_")) errors.push(message.text());
    });
    test.after(async () => {
      await view.page.close();
      assert.deepEqual(errors, []);
    });
    return view;
  }

  static async open(test, service, options) {
    const view = await View.blank(test, options);
    await view.page.goto(service.adminUrl);
    return view;
  }

  texts(selector) {
    return this.page.locator(selector).filter({ visible: true }).allTextContents();
  }

  /** Waits until just these texts are in view under `selector`. Each is a string or a pattern. */
  shows(selector, ...expected) {
    return eventually(async () => {
      const texts = await this.texts(selector);
      assert.deepEqual(texts, expected.map((each, index) => (each.test?.(texts[index] ?? "") ? texts[index] : each)));
    });
  }

  /** Waits until these are the lines of the banner. */
  says(...lines) {
    return this.shows("#verdict p", ...lines);
  }

  /** Waits for that many more readings, and returns the text under `selector` after each. Each rewrites the totals. */
  readings(count, selector = "#verdict") {
    return this.page.locator(selector).evaluate((element, wanted) => new Promise((resolve) => {
      const texts = [];
      new MutationObserver((changes, observer) => {
        if (texts.push(element.textContent) < wanted) return;
        observer.disconnect();
        resolve(texts);
      }).observe(document.getElementById("totals"), { childList: true });
    }), count);
  }

  /** The selector of a stage's card. */
  card(name) {
    return `.card:has(h3:text-is(${JSON.stringify(name)}))`;
  }
}
