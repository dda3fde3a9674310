// The calls on one object as a tree, and the values of fields over time, object by object.

/**
 * One reading of a field.
 * @typedef {{time: number, thread: number, object: string, text: string, amount: number, isEnum?: boolean,
 *     describe: () => string[]}} Sample
 */

/** @param {string} label */
function withoutMoment(label) {
  return label.split('@')[0].trim();
}

/** @param {FunctionCall} call */
function startOf(call) {
  return call.end_ns - (call.ns ?? 0);
}

/** @param {{ns: ?number, fate: string}} call */
function lengthText({ns, fate}) {
  if (ns === null) return fate || '–';
  return fate ? `${formatDuration(ns)}, ${fate}` : formatDuration(ns);
}

/**
 * @param {Reading[]} readings
 * @param {Set<Reading>} [stressed]
 */
function readingsView(readings, stressed) {
  /** @type {Map<string, Content[]>} */
  const values = new Map();
  for (const reading of readings) {
    const [label, text] = reading;
    const value = stressed?.has(reading) ? element('strong', '', text) : text;
    // What was read at both moments is shown as a change.
    const entry = values.get(withoutMoment(label));
    if (!entry) values.set(label, [value]);
    const isSame = readings.some(other => other[0] === withoutMoment(label) && other[1] === text);
    if (entry && !isSame) entry.push(' → ', value);
  }
  const views =
      [...values].map(([label, parts]) => element('span', 'reading', element('span', 'muted', `${label}=`), ...parts));
  return element('span', '', ...views);
}

/** A field's values. The objects with the most of them have a color each, and a line from value to value. */
class SamplePlot extends Scatter {
  /** @param {string} label */
  constructor(label) {
    super(label, fieldAxis, (_, point) => this.samples[point].describe());
    /** @type {Sample[]} */
    this.samples = [];
    /** @type {string[]} */
    this.objects = [];
    /** @type {string[]} */
    this.colored = [];
    this.objectFilter = chooser([], () => this.filter());
    this.objectControl = element('label', '', 'Object ', this.objectFilter);
  }

  /**
   * @param {Sample[]} samples
   * @param {number} total before thinning
   */
  setSamples(samples, total = samples.length) {
    this.samples = samples.sort((a, b) => a.time - b.time);
    this.objects = byFrequency(samples.map(({object}) => object).filter(Boolean)).slice(0, maxChoices);
    // Where no object comes twice, their colors would tell nothing.
    if (samples.filter(({object}) => object === this.objects[0]).length < 2) this.objects = [];
    setOptions(this.objectFilter, ['all', ...this.objects]);
    this.objectControl.hidden = this.objects.length === 0;
    const field = {
      name: '',
      texts: samples.map(({text}) => text),
      numbers: samples.map(({amount}) => amount),
      isEnum: samples.some(({isEnum}) => isEnum),
    };
    const [times, threads] = [samples.map(({time}) => time), samples.map(({thread}) => thread)];
    this.setSeries({total, times, threads, fields: [field]}, 0);
  }

  filter() {
    const picked = this.objects[this.objectFilter.selectedIndex - 1];
    this.colored = picked ? [picked] : this.objects.slice(0, 6);
    super.filter();
    if (this.objects.length === 0) return;
    const rest = picked || this.objects.length <= this.colored.length ? [] : [swatch('var(--rest)', 'other objects')];
    this.legend.replaceChildren(...this.colored.map((object, slot) => swatch(palette[slot], object)), ...rest);
  }

  /** @param {number} point */
  admits(point) {
    return this.objectFilter.selectedIndex <= 0 || this.samples[point].object === this.colored[0];
  }

  /** @param {number} point */
  pointColor(point) {
    if (this.objects.length === 0) return super.pointColor(point);
    return palette[this.colored.indexOf(this.samples[point].object)] ?? themeColor('rest');
  }

  /** @param {CanvasRenderingContext2D} pen */
  draw(pen) {
    const {plot, axis, samples} = this;
    // Between thinned points a line would claim that nothing changed.
    const joined = samples.length < this.series.total ? [] : this.colored;
    pen.globalAlpha = 0.45;
    joined.forEach((object, slot) => {
      const points = this.points.filter(point => samples[point].object === object && isFinite(axis.yOf(point)));
      pen.strokeStyle = palette[slot];
      pen.beginPath();
      points.forEach((point, place) => {
        const {x} = plot.extent(samples[point].time, samples[point].time);
        if (place > 0) pen.lineTo(x, axis.yOf(points[place - 1]));
        pen.lineTo(x, axis.yOf(point));
      });
      pen.stroke();
    });
    super.draw(pen);
  }
}

/**
 * Each call, in the order of a tree. One is inside another if the same thread or goroutine made it meanwhile.
 * @param {ObjectCall[]} calls
 */
function callTree(calls) {
  /** @typedef {{call: ObjectCall, inner: Branch[]}} Branch */
  /** @type {Branch[]} */
  const roots = [];
  /** @type {Map<string | number, Branch[]>} */
  const open = new Map();
  const sorted = [...calls].sort((a, b) => startOf(a) - startOf(b) || b.end_ns - a.end_ns || b.number - a.number);
  for (const call of sorted) {
    const key = call.strand || Math.floor(call.thread / maxNames);
    const outer =
        (open.get(key) ?? []).filter(each => each.call.end_ns >= call.end_ns && each.call.end_ns > startOf(call));
    const branch = {call, inner: []};
    (outer.at(-1)?.inner ?? roots).push(branch);
    open.set(key, [...outer, branch]);
  }
  /** @type {(branches: Branch[], depth: number) => {call: ObjectCall, depth: number, size: number}[]} */
  const flatten = (branches, depth) => branches.flatMap(({call, inner}) => {
    const below = flatten(inner, depth + 1);
    return [{call, depth, size: below.length}, ...below];
  });
  return flatten(roots, 0);
}

/**
 * The readings of the object's own fields, in the order in which they were taken.
 * @param {ObjectLog} log
 */
function ownReadings({calls}) {
  const all = calls.flatMap(
      call => call.fields.filter(reading => reading[4] && !reading[1].startsWith('null'))
                  .map(reading => ({call, reading, time: reading[3] ? call.end_ns : startOf(call)})));
  return all.sort((a, b) => a.time - b.time);
}

/** @param {ObjectLog} log */
function treeTable(log) {
  /** @type {Set<Reading>} */
  const changed = new Set();
  /** @type {Map<string, string>} */
  const last = new Map();
  for (const {reading} of ownReadings(log)) {
    const name = withoutMoment(reading[0]);
    if ((last.get(name) ?? reading[1]) !== reading[1]) changed.add(reading);
    last.set(name, reading[1]);
  }

  const tree = callTree(log.calls);
  const folded = tree.map(() => false);
  const fold = (/** @type {number} */ place) => {
    folded[place] = !folded[place];
    toggles[place].textContent = folded[place] ? '▸' : '▾';
    let hiddenUntil = -1;
    view.querySelectorAll('tbody tr').forEach((line, at) => {
      line.toggleAttribute('hidden', at <= hiddenUntil);
      if (folded[at]) hiddenUntil = Math.max(hiddenUntil, at + tree[at].size);
    });
  };
  const toggles = tree.map(({size}, place) => Object.assign(button('▾', () => fold(place)), {disabled: size === 0}));
  const numbers = new Set(log.calls.map(({number}) => number));
  const whoMade = (/** @type {ObjectCall} */ call) =>
      call.strand ? `goroutine ${call.strand}` : threadLabel(call.thread);
  const columns = new Set(log.calls.map(whoMade)).size > 1 ? 5 : 4;
  const rows = tree.map(({call, depth}, place) => {
    const from = `${call.number === 0 || numbers.has(call.number - 1) ? '' : '… '}${formatMoment(startOf(call))}`;
    const name = Object.assign(element('span', '', toggles[place], call.function), {title: call.function});
    name.style.marginLeft = `${Math.min(depth, 12) * 18}px`;
    const cells = [from, name, lengthText(call), call.shares === 'running 100%' ? '' : call.shares, whoMade(call)];
    return [...cells.slice(0, columns), readingsView(call.fields, changed)];
  });
  const headings =
      [...numberHeadings('from'), {title: 'call'}, ...numberHeadings('took'), {title: 'spent'}, {title: 'thread'}];
  const view = table([...headings.slice(0, columns), {title: 'fields; changes are in bold'}], rows);
  view.className = 'tree';
  const slowest = /** @type {HTMLElement | undefined} */ (
      view.querySelectorAll('tbody tr')[tree.findIndex(({call}) => call.ns === log.slowest_ns)]);
  slowest?.setAttribute('aria-selected', 'true');
  requestAnimationFrame(() => view.scrollTop = (slowest?.offsetTop ?? 0) - view.clientHeight / 2);
  return view;
}

class ObjectsView {
  constructor() {
    const {objects} = report;
    this.log = objects[0];
    this.title = element('h3');
    this.tree = element('div');
    this.values = new SamplePlot('Values of the object’s field');
    this.field = chooser([], () => this.plotField());
    this.history = element(
        'div', '', this.values.plot.controls(element('label', '', 'Field ', this.field)), this.values.plot.canvas);
    const rows = objects.map(log => {
      const last = new Map(ownReadings(log).map(({reading}) => [withoutMoment(reading[0]), reading]));
      return [
        named(log.address, log.pid === null ? '' : `in process ${log.pid}`),
        formatCount(log.total) + (log.may_lack_earlier ? '+' : ''),
        formatDuration(log.slowest_ns),
        readingsView([...last].map(([name, [, ...rest]]) => [name, ...rest])),
      ];
    });
    const headings = [{title: 'object'}, ...numberHeadings('calls', 'slowest'), {title: 'last values'}];
    this.list = table(headings, rows, {shown: 5, picked: 0, onPick: place => this.show(objects[place])});
    const which = report.has_more_objects ? ` These are the ${objects.length} with the slowest calls.` : '';
    this.section = section(
        'objects', 'Objects',
        note(
            `An object is the address from which a call’s fields are reached; a later one may reuse it.${which} ` +
            'Click one to see its calls.'),
        this.list, this.title, this.history, this.tree);
    this.show(objects[0]);
  }

  /**
   * Goes to an object, if the page has it.
   * @param {string} address
   * @param {(log: ObjectLog) => boolean} isMeant
   */
  pick(address, isMeant) {
    const place = report.objects.findIndex(log => log.address === address && isMeant(log));
    if (place < 0) return false;
    const line = /** @type {HTMLElement} */ (this.list.querySelectorAll('tbody tr')[place]);
    line.hidden = false;
    line.click();
    this.title.scrollIntoView({block: 'start'});
    return true;
  }

  /** @param {ObjectLog} log */
  show(log) {
    this.log = log;
    this.title.textContent = `Calls on ${log.address}`;
    const kept = `These are ${log.calls.length} of ${formatCount(log.total)}: those up to the slowest, and the last. ` +
        '“…” marks one that follows a gap.';
    this.tree.replaceChildren(
        log.calls.length < log.total ? note(kept) : '', treeTable(log),
        log.may_lack_earlier ?
            note('There were too many objects to follow them all, so earlier calls may be missing.') :
            '');
    const readings = ownReadings(log).map(({reading}) => reading);
    const names = [...new Set(readings.map(([label]) => withoutMoment(label)))];
    const varies = (/** @type {string} */ name) =>
        new Set(readings.filter(([label]) => withoutMoment(label) === name).map(([, text]) => text)).size > 1;
    setOptions(this.field, names);
    this.field.selectedIndex = Math.max(names.findIndex(varies), 0);
    this.history.hidden = readings.length === names.length;
    this.plotField();
    const [from, to] = rangeOf(log.calls.flatMap(call => [startOf(call), call.end_ns]));
    this.values.plot.show(from - (to - from) / 20, to + (to - from) / 20);
  }

  plotField() {
    const {log} = this;
    const readings = ownReadings(log).filter(({reading}) => withoutMoment(reading[0]) === this.field.value);
    const samples = readings.map(({call, time, reading: [label, text, amount]}) => ({
                                   time,
                                   thread: call.thread,
                                   object: log.address,
                                   text,
                                   amount: amount ?? NaN,
                                   isEnum: amount !== null && isNaN(Number(text)),
                                   describe: () => [call.function, `${label}: ${text}`],
                                 }));
    this.values.setSamples(samples, samples.length + log.total - log.calls.length);
  }
}
