// A canvas with a time axis that zooms and pans. What lies inside the axes is the caller's to draw.

/**
 * @typedef {{y: number, label: string}} Tick
 * @typedef {object} Painter
 * @property {() => Tick[]} ticks
 * @property {(pen: CanvasRenderingContext2D) => void} draw
 * @property {(x: number, y: number) => string[]} describe the tooltip's lines
 * @property {(x: number, y: number) => void} [pick] on a click
 */

const leastViewNs = 100;
const plotFont = '12px system-ui, sans-serif';

/**
 * A moment, counted from the file's start as `--from` is.
 * @param {number} ns
 * @param {number} precisionNs
 */
function formatMoment(ns, precisionNs = 1000) {
  const [size, unit] = unitOf(report.offset_ns + durationNs);
  const decimals = clamp(Math.ceil(Math.log10(size / precisionNs) - 1e-9), 0, 9);
  return `${((ns + report.offset_ns) / size).toFixed(decimals)} ${unit}`;
}

/**
 * Round numbers from `least` to `most`, about `count` of them.
 * @param {number} least
 * @param {number} most
 * @param {number} count
 * @param {number} leastStep
 */
function roundSteps(least, most, count, leastStep = 1) {
  const rough = Math.max((most - least) / Math.max(count, 1), leastStep);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * ([1, 2, 5].find(factor => decade * factor >= rough) ?? 10);
  const first = Math.ceil(least / step);
  const length = clamp(Math.floor(most / step) - first + 1, 0, 50);
  return {step, values: Array.from({length}, (_, place) => (first + place) * step)};
}

/**
 * A logarithmic axis of durations.
 * @param {TimePlot} plot
 * @param {number} leastNs
 * @param {number} mostNs
 */
function durationAxis(plot, leastNs, mostNs) {
  const yOf = (/** @type {number} */ ns) =>
      plot.yAt(Math.log(Math.max(ns, leastNs) / leastNs) / Math.log(mostNs / leastNs));
  const factors = mostNs / leastNs < 300 ? [1, 2, 5] : [1];
  const round = Array.from({length: 19}, (_, power) => factors.map(factor => factor * 10 ** power)).flat();
  const ticks = round.filter(ns => ns >= leastNs && ns <= mostNs).map(ns => ({y: yOf(ns), label: formatDuration(ns)}));
  return {yOf, ticks};
}

class TimePlot {
  /**
   * @param {string} label for screen readers
   * @param {number} height
   * @param {Painter} painter
   */
  constructor(label, height, painter) {
    this.painter = painter;
    this.canvas = element('canvas');
    this.canvas.tabIndex = 0;
    this.canvas.setAttribute('role', 'img');
    this.canvas.setAttribute('aria-label', label);
    this.range = element('span', 'range muted');
    this.from = 0;
    this.to = durationNs;
    this.left = 64;
    this.right = 0;
    this.top = 6;
    this.bottom = 0;
    this.frame = 0;
    this.setHeight(height);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    darkScheme.addEventListener('change', () => this.redraw());
    addTooltip(this.canvas, ({offsetX: x, offsetY: y}) => this.holds(x, y) ? painter.describe(x, y) : []);
    this.followPointer();
    this.followKeys();
  }

  /** @param {number} height inside the axes */
  setHeight(height) {
    this.bottom = this.top + height;
    this.canvas.style.height = `${this.bottom + 22}px`;
  }

  /** @param {number} ns */
  xOf(ns) {
    return this.left + (ns - this.from) / this.nsPerPixel();
  }

  /** @param {number} x */
  timeAt(x) {
    return this.from + (x - this.left) * this.nsPerPixel();
  }

  /** @param {number} share of the height, from the bottom */
  yAt(share) {
    return this.bottom - share * (this.bottom - this.top);
  }

  nsPerPixel() {
    return (this.to - this.from) / Math.max(this.right - this.left, 1);
  }

  /**
   * The pixels of a window of time. They are cut to the view, as a canvas loses precision far outside it.
   * @param {number} start
   * @param {number} end
   */
  extent(start, end) {
    const x = clamp(this.xOf(start), this.left - 2, this.right + 2);
    return {x, width: clamp(this.xOf(end), this.left - 2, this.right + 2) - x};
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  holds(x, y) {
    return x >= this.left && x < this.right && y >= this.top && y < this.bottom;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const ns = Math.min(Math.max(to - from, leastViewNs), durationNs);
    this.from = clamp((from + to - ns) / 2, 0, durationNs - ns);
    this.to = this.from + ns;
    this.redraw();
  }

  /**
   * @param {number} factor
   * @param {number} around the moment that stays in place
   */
  zoom(factor, around = (this.from + this.to) / 2) {
    const scale = Math.max(factor, leastViewNs / (this.to - this.from));
    this.show(around - (around - this.from) * scale, around + (this.to - around) * scale);
  }

  /** @param {number} pixels */
  pan(pixels) {
    const ns = pixels * this.nsPerPixel();
    this.show(this.from + ns, this.to + ns);
  }

  /** @param {Content[]} others what stands before the zoom buttons */
  controls(...others) {
    const buttons = [
      button('+', () => this.zoom(0.5)), button('−', () => this.zoom(2)), button('All', () => this.show(0, durationNs))
    ];
    return element('div', 'controls', ...others, element('span', 'zoom', this.range, ...buttons));
  }

  followPointer() {
    const canvas = this.canvas;
    let lastX = 0;
    let dragged = 0;
    canvas.onpointerdown = event => {
      canvas.setPointerCapture(event.pointerId);
      lastX = event.clientX;
      dragged = 0;
    };
    canvas.onpointermove = event => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      dragged += Math.abs(lastX - event.clientX);
      this.pan(lastX - event.clientX);
      lastX = event.clientX;
    };
    canvas.onclick = ({offsetX: x, offsetY: y}) => {
      if (dragged < 4 && this.holds(x, y)) this.painter.pick?.(x, y);
    };
    canvas.ondblclick = event => this.zoom(0.25, this.timeAt(event.offsetX));
    // A plain wheel is left to scroll the page. A pinch arrives as a wheel with Ctrl.
    canvas.addEventListener('wheel', event => {
      if (event.ctrlKey || event.metaKey) {
        this.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 100), this.timeAt(event.offsetX));
      } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        this.pan(event.deltaX);
      } else {
        return;
      }
      event.preventDefault();
    }, {passive: false});
  }

  followKeys() {
    /** @type {Record<string, () => void>} */
    const actions = {
      '+': () => this.zoom(0.5),
      '=': () => this.zoom(0.5),
      '-': () => this.zoom(2),
      'ArrowLeft': () => this.pan(-100),
      'ArrowRight': () => this.pan(100),
    };
    this.canvas.onkeydown = event => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey) actions[event.key]?.();
    };
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const {canvas} = this;
    const pen = canvas.getContext('2d');
    if (!pen || canvas.clientWidth === 0) return;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = plotFont;
    pen.textBaseline = 'middle';
    const ticks = this.painter.ticks();
    this.left = Math.ceil(Math.max(64, ...ticks.map(({label}) => pen.measureText(label).width + 10)));
    this.right = Math.max(canvas.clientWidth - 2, this.left + 1);
    this.drawAxes(pen, ticks);
    pen.beginPath();
    pen.rect(this.left, 0, this.right - this.left, this.bottom);
    pen.clip();
    pen.textAlign = 'left';
    this.painter.draw(pen);
    const ns = this.to - this.from;
    this.range.textContent = `${formatDuration(ns)} from ${formatMoment(this.from, ns / 100)}`;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Tick[]} ticks
   */
  drawAxes(pen, ticks) {
    const offset = report.offset_ns;
    const {step, values} = roundSteps(this.from + offset, this.to + offset, (this.right - this.left) / 100);
    const moments = values.map(ns => ({x: Math.round(this.xOf(ns - offset)), label: formatMoment(ns - offset, step)}));
    pen.fillStyle = themeColor('line');
    for (const {x} of moments) pen.fillRect(x, this.top, 1, this.bottom - this.top + 4);
    for (const {y} of [...ticks, {y: this.bottom}]) pen.fillRect(this.left, Math.round(y), this.right - this.left, 1);
    pen.fillStyle = themeColor('muted');
    pen.textAlign = 'right';
    for (const {y, label} of ticks) pen.fillText(label, this.left - 8, y);
    pen.textAlign = 'center';
    for (const {x, label} of moments) {
      pen.fillText(label, Math.min(x, this.right - pen.measureText(label).width / 2), this.bottom + 14);
    }
  }
}
