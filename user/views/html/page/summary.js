// The sections that are text and tables.

const stateNames = ['running', 'waiting', 'blocked', 'asleep', 'unknown'];

/** @type {Record<string, string>} */
const lossMeanings = {
  ring_full: 'Events were dropped because a buffer was full.',
  missed_switch: 'The kernel made context switches that the recording lacks.',
  probe_skipped: 'The kernel skipped a probe that was already running.',
  no_task_storage: 'There was no memory to follow a thread.',
  truncated: 'The file was cut short.',
  bad_record: 'Records or lines could not be read.',
  rate_limited: 'Records were held back by a rate limit.',
  culprits_full: 'The table of culprits was full.',
  stacks_full: 'The table of stacks was full.',
  failed_walk: 'A stack could not be read.',
};

/**
 * @param {Part[]} parts
 * @param {number} wholeNs
 */
function formatParts(parts, wholeNs) {
  const shown = parts.filter(part => part.ns >= wholeNs / 50);
  return shown.map(part => `${part.name}${part.home} ${formatPercent(part.ns, wholeNs)}`).join(', ');
}

/** @param {HTMLElement[]} sections */
function pageHeader(sections) {
  const facts = [
    report.duration_ns === null ? '' : formatDuration(report.duration_ns),
    countOf(report.event_count, 'event'),
    lanes.length > 0 ? countOf(lanes.length, 'CPU') : '',
    report.host === '(none)' ? '' : report.host,
    report.kernel && `Linux ${report.kernel}`,
    report.started.replace('T', ' ').replace(/\.\d+Z/, ' UTC'),
    report.format,
    Object.keys(report.lost).length > 0 ? 'some events were lost' : '',
  ];
  const links = sections.map(
      ({id, firstChild}) => Object.assign(element('a', '', firstChild?.textContent ?? ''), {href: `#${id}`}));
  return element(
      'header', '', element('h1', '', report.name), element('p', 'muted', facts.filter(Boolean).join(' · ')),
      element('nav', '', ...links));
}

function comparisonSection() {
  if (!report.comparison) return null;
  const {baseline, summary, notes, changes, change_count} = report.comparison;
  /** @type {Record<string, string>} */
  const colors = {worse: 'var(--waiting)', better: 'var(--running)'};
  const rows = changes.map(({verdict, text, why}) => [swatch(colors[verdict] ?? 'var(--rest)', verdict), text, why]);
  return section(
      'comparison', `Compared with ${baseline}`, element('p', '', summary),
      rows.length > 0 ? table([{title: ''}, {title: 'what changed'}, {title: 'why'}], rows, {shown: 8}) : '',
      cutNote(rows.length, change_count, 'first'), ...notes.map(note));
}

/** @param {Record<string, number>} timeNs */
function stateBar(timeNs) {
  const wholeNs = Math.max(stateNames.reduce((sum, state) => sum + timeNs[state], 0), 1);
  const lines =
      stateNames.filter(state => timeNs[state] > 0)
          .map(state => `${state} ${formatDuration(timeNs[state])}, ${formatPercent(timeNs[state], wholeNs)}`);
  return addTooltip(
      bar(stateNames.map(state => ({share: timeNs[state] / wholeNs, color: `var(--${state})`}))),
      () => [`${formatDuration(wholeNs)} of thread time`, ...lines]);
}

function processesSection() {
  if (!report.has_switches || report.processes.length === 0) return null;
  const noun = report.has_pids ? 'process' : 'thread';
  /** @type {Heading[]} */
  const headings = [
    {title: noun},
    {title: 'share of its time', kind: 'wide'},
    ...numberHeadings('ran', 'waited', 'blocked', 'waits', 'longest'),
    {title: 'waited for'},
  ];
  const rows = report.processes.map(({name, home, id, time_ns, count, max_ns, sum_ns, parts}) => {
    const times = [time_ns.running, time_ns.waiting, time_ns.blocked].map(formatDuration);
    const causes = formatParts(parts.slice(0, 2), sum_ns ?? 0);
    return [namedAt(name, id, home), stateBar(time_ns), ...times, formatCount(count), formatDuration(max_ns), causes];
  });
  const legend = stateNames.map(state => swatch(`var(--${state})`, state === 'waiting' ? 'waiting for a CPU' : state));
  return section(
      'processes', `Where each ${noun}’s time went`, element('div', 'legend', ...legend),
      table(headings, rows, {shown: 6}), cutNote(rows.length, report.process_count, 'busiest'));
}

/**
 * @param {string} name
 * @param {string} cgroup
 */
function program(name, cgroup) {
  return named(name, cgroup === '/' ? null : cgroup);
}

function delaysSection() {
  const idleNs = report.idle_beside_waits_ns;
  if (report.delays.length === 0 && !idleNs) return null;
  /** @type {Heading[]} */
  const headings = [
    {title: 'held the CPU'},
    {title: 'while this waited'},
    {title: '', kind: 'wide'},
    ...numberHeadings('for', 'share of its waits'),
  ];
  const rows = report.delays.map(delay => {
    const color = nameColor(delay.culprit);
    return [
      swatch(color, program(delay.culprit, delay.culprit_cgroup)),
      swatch(nameColor(delay.victim), program(delay.victim, delay.victim_cgroup)),
      bar([{share: delay.ns / report.delays[0].ns, color}]),
      formatDuration(delay.ns),
      formatPercent(delay.ns, delay.victim_waited_ns),
    ];
  });
  const idle = `For ${formatDuration(idleNs)}, ${formatPercent(idleNs ?? 0, durationNs)} of the recording, ` +
      'a CPU was idle while a thread waited on another.';
  return section(
      'delays', 'Who delayed whom', rows.length > 0 ? table(headings, rows, {shown: 8}) : '',
      cutNote(rows.length, report.delay_count, 'heaviest'), idleNs ? element('p', '', idle) : '');
}

function lossesSection() {
  const lost =
      Object.entries(report.lost).map(([reason, count]) => [reason, formatCount(count), lossMeanings[reason] ?? '']);
  /** @type {[number, string][]} */
  const leftOut = [
    [plots.calls_left_out, 'call'], [plots.tracepoints_left_out, 'tracepoint event'],
    [plots.values_left_out, 'field value']
  ];
  const limits =
      leftOut.filter(([count]) => count > 0)
          .map(([count, noun]) => `the plots lack ${countOf(count, noun)}: there are more kinds than a page holds`);
  return section(
      'losses', 'Losses and limits',
      lost.length > 0 ? table([{title: 'lost'}, ...numberHeadings('count'), {title: 'meaning'}], lost) :
                        element('p', '', 'No events are known to be lost.'),
      element('ul', '', ...[...report.notes, ...limits].map(sentence => element('li', '', sentence))));
}
