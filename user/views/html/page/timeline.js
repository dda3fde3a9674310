// The CPU timeline, and the list of worst waits that steers it.

const lanesPerPage = 32;

/**
 * When a wait came to the CPU on which it ended.
 * @param {Span} span
 */
function lastLegStart({cpu, end_ns, ns}) {
  const waits = lanes.find(lane => lane.cpu === cpu)?.waits ?? [];
  return waits.find(wait => wait.end === end_ns && wait.ns === ns)?.start ?? end_ns - ns;
}

class Timeline {
  constructor() {
    const roomy = lanes.length <= 8;
    this.runHeight = roomy ? 28 : 12;
    this.waitRows = roomy ? 3 : 1;
    this.laneHeight = this.runHeight + this.waitRows * waitRowHeight + (roomy ? 6 : 1);
    this.captionHeight = 18;
    /** @type {?{span: Span, caption: string}} */
    this.marked = null;
    const pages = Array.from({length: Math.ceil(lanes.length / lanesPerPage)}, (_, page) => this.lanesOf(page));
    this.page =
        chooser(pages.map(page => `CPUs ${page[0].cpu} to ${page[page.length - 1].cpu}`), () => this.plot.redraw());
    this.page.hidden = pages.length < 2;
    this.plot =
        new TimePlot('What ran on each CPU', this.captionHeight + this.lanesOf(0).length * this.laneHeight, this);
  }

  /** @param {number} page */
  lanesOf(page = this.page.selectedIndex) {
    return lanes.slice(page * lanesPerPage, (page + 1) * lanesPerPage);
  }

  /** @param {number} place */
  topOf(place) {
    return this.plot.top + this.captionHeight + place * this.laneHeight;
  }

  /** @returns {Tick[]} */
  ticks() {
    return this.lanesOf().map((lane, place) => ({y: this.topOf(place) + this.runHeight / 2, label: `CPU ${lane.cpu}`}));
  }

  /** @param {CanvasRenderingContext2D} pen */
  draw(pen) {
    const {plot} = this;
    this.lanesOf().forEach((lane, place) => {
      const strip = {pen, plot, top: this.topOf(place), height: this.runHeight};
      if (lane.steps.length > 0) drawSteps(strip, lane.steps);
      drawRuns(strip, lane.runs);
      drawWaits({pen, plot, top: strip.top + strip.height, height: this.waitRows * waitRowHeight}, lane.waits);
    });
    if (this.marked) this.drawMark(pen, this.marked.span, this.marked.caption);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Span} span
   * @param {string} caption
   */
  drawMark(pen, span, caption) {
    const {plot} = this;
    if (span.end_ns < plot.from || span.end_ns - span.ns > plot.to) return;
    const {x, width} = plot.extent(span.end_ns - span.ns, span.end_ns);
    const place = this.lanesOf().findIndex(lane => lane.cpu === span.cpu);
    pen.fillStyle = pen.strokeStyle = themeColor('text');
    for (const edge of [x, x + width]) pen.fillRect(edge - 0.5, this.topOf(0) - 4, 1, plot.bottom);
    pen.lineWidth = 2;
    const leg = plot.extent(lastLegStart(span), span.end_ns);
    if (place >= 0) pen.strokeRect(leg.x, this.topOf(place) - 1, leg.width, this.runHeight + 2);
    pen.font = `600 ${plotFont}`;
    const captionWidth = pen.measureText(caption).width;
    const captionX = clamp(x + (width - captionWidth) / 2, plot.left, plot.right - captionWidth);
    pen.clearRect(captionX - 4, 0, captionWidth + 8, this.topOf(0) - 4);
    pen.fillText(caption, captionX, plot.top + 5);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {string[]}
   */
  describe(x, y) {
    const place = Math.floor((y - this.topOf(0)) / this.laneHeight);
    const lane = this.lanesOf()[place];
    if (!lane) return [];
    const ns = this.plot.timeAt(x);
    const holds = (/** @type {Run} */ run) => run.start <= ns && ns < run.end;
    if (y >= this.topOf(place) + this.runHeight) {
      const lines = lane.waits.filter(holds).map(wait => `${threadLabel(wait.thread)} for ${formatDuration(wait.ns)}`);
      return lines.length > 0 ? [`Waiting for CPU ${lane.cpu}`, ...lines.slice(0, 12)] : [];
    }
    const run = lane.runs[firstEndingAfter(lane.runs, ns)];
    if (run && holds(run)) {
      return [
        threadLabel(run.thread),
        `${formatDuration(run.end - run.start)} on CPU ${lane.cpu} from ${formatMoment(run.start)}`
      ];
    }
    const step = lane.steps[Math.floor(ns / plots.step_ns)];
    if (!step) return [];
    return [
      `CPU ${lane.cpu} was ${formatPercent(step.busy)} busy in this step of ${formatDuration(plots.step_ns)}`,
      ...step.heaviest.map(({thread, share}) => `${threadLabel(thread)}: at least ${formatPercent(share)}`),
    ];
  }

  /**
   * Zooms to a window of time, with a margin, and scrolls to the plot.
   * @param {number} start
   * @param {number} end
   */
  reveal(start, end) {
    const margin = (end - start) / 2;
    this.plot.show(start - margin, end + margin);
    this.plot.canvas.scrollIntoView({block: 'nearest'});
  }

  /**
   * @param {Span} span
   * @param {string} caption
   */
  mark(span, caption) {
    this.marked = {span, caption};
    const place = lanes.findIndex(lane => lane.cpu === span.cpu);
    if (place >= 0) this.page.selectedIndex = Math.floor(place / lanesPerPage);
    this.reveal(span.end_ns - span.ns, span.end_ns);
  }
}

/** @param {Timeline} timeline */
function worstWaitsTable(timeline) {
  const headings = [{title: 'thread'}, ...numberHeadings('waited', 'from', 'ended on CPU'), {title: 'for'}];
  if (report.stacks.length > 0) headings.push({title: 'in'});
  const detail = spanDetail(report.worst_waits);
  const rows = report.worst_waits.map(({name, home, tid, ns, end_ns, cpu, parts, stack}) => {
    const thread = swatch(nameColor(name), namedAt(name, tid, home));
    const cells = [thread, formatDuration(ns), formatMoment(end_ns - ns), String(cpu ?? '–'), formatParts(parts, ns)];
    return [...cells, briefStack(stack)].slice(0, headings.length);
  });
  const onPick = (/** @type {number} */ place) => {
    const wait = report.worst_waits[place];
    detail.show(place);
    const legNs = wait.end_ns - lastLegStart(wait);
    const move = legNs < wait.ns ? `, and was moved to CPU ${wait.cpu} for the last ${formatDuration(legNs)}` : '';
    timeline.mark(wait, `${wait.name} waited ${formatDuration(wait.ns)}${move}`);
  };
  const title = element('h3', '', named('Worst waits', '(click one to zoom to it)'));
  return Object.assign(
      element('div', '', title, table(headings, rows, {shown: 5, onPick}), detail.root), {id: 'worst-waits'});
}

function timelineThinning() {
  const keptRuns = lanes.reduce((sum, lane) => sum + lane.runs.length, 0);
  const keptWaits = lanes.reduce((sum, lane) => sum + lane.waits.length, 0);
  const runs = `Thinned: ${formatCount(keptRuns)} of ${countOf(plots.total_runs, 'run')} are exact, those around the ` +
      `worst waits. The pale parts show shares of each ${formatDuration(plots.step_ns)}.`;
  const waits =
      `Thinned: ${formatCount(keptWaits)} of ${countOf(plots.waits.total, 'wait')} have a line, the longest ` +
      'and an even sample. The heat map counts them all.';
  return [keptRuns < plots.total_runs ? note(runs) : '', keptWaits < plots.waits.total ? note(waits) : ''];
}

/** @param {Timeline} timeline */
function timelineSection(timeline) {
  const legend = [
    ...coloredNames.map(name => swatch(nameColor(name), name)),
    swatch('var(--rest)', 'others'),
    swatch('var(--idle)', 'idle'),
    swatch('var(--unknown)', 'unknown'),
  ];
  const help = element(
      'span', 'muted', 'Blocks run, lines under them wait. Drag to pan; double-click, pinch or Ctrl+scroll to zoom.');
  return section(
      'timeline', 'CPU timeline', timeline.plot.controls(timeline.page, help), timeline.plot.canvas,
      element('div', 'legend', ...legend), ...timelineThinning(),
      report.worst_waits.length > 0 ? worstWaitsTable(timeline) : '');
}
