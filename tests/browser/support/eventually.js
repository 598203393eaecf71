import { setTimeout as sleep } from "node:timers/promises";

export const PATIENCE_MILLIS = 45_000;

/** Calls `check` until it does not throw, and returns what it does. In the end it throws what `check` did. */
export async function eventually(check) {
  const deadline = performance.now() + PATIENCE_MILLIS;
  while (true) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await sleep(100);
  }
}
