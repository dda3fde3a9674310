// Stacks, and the chains of threads that woke each other.

/**
 * One line, which opens to every frame.
 * @param {?number} [place]
 */
function stackView(place = null) {
  if (place === null) return '';
  const {brief, cut, frames} = report.stacks[place];
  const lines = (frames ?? []).map(([label, module]) => element('li', '', named(label, module))).reverse();
  return element(
      'details', 'stack', element('summary', '', brief), element('ol', '', ...lines),
      frames ? '' : note('The page has no room for this stack. The report in JSON has it whole.'),
      cut ? note(cut) : '');
}

/**
 * @param {Sleep} sleep
 * @param {Content[]} afterTitle
 */
function chainView(sleep, ...afterTitle) {
  const links = sleep.wakers.map(({text, stack, time_ns}) => {
    const line = element('div', 'link', element('p', '', text), time_ns ? stateBar(time_ns) : '');
    return element('li', '', line, stackView(stack));
  });
  return element(
      'div', 'chain', element('p', '', element('strong', '', sleep.text), ...afterTitle), stackView(sleep.stack),
      element('ul', '', ...links));
}

/**
 * Shows more about the row that was last picked in a table, and at first about the top one.
 * @param {(Span & {sleep?: ?Sleep})[]} spans
 */
function spanDetail(spans) {
  const root = element('div', 'span-detail');
  const show = (/** @type {number} */ place) => {
    if (report.stacks.length === 0) return;
    const {name, home, tid, stack, sleep} = spans[place];
    if (sleep) return root.replaceChildren(chainView(sleep));
    root.replaceChildren(
        element('p', '', namedAt(name, tid, home), stack === null ? ' has no stack here.' : ' left its CPU in'),
        stackView(stack));
  };
  show(0);
  return {root, show};
}

/** @param {?number} [place] */
function briefStack(place = null) {
  const text = place === null ? '' : report.stacks[place].brief;
  return Object.assign(element('span', 'frames', text), {title: text});
}

/** @param {?Timeline} timeline */
function holdUpsSection(timeline) {
  const shown = 3;
  if (report.hold_ups.length === 0) return null;
  const chains = report.hold_ups.map((holdUp, place) => {
    const {sleep, count, total_ns, end_ns, ns} = holdUp;
    const others = count > 1 ? `, the longest of ${formatCount(count)} there (${formatDuration(total_ns)} in all)` : '';
    const mark = timeline ? button('Show on the timeline', () => timeline.mark(holdUp, sleep.text)) : '';
    const chain = chainView(sleep, ` at ${formatMoment(end_ns - ns)}${others}. `, mark);
    return Object.assign(chain, {hidden: place >= shown});
  });
  const more = button(`Show ${chains.length - shown} more`, () => {
    for (const chain of chains) chain.hidden = false;
    more.remove();
  });
  more.className = 'more';
  return section(
      'hold-ups', 'Held up by another thread',
      note('The longest sleeps that were not just waits for work. Click a stack for all its frames, innermost first.'),
      ...chains, chains.length > shown ? more : '', cutNote(chains.length, report.hold_up_count, 'longest'));
}
