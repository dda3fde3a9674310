// The page's data, as html_report.cpp and plots_json.cpp write it. Times count from the recording's start.

/**
 * @typedef {{name: string, home: string, ns: number}} Part
 * @typedef {{name: string, home?: string, tid: ?number, cpu: ?number, end_ns: number, ns: number, stack?: ?number}}
 * Span
 * @typedef {{brief: string, cut: string, frames: ?string[][]}} Stack a frame is its label and its module
 * @typedef {{text: string, stack: ?number, time_ns?: Record<string, number>}} Waker
 * @typedef {{text: string, stack: ?number, wakers: Waker[]}} Sleep
 * @typedef {Span & {count: number, total_ns: number, sleep: Sleep}} HoldUp
 * @typedef {Span & {parts: Part[]}} WorstWait
 * @typedef {{count: number, sum_ns: ?number, mean_ns: ?number, p99_ns: ?number, max_ns: ?number}} Figures
 * @typedef {Figures & {name: string, home: string, id: ?number, time_ns: Record<string, number>,
 *     parts: Part[]}} Process
 * @typedef {{victim: string, victim_cgroup: string, victim_waited_ns: number, culprit: string,
 *     culprit_cgroup: string, ns: number}} Delay
 * @typedef {{name: string, values: string, at_exit?: boolean, enumerators?: Record<string, string>}} PackedField
 * @typedef {{total: number, times: string, threads: string, fields: PackedField[]}} PackedSeries
 * @typedef {Figures & {name: string, min_ns: ?number, busy_ns: ?number, errors: number, errors_text: string,
 *     octaves: number[][], series: ?PackedSeries}} Call
 * @typedef {Figures & {name: string, min_ns: ?number, never_returned: number, untimed: number, shares: string,
 *     octaves: number[][], series: ?PackedSeries}} FunctionRow
 * @typedef {[label: string, text: string, amount: ?number, atExit: boolean, ofObject: boolean]} Reading
 * @typedef {{function: string, end_ns: number, ns: ?number, fate: string, shares: string,
 *     fields: Reading[]}} FunctionCall
 * @typedef {FunctionCall & {name: string, tid: ?number, pid: ?number, object: string}} SlowCall
 * @typedef {FunctionCall & {number: number, thread: number, strand: string}} ObjectCall
 * @typedef {{address: string, pid: ?number, total: number, slowest_ns: number, may_lack_earlier: boolean,
 *     calls: ObjectCall[]}} ObjectLog
 * @typedef {{names: string[], texts: string[], heat: {column_ns: number, cells: string, bounds_ns: number[]},
 *     total_runs: number, step_ns: number, lanes: {cpu: number, runs: string, steps: string}[], waits: PackedSeries,
 *     tracepoints: {name: string, series: PackedSeries}[], calls_left_out: number, tracepoints_left_out: number,
 *     values_left_out: number}} Plots
 * @typedef {{baseline: string, summary: string, notes: string[], change_count: number,
 *     changes: {verdict: string, text: string, why: string}[]}} Comparison
 * @typedef {{version: string, name: string, format: string, host: string, kernel: string, started: string,
 *     offset_ns: number, duration_ns: ?number, event_count: number, has_switches: boolean, has_pids: boolean,
 *     notes: string[], lost: Record<string, number>, summary: string[], findings: Finding[], process_count: number,
 *     processes: Process[], worst_waits: WorstWait[], delay_count: number, delays: Delay[],
 *     idle_beside_waits_ns: ?number, call_count: number, calls: Call[], stacks: Stack[], hold_up_count: number,
 *     hold_ups: HoldUp[], worst_calls: (Span & {text: string, states: string, sleep: ?Sleep})[],
 *     function_count: number, functions: FunctionRow[], slowest_functions: SlowCall[], objects: ObjectLog[],
 *     has_more_objects: boolean, explanation?: Explanation, comparison?: Comparison, plots: Plots}} Recording
 *
 * A thread is its tid and the place of its name, in one number. A field's `numbers` are NaN where it has text.
 * @typedef {{name: string, texts: string[], numbers: number[], atExit?: boolean, isEnum?: boolean}} Field
 * @typedef {{total: number, times: number[], threads: number[], fields: Field[]}} Series
 * @typedef {{start: number, end: number, thread: number}} Run
 * @typedef {Run & {ns: number}} Wait it starts when it came to its last CPU, and `ns` is its whole length
 * @typedef {{idle: number, busy: number, heaviest: {thread: number, share: number}[]}} Step
 * @typedef {{cpu: number, runs: Run[], steps: Step[], waits: Wait[]}} Lane
 */

/** @type {Recording} */
const report = JSON.parse(document.getElementById('data')?.textContent ?? '');
const plots = report.plots;
const durationNs = Math.max(report.duration_ns ?? 0, 1);

const maxNames = 4096;
const idleThread = 0;
const unknownThread = 1;
const nameNotKept = 2;
const firstOutsideTid = 2 ** 22;

/** @param {number} thread */
function nameOf(thread) {
  return plots.names[thread % maxNames];
}

/** @param {number} thread */
function threadLabel(thread) {
  const tid = Math.floor(thread / maxNames);
  return tid > 0 && tid < firstOutsideTid ? `${nameOf(thread)} ${tid}` : nameOf(thread);
}

/** @param {string} list */
function unpackNumbers(list) {
  return list === '' ? [] : list.split(',').map(digits => parseInt(digits, 36));
}

/**
 * @param {string} list
 * @param {number} size
 */
function unpackTuples(list, size) {
  const numbers = unpackNumbers(list);
  return Array.from({length: numbers.length / size}, (_, place) => numbers.slice(place * size, (place + 1) * size));
}

/**
 * @param {PackedSeries} packed
 * @returns {Series}
 */
function unpackSeries(packed) {
  let time = 0;
  const times = unpackNumbers(packed.times).map(step => time += step);
  const fields = packed.fields.map(({name, values, at_exit, enumerators}) => {
    const items = times.length === 0 ? [] : values.split(',');
    return {
      name,
      texts: items.map(item => item.startsWith('t') ? plots.texts[Number(item.slice(1))] : enumerators?.[item] ?? item),
      numbers: items.map(item => item.startsWith('0x') ? NaN : parseFloat(item)),
      atExit: at_exit,
      isEnum: enumerators !== undefined,
    };
  });
  return {total: packed.total, times, threads: unpackNumbers(packed.threads), fields};
}

/** @returns {Lane[]} */
function unpackLanes() {
  const lanes = plots.lanes.map(lane => {
    let end = 0;
    const runs = unpackTuples(lane.runs, 3).map(([gap, ns, thread]) => {
      const start = end + gap;
      end = start + ns;
      return {start, end, thread};
    });
    const steps = unpackTuples(lane.steps, 8).map(([idle, busy, ...shares]) => {
      const heaviest = [0, 2, 4].map(place => ({thread: shares[place], share: shares[place + 1] / 1000}));
      return {idle: idle / 1000, busy: busy / 1000, heaviest: heaviest.filter(({share}) => share > 0)};
    });
    return {cpu: lane.cpu, runs, steps, waits: /** @type {Wait[]} */ ([])};
  });
  const byCpu = new Map(lanes.map(lane => [lane.cpu, lane]));
  const {times, threads, fields: [lengths, cpus, moves]} = unpackSeries(plots.waits);
  times.forEach((end, point) => {
    const ns = lengths.numbers[point];
    byCpu.get(cpus.numbers[point])
        ?.waits.push({start: end - ns + moves.numbers[point], end, thread: threads[point], ns});
  });
  for (const lane of lanes) lane.waits.sort((a, b) => a.start - b.start);
  return lanes;
}

const lanes = unpackLanes();
