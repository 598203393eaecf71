// Turns two readings of the counters into rates. Each process is compared with itself, so that a worker which
// has been replaced does not look like a fall.

const figure = (figures, name) => figures.find((each) => each.name === name)?.value;

function blankStage(name) {
  return {
    name, queue: 0, threshold: 0, concurrency: 0, saturation: 0, stuck: 0, target: undefined, shedding: false,
    capacity: 0, paused: 0, waitsFor: new Set(),
    handled: 0, refused: 0, failed: 0, expired: 0, inFlight: 0, suspended: 0, maxInFlight: 0, busy: 0, outside: 0, senders: new Map(),
    waiting: { sum: 0, count: 0 }, service: { sum: 0, count: 0 },
  };
}

function addStage(total, now, before, seconds) {
  total.queue += now.queueLength;
  total.threshold += now.queueThreshold;
  total.capacity += now.queueCapacity;
  total.paused = Math.max(total.paused, now.pausedShare);
  for (const name of now.waitsFor) total.waitsFor.add(name);
  total.inFlight += now.inFlight;
  total.suspended += now.suspended;
  total.maxInFlight += now.maxInFlight;
  total.concurrency += now.concurrency;
  total.saturation = Math.max(total.saturation, now.saturation);
  total.stuck = Math.max(total.stuck, now.stuckSeconds);
  total.target = figure(now.controllers, "sandstorm_rt_controller_target_seconds");
  total.shedding ||= figure(now.controllers, "sandstorm_rt_controller_shedding") > 0;

  const perSecond = (read) => (before ? Math.max(0, read(now) - read(before)) / seconds : 0);
  for (const key of ["handled", "refused", "failed", "expired"]) total[key] += perSecond((stage) => stage.counts[key]);
  for (const key of ["waiting", "service"]) {
    total[key].sum += perSecond((stage) => stage[key].sum);
    total[key].count += perSecond((stage) => stage[key].count);
  }
  total.busy += now.stuckSeconds > 0 ? now.running : perSecond((stage) => stage.busySeconds);

  let fromStages = 0;
  for (const sender of Object.keys(now.senders)) {
    const sent = perSecond((stage) => (Object.hasOwn(stage.senders, sender) ? stage.senders[sender] : 0));
    total.senders.set(sender, (total.senders.get(sender) ?? 0) + sent);
    fromStages += sent;
  }
  // A stage's counters are not all read in one instant, so a trace is no sign of another source.
  const accepted = perSecond((stage) => stage.counts.accepted);
  if (accepted - fromStages > 0.01 * accepted) total.outside += accepted - fromStages;
}

/** The sum of the workers in `state`, or the one whose number is `only`. */
export function measure(state, previous, only) {
  const stages = new Map();
  const totals = { cpu: 0, memory: 0, connections: 0, threads: 0 };
  for (const report of state.workers.filter(({ worker }) => !only || worker === only)) {
    const earlier = previous?.workers.find(({ process }) => process === report.process);
    const before = new Map(earlier?.stages.map((stage) => [stage.name, stage]));
    const seconds = earlier && report.time - earlier.time;
    for (const stage of report.stages) {
      if (!stages.has(stage.name)) stages.set(stage.name, blankStage(stage.name));
      addStage(stages.get(stage.name), stage, before.get(stage.name), seconds);
    }

    const read = (name, from = report) => figure(from.figures, name) ?? 0;
    if (earlier) totals.cpu += (read("process_cpu_seconds_total") - read("process_cpu_seconds_total", earlier)) / seconds;
    totals.memory += read("process_resident_memory_bytes");
    totals.connections += read("sandstorm_connections_open");
    totals.threads += read("process_threads");
  }
  for (const stage of stages.values()) {
    stage.bottleneck = state.bottlenecks.includes(stage.name);
    stage.load = Math.min(1, stage.busy / Math.max(1, stage.concurrency));
    for (const key of ["waiting", "service"]) stage[key] = stage[key].count > 0 ? stage[key].sum / stage[key].count : null;
  }
  return { stages, totals, wanted: figure(state.figures, "sandstorm_workers_wanted") };
}
