// The table of syscalls, the histogram and durations of the one that is picked, and the worst calls.

const lastOctave = 35;

/** @param {number} octave */
function octaveBoundNs(octave) {
  return 1e9 * 2 ** (octave - 24);
}

/**
 * The counts of a call's octaves, with those that are empty.
 * @param {{octaves: number[][]}} call
 * @param {number[]} range the first octave and the last
 */
function octaveCounts(call, [first, last]) {
  const counts = new Array(last - first + 1).fill(0);
  for (const [octave, count] of call.octaves) counts[octave - first] = count;
  return counts;
}

/**
 * @param {{octaves: number[][]}} call
 * @param {number[]} range
 */
function sparkline(call, range) {
  const counts = octaveCounts(call, range);
  return element('div', 'spark', ...counts.map(count => {
    const column = element('span');
    column.style.height = count === 0 ? '0' : `max(2px, ${100 * count / Math.max(...counts)}%)`;
    return column;
  }));
}

/**
 * @param {{octaves: number[][]}[]} calls
 * @returns {{range: number[], heading: Heading}}
 */
function sparklineColumn(calls) {
  const range = rangeOf(calls.flatMap(call => call.octaves.map(([octave]) => octave)));
  const bounds = [range[0] === 0 ? 0 : octaveBoundNs(range[0] - 1), octaveBoundNs(range[1])].map(formatDuration);
  return {range, heading: {title: `histogram, ${bounds.join(' to ')}`, kind: 'wide'}};
}

/** @param {{octaves: number[][]}} call */
function histogramTable(call) {
  const range = rangeOf(call.octaves.map(([octave]) => octave));
  const counts = octaveCounts(call, range);
  const rows = counts.map((count, place) => {
    const octave = range[0] + place;
    const bound = octave < lastOctave ? `≤ ${formatDuration(octaveBoundNs(octave))}` : 'longer';
    return [bound, formatCount(count), bar([{share: count / Math.max(...counts), color: 'var(--accent)'}])];
  });
  return table([...numberHeadings('duration', 'calls'), {title: '', kind: 'wide'}], rows.reverse());
}

/** @param {?Timeline} timeline */
function callDetail(timeline) {
  const title = element('h3');
  const histogram = element('div');
  let name = '';
  const scatter = new Scatter(
      'Duration of each call', lengthAxis,
      ({fields: [lengths, results]},
       point) => [`${name} took ${formatDuration(lengths.numbers[point])}`, `result: ${results.texts[point]}`],
      ({times, threads, fields: [lengths]}, point) => {
        const span =
            {name: nameOf(threads[point]), tid: null, cpu: null, end_ns: times[point], ns: lengths.numbers[point]};
        timeline?.mark(span, `${span.name} was in ${name} for ${formatDuration(span.ns)}`);
      });
  const durations = element(
      'div', '', scatter.plot.controls(scatter.threadControl()), scatter.plot.canvas, scatter.legend, scatter.status);
  const show = (/** @type {Call} */ call) => {
    name = call.name;
    title.replaceChildren(
        named(`${name}: each call’s duration, by when it returned`, call.errors_text && `(${call.errors_text})`));
    histogram.replaceChildren(histogramTable(call));
    durations.hidden = call.series === null;
    if (call.series) scatter.setSeries(unpackSeries(call.series), 0);
  };
  return {show, root: element('div', '', title, element('div', 'pair', histogram, durations))};
}

/** @param {?Timeline} timeline */
function worstCallsTable(timeline) {
  const headings =
      [{title: 'thread'}, ...numberHeadings('took', 'from'), {title: 'call'}, {title: timeline ? 'spent' : ''}];
  if (report.stacks.length > 0) headings.push({title: 'in'});
  const detail = spanDetail(report.worst_calls);
  const rows = report.worst_calls.map(({name, home, tid, ns, end_ns, text, states, stack}) => {
    const call = Object.assign(element('span', '', text), {title: text});
    const cells = [namedAt(name, tid, home), formatDuration(ns), formatMoment(end_ns - ns), call, states];
    return [...cells, briefStack(stack)].slice(0, headings.length);
  });
  const onPick = (/** @type {number} */ place) => {
    const call = report.worst_calls[place];
    detail.show(place);
    timeline?.mark(
        {...call, cpu: null}, `${call.name} was in ${call.text.split('(')[0]} for ${formatDuration(call.ns)}`);
  };
  const list = table(headings, rows, {shown: 5, onPick: timeline ? onPick : undefined});
  return element('div', '', element('h3', '', 'Worst calls'), list, detail.root);
}

/** @param {?Timeline} timeline */
function callsSection(timeline) {
  const {calls} = report;
  if (calls.length === 0) return null;
  const cut = cutNote(calls.length, report.call_count, 'busiest');
  const counted = [{title: 'syscall'}, ...numberHeadings('calls', 'errors')];
  const counts = (/** @type {Call} */ call) => [call.name, formatCount(call.count), formatCount(call.errors)];
  if (report.duration_ns === null) {
    const rows = calls.map(call => [...counts(call), call.errors_text]);
    return section('calls', 'Syscalls', table([...counted, {title: 'which', kind: 'wide'}], rows, {shown: 20}), cut);
  }

  const {range, heading} = sparklineColumn(calls);
  const busy = report.has_switches ? ['not asleep'] : [];
  /** @type {Heading[]} */
  const headings = [
    ...counted,
    ...numberHeadings(...busy, 'total', 'min', 'mean', 'p99', 'max'),
    heading,
  ];
  const rows = calls.map(call => {
    const times = [...busy.map(() => call.busy_ns), call.sum_ns, call.min_ns, call.mean_ns, call.p99_ns, call.max_ns];
    return [...counts(call), ...times.map(formatDuration), sparkline(call, range)];
  });
  const detail = callDetail(timeline);
  detail.show(calls[0]);
  return section(
      'calls', 'Syscalls', note('Click a syscall to see its calls.'),
      table(headings, rows, {shown: 8, picked: 0, onPick: place => detail.show(calls[place])}), cut, detail.root,
      report.worst_calls.length > 0 ? worstCallsTable(timeline) : '');
}
