// Lays the page out.

/**
 * @typedef {object} JudgedCalls
 * @property {string} name
 * @property {string} count
 * @property {?number} max_ns
 * @property {number} judged_ns
 * @property {string} spent_on
 * @property {string[]} sentences
 * @property {{name: string, ns: number, reasons_ns: Record<string, ?number>}[]} groups
 * @property {(Traced & {start_ns: number, call_ns: number, fields: string})[]} longest
 */

/**
 * @type {{version: string, ended: string, duration_ns: number, notes: string[], summary: string[],
 *         findings: Finding[], explanation: Explanation, functions: JudgedCalls[], functions_count: number}}
 */
const run = JSON.parse(document.getElementById('data')?.textContent ?? '');

/**
 * The typical and the slowest calls on one scale, and the longest one by one.
 * @param {JudgedCalls} calls
 */
function comparedCalls({name, sentences, groups, longest}) {
  if (groups.length === 0) return element('p', 'muted', `No call of ${name} was seen from its entry to its return.`);
  const scaleNs = Math.max(...groups.map(({ns}) => ns), 1);
  const lines = groups.map(group => {
    const parts = reasonParts(group.reasons_ns);
    const texts = parts.map(({reason, ns}) => `${reason} ${formatDuration(ns)}`);
    const shares = bar(parts.map(({reason, ns}) => ({share: ns / scaleNs, color: reasonColor(reason)})));
    return [group.name, formatDuration(group.ns), addTooltip(shares, () => texts), texts.slice(0, 3).join(', ')];
  });
  /** @type {Heading[]} */
  const headings = [{title: 'calls'}, ...numberHeadings('each'), {title: 'by reason', kind: 'wide'}, {title: 'mostly'}];
  const fieldHeadings = longest.some(({fields}) => fields) ? [{title: 'fields'}] : [];
  const cells = longest.map(
      ({call_ns,
        start_ns,
        fields}) => [formatDuration(call_ns), formatDuration(start_ns), ...fieldHeadings.map(() => fields)]);
  return element(
      'div', '', element('h3', '', name), ...sentences.map(sentence => element('p', '', sentence)),
      table(headings, lines), element('h3', '', 'Its longest calls'),
      chainTable([...numberHeadings('took', 'began at'), ...fieldHeadings], longest, cells));
}

function judgedCallsSection() {
  const {functions, functions_count} = run;
  if (functions.length === 0) return null;
  const details = element('div');
  /** @param {number} place */
  const onPick = place => details.replaceChildren(comparedCalls(functions[place]));
  onPick(0);
  const lines = functions.map(({name, count, groups, max_ns, judged_ns, spent_on}) => {
    const lengths = max_ns === null ? ['', ''] : [formatDuration(groups[0].ns), formatDuration(max_ns)];
    return [name, count, ...lengths, formatDuration(judged_ns), spent_on];
  });
  const headings = [{title: 'in'}, ...numberHeadings('calls', 'typical', 'longest', 'judged'), {title: 'spent on'}];
  return section(
      'calls', 'Calls', table(headings, lines, {shown: 10, onPick, picked: 0}),
      cutNote(functions.length, functions_count, 'heaviest'), details);
}

function buildWhyPage() {
  const {explanation} = run;
  const ended = run.ended && `ended ${run.ended.replace('T', ' ').replace(/\.\d+Z/, ' UTC')}`;
  const sections = [
    pathSection(explanation), findingsSection(run), judgedCallsSection(), stallsSection(explanation),
    reasonsSection(explanation)
  ];
  document.body.append(
      element(
          'header', '', element('h1', '', 'What held it up'),
          element('p', 'muted', [formatDuration(run.duration_ns), ended].filter(Boolean).join(' · '))),
      ...sections.flatMap(made => made ?? []), ...run.notes.map(note), note(`Made by waitscope ${run.version}.`),
      tooltip);
}

buildWhyPage();
