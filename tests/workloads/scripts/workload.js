// Allocates on command and reports Node's own totals. Run with --expose-gc.
'use strict';
const { PerformanceObserver, constants } = require('node:perf_hooks');
const { Worker, isMainThread, parentPort, workerData } = require('node:worker_threads');
const fs = require('node:fs');
const v8 = require('node:v8');

const kept = new Array(200000).fill(null);
const totals = { pauses: 0, pause_ns: 0, minor: 0, major: 0 };
const observer = new PerformanceObserver((list) => list.getEntries().forEach(addPause));
const turn = () => new Promise(setImmediate);

function addPause(entry) {
  // Other kinds are steps of incremental marking and runs of weak callbacks.
  const kind = { [constants.NODE_PERFORMANCE_GC_MINOR]: 'minor',
                 [constants.NODE_PERFORMANCE_GC_MAJOR]: 'major' }[entry.detail.kind];
  if (kind) {
    totals[kind]++;
    totals.pauses++;
    totals.pause_ns += Math.round(entry.duration * 1e6);
  }
}

function allocate(count, keepOneIn) {
  let sum = 0;
  for (let i = 0; i < count; i++) {
    const slot = i % keepOneIn ? 0 : (i / keepOneIn) % kept.length;
    sum += kept[slot] ? kept[slot].index % 7 : 0;
    kept[slot] = { index: i, pair: [i, sum] };
  }
  return sum;
}

// What the heap grew by between the first collection and the last, as V8's statistics have it.
function profile(count) {
  const profiler = new v8.GCProfiler();
  profiler.start();
  gc();
  allocate(count, 10);
  gc();
  const { statistics } = profiler.stop();
  const used = (moment) => moment.heapStatistics.usedHeapSize;
  return {
    tid: Number(fs.readlinkSync('/proc/thread-self').split('/').pop()),
    pauses: statistics.length,
    bytes: statistics.slice(1).reduce(
      (sum, next, i) => sum + used(next.beforeGC) - used(statistics[i].afterGC), 0),
  };
}

const inWorker = (count) => new Promise((resolve) => {
  new Worker(__filename, { workerData: count }).once('message', resolve);
});

const commands = {
  async totals() {
    observer.observe({ entryTypes: ['gc'] });
    await turn();
    await turn();
    observer.takeRecords().forEach(addPause);
    return totals;
  },
  run: (count) => [allocate(count, 10), gc()][0],
  profile,
  workers: (count) => Promise.all([inWorker(count), inWorker(2 * count)]),
  time(count) {
    const start = performance.now();
    allocate(count, 1000);
    return (performance.now() - start) / 1000;
  },
  exit: process.exit,
};

async function main() {
  console.log('ready');
  for await (const line of require('node:readline').createInterface({ input: process.stdin })) {
    const [command, count] = line.split(' ');
    console.log(JSON.stringify(await commands[command](Number(count))));
  }
}

if (isMainThread) {
  main();
} else {
  parentPort.postMessage(profile(workerData));
}
