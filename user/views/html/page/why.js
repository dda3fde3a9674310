// The sections that the pages of `why` and `report` share.

/**
 * @typedef {{text: string, steps: string[], limit: string, remedy: string, ruled_out: string}} Finding
 * @typedef {{name: string, id?: ?number, reason: string, on: string, ns: number, frames: string[]}} ReasonLink
 * @typedef {ReasonLink & {behind: string, chain: ReasonLink[]}} Traced
 * @typedef {object} Explanation
 * @property {string} path_heading
 * @property {number} path_ns
 * @property {number} path_count
 * @property {Traced[]} path
 * @property {number} stalls_count
 * @property {(Traced & {count: number, max_ns: number, under_way: number})[]} stalls
 * @property {string} other_time
 * @property {number} rows_count
 * @property {{name: string, stalled_ns: number, reasons_ns: Record<string, ?number>}[]} rows
 */

/** @type {Record<string, string>} */
const reasonColors = {
  running: 'var(--running)',
  no_work: 'var(--asleep)',
  timer: 'var(--rest)',
  child: '#7fb7c4',
  unexplained: 'var(--unknown)',
  lock: '#a455d6',
  disk: 'var(--blocked)',
  memory: '#d6559b',
  peer: 'var(--accent)',
  backpressure: '#17a2b8',
  stopped: '#8a6240',
};

/**
 * The others are all a lack of CPU.
 * @param {string} reason
 */
function reasonColor(reason) {
  return reasonColors[reason] ?? 'var(--waiting)';
}

/**
 * Heaviest first, without those that are zero or not known.
 * @param {Record<string, ?number>} reasons_ns
 */
function reasonParts(reasons_ns) {
  const parts = Object.entries(reasons_ns).flatMap(([reason, ns]) => ns ? [{reason, ns}] : []);
  return parts.sort((a, b) => b.ns - a.ns);
}

/** @param {Finding} finding */
function findingCard({text, steps, limit, remedy, ruled_out}) {
  const details = [['Limit', limit], ['Try', remedy], ['Ruled out', ruled_out]].filter(([, detail]) => detail);
  return element(
      'div', 'finding', element('p', 'verdict', text), ...steps.map(step => element('p', '', step)),
      ...details.map(([label, detail]) => element('p', '', element('span', 'muted', `${label}: `), detail)));
}

/**
 * Beside an explanation the summary is about the rest of the time, and so comes last.
 * @param {{summary: string[], findings: Finding[], explanation?: Explanation}} verdict
 */
function findingsSection({summary, findings, explanation}) {
  if (summary.length + findings.length === 0) return null;
  const parts = [summary.map(sentence => element('p', '', sentence)), findings.map(findingCard)];
  return section('findings', 'Findings', ...(explanation ? parts.reverse() : parts).flat());
}

/** @param {ReasonLink} link */
function reasonLink({name, id, reason, on, ns, frames}) {
  const stack = element(
      'details', 'stack', element('summary', '', countOf(frames.length, 'frame')),
      element('ol', '', ...frames.map(frame => element('li', '', frame))));
  return element(
      'li', '', named(name, id ?? null), ' ', swatch(reasonColor(reason), `${reason} ${on}`.trim()),
      `, ${formatDuration(ns)}`, frames.length > 0 ? stack : '');
}

/**
 * A table, and below it the chain of the line that is picked.
 * @param {Heading[]} headings the columns before those that name a chain
 * @param {Traced[]} items
 * @param {Content[][]} cells
 */
function chainTable(headings, items, cells) {
  const chain = element('ol');
  /** @param {number} place */
  const onPick = place => chain.replaceChildren(...[items[place], ...items[place].chain].map(reasonLink));
  onPick(0);
  const rows = items.map(
      ({name, reason, on, behind}, place) => [...cells[place], name, swatch(reasonColor(reason), reason), on, behind]);
  const all = [...headings, ...['who', 'reason', 'on', 'behind it'].map(title => ({title}))];
  return element('div', '', table(all, rows, {shown: 10, onPick, picked: 0}), element('div', 'chain', chain));
}

/** @param {Explanation} explanation */
function pathSection({path, path_count, path_heading, path_ns}) {
  if (path.length === 0) return null;
  const cells = path.map(({ns}) => [formatDuration(ns), formatPercent(ns, path_ns)]);
  return section(
      'path', 'Critical path', element('p', '', path_heading),
      bar(path.map(({ns, reason}) => ({share: ns / path_ns, color: reasonColor(reason)}))),
      chainTable(numberHeadings('time', 'share'), path, cells), cutNote(path.length, path_count, 'heaviest'));
}

/** @param {Explanation} explanation */
function stallsSection({stalls, stalls_count, other_time}) {
  if (stalls.length === 0) return null;
  const cells = stalls.map(({ns, count, under_way, max_ns}) => {
    const open = under_way > 0 ? `(${formatCount(under_way)} under way)` : null;
    return [formatDuration(ns), named(formatCount(count), open), formatDuration(max_ns)];
  });
  return section(
      'stalls', 'Stalls', chainTable(numberHeadings('lost', 'stalls', 'longest'), stalls, cells),
      cutNote(stalls.length, stalls_count, 'heaviest'), element('p', '', other_time));
}

/** @param {Explanation} explanation */
function reasonsSection({rows, rows_count}) {
  if (rows.length === 0) return null;
  const lines = rows.map(({name, stalled_ns, reasons_ns}) => {
    const parts = reasonParts(reasons_ns);
    const wholeNs = parts.reduce((sum, {ns}) => sum + ns, 0);
    const texts = parts.map(({reason, ns}) => `${reason} ${formatDuration(ns)}`);
    const shares = bar(parts.map(({reason, ns}) => ({share: ns / wholeNs, color: reasonColor(reason)})));
    return [
      name, addTooltip(shares, () => [`${formatDuration(wholeNs)} of thread time`, ...texts]),
      formatDuration(stalled_ns), texts.slice(0, 3).join(', ')
    ];
  });
  /** @type {Heading[]} */
  const headings = [
    {title: 'who'}, {title: 'share of its threads’ time', kind: 'wide'}, ...numberHeadings('stalled'), {title: 'mostly'}
  ];
  return section(
      'reasons', 'Time by reason', table(headings, lines, {shown: 8}),
      cutNote(rows.length, rows_count, 'most stalled'));
}
