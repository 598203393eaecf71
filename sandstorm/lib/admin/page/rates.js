// Turns two readings of the counters into rates. Each process is compared with itself, so that a worker which
// has been replaced does not look like a fall. A rate is null if any part of it has nothing to be compared with.

/** The ways in which a stage loses an event. */
export const LOSSES = ["failed", "refused", "expired"];

const RATES = ["handled", ...LOSSES];
const TIMES = ["waiting", "service"];

const figure = (figures, name) => figures.find((each) => each.name === name)?.value;
const total = (parts, read) => parts.reduce((sum, part) => sum + read(part), 0);

/** What a stage's counters were before it was made. */
const UNUSED = {
  counts: { accepted: 0, handled: 0, refused: 0, failed: 0, expired: 0 },
  busySeconds: 0, senders: {}, fromOutside: 0, waiting: { sum: 0, count: 0 }, service: { sum: 0, count: 0 },
};

/** Gives each stage of a process its earlier self, if that is known. A stage's name may have passed to another. */
function pairStages(report, earlier) {
  const before = Map.groupBy(earlier?.stages ?? [], ({ name }) => name);
  return [...Map.groupBy(report.stages, ({ name }) => name)].flatMap(([name, namesakes]) =>
    namesakes.map((now, index) => {
      const candidates = before.get(name) ?? namesakes.map(() => UNUSED);
      const isSame = earlier && candidates.length === namesakes.length &&
        ["accepted", ...RATES].every((key) => candidates[index].counts[key] <= now.counts[key]);
      return { report, now, before: isSame ? candidates[index] : undefined, seconds: report.time - earlier?.time };
    }));
}

/** `parts` has the stage in each worker. */
function measureStage(name, parts) {
  const growth = (part, read) => (part.before ? Math.max(0, read(part.now) - read(part.before)) : 0);
  const isRated = parts.every(({ before }) => before);
  const perSecond = (read) => (isRated ? total(parts, (part) => growth(part, read) / part.seconds) : null);
  const sum = (key) => total(parts, ({ now }) => now[key]);
  const most = (key) => Math.max(...parts.map(({ now }) => now[key]));
  const workersWhere = (holds) => [...new Set(parts.filter(holds).map(({ report }) => report.worker))];

  const stage = {
    name, queue: sum("queueLength"), threshold: sum("queueThreshold"), capacity: sum("queueCapacity"),
    inFlight: sum("inFlight"), maxInFlight: sum("maxInFlight"), suspended: sum("suspended"),
    concurrency: sum("concurrency"), saturation: most("saturation"), paused: most("pausedShare"), stuck: most("stuckSeconds"),
    waitsFor: new Set(parts.flatMap(({ now }) => now.waitsFor)),
    target: figure(parts[0].now.controllers, "sandstorm_rt_controller_target_seconds"),
    shedding: parts.some(({ now }) => figure(now.controllers, "sandstorm_rt_controller_shedding") > 0),
    bottleneckIn: workersWhere(({ report }) => report.bottlenecks.includes(name)),
    stuckIn: workersWhere(({ now }) => now.stuckSeconds > 0),
    lost: Object.fromEntries(LOSSES.map((key) => [key, total(parts, (part) => growth(part, ({ counts }) => counts[key]))])),
  };
  stage.alarm = stage.stuckIn.length > 0 ? "stuck" : stage.bottleneckIn.length > 0 ? "bottleneck" : "";
  for (const key of RATES) stage[key] = perSecond(({ counts }) => counts[key]);
  for (const key of TIMES) {
    const samples = perSecond((each) => each[key].count);
    stage[key] = samples > 0 ? perSecond((each) => each[key].sum) / samples : null;
  }
  stage.load = isRated ? Math.min(1, perSecond((each) => each.busySeconds) / Math.max(1, stage.concurrency)) : null;

  const sentBy = (sender) => perSecond(({ senders }) => (Object.hasOwn(senders, sender) ? senders[sender] : 0));
  stage.senders = new Map(parts.flatMap(({ now }) => Object.keys(now.senders)).map((sender) => [sender, sentBy(sender)]));
  stage.outside = perSecond(({ fromOutside }) => fromOutside);
  return stage;
}

function measureProcesses(pairs) {
  const sum = (name) => (pairs.length > 0 ? total(pairs, ([report]) => figure(report.figures, name) ?? 0) : null);
  const cpuOf = ({ figures }) => figure(figures, "process_cpu_seconds_total") ?? 0;
  const isRated = pairs.length > 0 && pairs.every(([, earlier]) => earlier);
  return {
    cpu: isRated ? total(pairs, ([now, earlier]) => (cpuOf(now) - cpuOf(earlier)) / (now.time - earlier.time)) : null,
    memory: sum("process_resident_memory_bytes"),
    connections: sum("sandstorm_connections_open"),
    threads: sum("process_threads"),
  };
}

/** The sum of the workers in `state`, or the one whose number is `only`. */
export function measure(state, previous, only) {
  const reports = state.workers.filter(({ worker }) => !only || worker === only);
  const pairs = reports.map((report) => [report, previous?.workers.find(({ process }) => process === report.process)]);
  const parts = Map.groupBy(pairs.flatMap((pair) => pairStages(...pair)), ({ now }) => now.name);
  const stages = new Map([...parts].map(([name, each]) => [name, measureStage(name, each)]));
  return { reports, stages, totals: measureProcesses(pairs) };
}
