// One field of a series over time, filtered by thread or by a field's value.

/** @typedef {{yOf: (point: number) => number, ticks: Tick[]}} ValueAxis */

const maxChoices = 500;
const maxTextRows = 16;

/**
 * Each distinct item once, the most frequent first.
 * @template Item
 * @param {Item[]} items
 */
function byFrequency(items) {
  /** @type {Map<Item, number>} */
  const counts = new Map();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]).map(([item]) => item);
}

/** @param {number[]} numbers */
function rangeOf(numbers) {
  if (numbers.length === 0) return [0, 1];
  return [numbers.reduce((a, b) => Math.min(a, b)), numbers.reduce((a, b) => Math.max(a, b))];
}

/**
 * @param {TimePlot} plot
 * @param {Field} field
 * @param {number[]} points
 * @returns {ValueAxis}
 */
function lengthAxis(plot, field, points) {
  const [least, most] = rangeOf(points.map(point => Math.max(field.numbers[point], 1)).filter(Number.isFinite));
  const {yOf, ticks} = durationAxis(plot, Math.max(least, 1) / 2, most * 2);
  return {yOf: point => yOf(field.numbers[point]), ticks};
}

/**
 * Numbers are on a linear scale. Texts and enumerators have a row each, and the rare ones share the last.
 * @param {TimePlot} plot
 * @param {Field} field
 * @param {number[]} points
 * @returns {ValueAxis}
 */
function fieldAxis(plot, field, points) {
  const numbers = points.map(point => field.numbers[point]).filter(Number.isFinite);
  if (field.isEnum || numbers.length * 2 < points.filter(point => field.texts[point] !== '').length) {
    const texts = byFrequency(points.map(point => field.texts[point]));
    const rows = texts.slice(0, texts.length > maxTextRows ? maxTextRows - 1 : maxTextRows);
    const rank = (/** @type {string} */ text) => field.numbers[field.texts.indexOf(text)];
    if (field.isEnum) rows.sort((a, b) => rank(b) - rank(a) || Number(isNaN(rank(a))) - Number(isNaN(rank(b))));
    if (rows.length < texts.length) rows.push('(others)');
    const rowY = (/** @type {number} */ row) => plot.yAt(1 - ((row < 0 ? rows.length - 1 : row) + 0.5) / rows.length);
    return {
      yOf: point => rowY(rows.indexOf(field.texts[point])),
      ticks: rows.map((text, row) => ({y: rowY(row), label: text.slice(0, 28)})),
    };
  }
  const [least, most] = rangeOf(numbers);
  const isWhole = numbers.every(Number.isInteger);
  const margin = Math.max((most - least) / 20, Math.abs(most) * 1e-12, isWhole || least === most ? 0.5 : 0);
  const yOf = (/** @type {number} */ value) => plot.yAt((value - least + margin) / (most - least + 2 * margin));
  const isAddress = points.some(point => field.texts[point].startsWith('0x'));
  const whole = (/** @type {number} */ value) => isAddress ? `0x${value.toString(16)}` : formatCount(value + 0);
  const label = (/** @type {number} */ value) => isWhole ? whole(value) : String(Number(value.toPrecision(12)));
  return {
    yOf: point => yOf(field.numbers[point]),
    ticks: roundSteps(least - margin, most + margin, 6, isWhole ? 1 : 0)
               .values.map(value => ({y: yOf(value), label: label(value)})),
  };
}

class Scatter {
  /**
   * @param {string} label
   * @param {typeof fieldAxis} makeAxis
   * @param {(series: Series, point: number) => string[]} describePoint
   * @param {(series: Series, point: number) => void} [onPick]
   */
  constructor(label, makeAxis, describePoint, onPick) {
    this.makeAxis = makeAxis;
    this.describePoint = describePoint;
    this.onPick = onPick;
    /** @type {Series} */
    this.series = {total: 0, times: [], threads: [], fields: []};
    this.field = 0;
    /** @type {number[]} */
    this.threads = [];
    /** @type {number[]} */
    this.points = [];
    /** @type {ValueAxis} */
    this.axis = {yOf: () => NaN, ticks: []};
    this.threadFilter = chooser([], () => this.filter());
    this.fieldFilter = chooser([], () => this.offerValues());
    this.valueFilter =
        Object.assign(element('input'), {placeholder: 'any value', size: 12, oninput: () => this.filter()});
    this.values = Object.assign(element('datalist'), {id: label.replaceAll(' ', '-')});
    this.valueFilter.setAttribute('list', this.values.id);
    this.legend = element('div', 'legend');
    this.status = note('');
    this.plot = new TimePlot(label, 230, this);
  }

  threadControl() {
    return element('label', '', 'Thread ', this.threadFilter);
  }

  valueControl() {
    return element('span', '', element('label', '', 'Where ', this.fieldFilter), ' is ', this.valueFilter, this.values);
  }

  /**
   * @param {Series} series
   * @param {number} field
   * @param {number} filtered the field that the filter starts with
   */
  setSeries(series, field, filtered = 0) {
    this.series = series;
    this.field = field;
    this.threads = byFrequency(series.threads);
    setOptions(this.threadFilter, ['all', ...this.threads.map(threadLabel)]);
    this.legend.replaceChildren(
        ...this.threads.slice(0, 6).map(thread => swatch(this.colorOf(thread), threadLabel(thread))));
    setOptions(this.fieldFilter, series.fields.map(({name}) => name));
    this.fieldFilter.selectedIndex = filtered;
    this.offerValues();
  }

  offerValues() {
    const texts = this.series.fields[this.fieldFilter.selectedIndex]?.texts ?? [];
    this.values.replaceChildren(...byFrequency(texts).slice(0, maxChoices).map(text => element('option', '', text)));
    this.valueFilter.value = '';
    this.filter();
  }

  filter() {
    const {series, plot} = this;
    const thread = this.threads[this.threadFilter.selectedIndex - 1];
    const value = this.valueFilter.value.trim();
    const texts = series.fields[this.fieldFilter.selectedIndex]?.texts ?? [];
    this.points = [...series.times.keys()].filter(
        point => (thread === undefined || series.threads[point] === thread) &&
            (value === '' || texts[point] === value) && this.admits(point));
    const field = series.fields[this.field];
    this.axis = field ? this.makeAxis(plot, field, this.points) : {yOf: () => plot.yAt(0.5), ticks: []};
    const kept = series.times.length;
    const thinning =
        ` Thinned from ${formatCount(series.total)}: the largest values, the extremes of each stretch of ` +
        'time and an even sample are kept, so density overstates outliers.';
    const matching = this.points.length < kept ? `${formatCount(this.points.length)} of ` : '';
    this.status.textContent = `${matching}${countOf(kept, 'point')}.${kept < series.total ? thinning : ''}`;
    plot.redraw();
  }

  /** @param {number} _point */
  admits(_point) {
    return true;
  }

  ticks() {
    return this.axis.ticks;
  }

  /** @param {CanvasRenderingContext2D} pen */
  draw(pen) {
    const {times} = this.series;
    const visible = this.points.filter(point => times[point] >= this.plot.from && times[point] <= this.plot.to);
    const size = visible.length > 2000 ? 2.5 : 4;
    pen.globalAlpha = 0.75;
    for (const point of visible) {
      pen.fillStyle = this.pointColor(point);
      pen.fillRect(this.plot.xOf(times[point]) - size / 2, this.axis.yOf(point) - size / 2, size, size);
    }
  }

  /** @param {number} point */
  pointColor(point) {
    return this.colorOf(this.series.threads[point]);
  }

  /** @param {number} thread */
  colorOf(thread) {
    if (coloredNames.length === 0) return palette[Math.floor(thread / maxNames) % palette.length];
    return slotColor(Math.min(slotOf(thread), restSlot));
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  pointNear(x, y) {
    let nearest = null;
    let reach = 10;
    for (const point of this.points) {
      const across = this.plot.xOf(this.series.times[point]) - x;
      const distance = Math.abs(across) < reach ? Math.hypot(across, this.axis.yOf(point) - y) : Infinity;
      if (distance < reach) [nearest, reach] = [point, distance];
    }
    return nearest;
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {string[]}
   */
  describe(x, y) {
    const point = this.pointNear(x, y);
    if (point === null) return [];
    const {times, threads} = this.series;
    return [
      `${threadLabel(threads[point])} at ${formatMoment(times[point])}`, ...this.describePoint(this.series, point)
    ];
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  pick(x, y) {
    const point = this.pointNear(x, y);
    if (point !== null) this.onPick?.(this.series, point);
  }
}
