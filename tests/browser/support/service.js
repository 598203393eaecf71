// The real runner, with an application made of the stages in fixtures/Workload.cpp.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:net";
import os from "node:os";
import path from "node:path";

import { eventually } from "./eventually.js";

export const SOURCE = path.resolve(import.meta.dirname, "../../..");
const BUILD = process.env.SANDSTORM_BUILD ?? path.join(SOURCE, "build/test");

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await server[Symbol.asyncDispose]();
  return port;
}

/** The stages S0, S1 and so on, each of which sends to the next. `special` has more initargs, by name. */
export function chain(length, special = {}) {
  return Object.fromEntries(Array.from({ length }, (_, index) =>
    [`S${index}`, { ...(index + 1 < length && { to: `S${index + 1}` }), ...special[`S${index}`] }]));
}

const section = (name, keys) => `<${name}>\n${Object.entries(keys).map(([key, value]) =>
  (typeof value === "object" ? section(key, value) : `${key} ${value}\n`)).join("")}</${name}>\n`;

export class Service {
  log = "";

  /**
   * `stages` has the initargs of each fixture.Step by its name, and among them its `settings`. `args` are for the
   * runner. The service is ended with `test`.
   */
  static async start(test, stages, ...args) {
    const service = new Service(test);
    const steps = Object.entries(stages).map(([name, { settings, ...initargs }]) => [name, { class: "fixture.Step", ...settings, initargs }]);
    const config = path.join(service.directory, "app.cfg");
    fs.writeFileSync(config, section("sandstorm", {
      global: { aSocket: { bindAddress: "127.0.0.1" }, admin: { port: 0 } },
      stages: { ...Object.fromEntries(steps), Remote: { class: "fixture.Remote", initargs: { poison: service.poison } } },
    }));
    await service.run("--plugin-path", path.join(BUILD, "tests/fixtures/workload"), config, ...args);
    return service;
  }

  constructor(test) {
    this.directory = fs.mkdtempSync(path.join(os.tmpdir(), "sandstorm-browser-"));
    /** While this file exists, the application cannot start. */
    this.poison = path.join(this.directory, "poison");
    test.after(async () => {
      await this.kill();
      fs.rmSync(this.directory, { recursive: true });
    });
  }

  async run(...args) {
    this.process = spawn(path.join(BUILD, "bin/sandstorm"), args, { cwd: this.directory, stdio: ["ignore", "ignore", "pipe"] });
    this.ended = once(this.process, "exit");
    this.process.stderr.setEncoding("utf8").on("data", (text) => (this.log += text));
    await eventually(() => assert.match(this.log, /Ready\./));
    this.adminPort = this.portAfter("watched at http://127.0.0.1:");
    this.adminUrl = `http://127.0.0.1:${this.adminPort}/`;
  }

  /** Runs `sandstorm ctl` on the socket "ctl", and returns its exit status. */
  control(...words) {
    return spawnSync(path.join(BUILD, "bin/sandstorm"), ["ctl", "ctl", ...words], { cwd: this.directory }).status;
  }

  portAfter(words) {
    return Number.parseInt(this.log.split(words).at(-1));
  }

  /** Its workers die with it. */
  async kill() {
    this.process.kill("SIGKILL");
    await this.ended;
  }

  /** Gives a command to fixture.Remote in one of the workers, and returns that worker's number. */
  async tell(command, query = {}) {
    const response = await fetch(`http://127.0.0.1:${this.portAfter("the remote is on port ")}/${command}?${new URLSearchParams(query)}`);
    return Number(await response.text());
  }

  /** Offers the stage some `jobs`, at once and then after `every` so many milliseconds. Each is sent on `hops` times. */
  feed(stage, { jobs = 1, every = 0, hops = 10_000 } = {}) {
    return this.tell("feed", { stage, jobs, every, hops });
  }

  make(stage, ...initargs) {
    return this.tell("make", [["stage", stage], ...initargs.map((initarg) => ["initarg", initarg])]);
  }

  async get(page) {
    return (await fetch(this.adminUrl + page)).text();
  }

  async signalWorker(number, signal) {
    const pid = await eventually(async () => JSON.parse(await this.get("state.json")).workers.find(({ worker }) => worker === number).process);
    process.kill(pid, signal);
    return pid;
  }
}
