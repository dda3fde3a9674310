// Draws the tree from its root down. Only what is a pixel wide is visited, so the size of a profile hardly matters.

/** @typedef {{node: number, x: number, width: number, isRest?: boolean, hidesMatch?: boolean}} Box */

const rowHeight = 19;
const leastBoxWidth = 1.5;
const leastLabelWidth = 24;

class FlameGraph {
  /** @param {StackTree} tree */
  constructor(tree) {
    this.tree = tree;
    this.zoomed = 0;
    this.picked = 0;
    this.found = tree.search('');
    /** @type {Box[][]} */
    this.rows = [];
    this.status = Object.assign(element('p'), {id: 'picked'});
    this.status.setAttribute('aria-live', 'polite');
    this.canvas = Object.assign(element('canvas'), {tabIndex: 0});
    this.canvas.setAttribute('role', 'application');
    this.canvas.setAttribute('aria-label', 'Flame graph. Arrow keys pick a frame, and Enter zooms to it.');
    this.canvas.onclick = event => {
      const box = this.boxAt(event);
      if (box) this.zoom(box.node);
    };
    this.canvas.onkeydown = event => this.onKey(event);
    addTooltip(this.canvas, event => {
      const box = this.boxAt(event);
      return box?.isRest ? ['Frames too narrow to draw', 'Zoom in, search, or use the arrow keys'] :
          box            ? this.describe(box.node) :
                           [];
    });
    addEventListener('resize', () => this.draw());
    darkScheme.addEventListener('change', () => this.draw());
  }

  /** @param {number} node */
  zoom(node) {
    this.zoomed = this.picked = node;
    this.draw();
  }

  /** @param {number} node */
  describe(node) {
    const {tree} = this;
    const states = tree.times(node).flatMap((ns, state) => ns > 0 ? `${threadStates[state]} ${formatWeight(ns)}` : []);
    return [
      tree.label(node) + (tree.inKernel(node) ? ' (kernel)' : ''),
      `${formatWeight(tree.ns(node))}, ${formatPercent(tree.ns(node), tree.ns(0))} of all`,
      states.join(', '),
    ].filter(Boolean);
  }

  /** @param {MouseEvent} event */
  boxAt({offsetX, offsetY}) {
    return this.rows[Math.floor(offsetY / rowHeight)]?.find(({x, width}) => offsetX >= x && offsetX < x + width);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const {tree, picked} = this;
    const siblings = picked === 0 ? [] : tree.children(tree.parent[picked]);
    /** @type {Record<string, number | undefined>} */
    const targets = {
      ArrowUp: tree.parent[picked],
      ArrowDown: tree.children(picked)[0],
      ArrowLeft: siblings[siblings.indexOf(picked) - 1],
      ArrowRight: siblings[siblings.indexOf(picked) + 1],
      Enter: picked,
    };
    if (!(event.key in targets) || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.picked = targets[event.key] ?? picked;
    const isInside = this.picked >= this.zoomed && this.picked < tree.end[this.zoomed];
    if (event.key === 'Enter' || !isInside) this.zoomed = this.picked;
    this.draw();
    const top = this.canvas.getBoundingClientRect().top + tree.ancestors(this.picked).length * rowHeight;
    scrollBy(0, top - clamp(top, rowHeight, innerHeight - 3 * rowHeight));
  }

  /** @param {number} width */
  layOut(width) {
    const {tree} = this;
    const scale = width / tree.ns(this.zoomed);
    this.rows = [...tree.ancestors(this.zoomed), this.zoomed].map(node => [{node, x: 0, width}]);
    for (;;) {
      /** @type {Box[]} */
      const row = [];
      for (const box of this.rows[this.rows.length - 1]) {
        let x = box.x;
        const children = box.isRest ? [] : tree.children(box.node);
        for (const [place, node] of children.entries()) {
          if (tree.ns(node) * scale < leastBoxWidth) {
            const hidesMatch = children.slice(place).some(child => this.found.leadsToMatch[child]);
            row.push({node: box.node, x, width: box.x + box.width - x, isRest: true, hidesMatch});
            break;
          }
          row.push({node, x, width: tree.ns(node) * scale});
          x += tree.ns(node) * scale;
        }
      }
      if (row.length === 0) return;
      this.rows.push(row);
    }
  }

  /**
   * A frame has the color of the state that most of its time is in.
   * @param {Box} box
   */
  colorOf({node, isRest, hidesMatch}) {
    if (isRest) return themeColor(hidesMatch ? 'hidden-match' : 'line');
    if (this.found.matches[this.tree.name[node]]) return themeColor('match');
    const times = this.tree.times(node);
    return themeColor(threadStates[times.indexOf(Math.max(...times))]);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Box} box
   * @param {number} y
   */
  drawBox(pen, box, y) {
    const {node, x, isRest} = box;
    const width = box.width > 3 ? box.width - 1 : Math.max(box.width, box.hidesMatch ? 1 : 0);
    pen.fillStyle = this.colorOf(box);
    pen.fillRect(x, y, width, rowHeight - 1);
    if (isRest) return;
    if (this.tree.inKernel(node)) {
      pen.fillStyle = '#ffffff70';
      pen.fillRect(x, y, width, rowHeight - 1);
    }
    if (node === this.picked && node !== 0) pen.strokeRect(x + 1, y + 1, Math.max(width - 2, 0), rowHeight - 3);
    if (width < leastLabelWidth) return;
    const label = this.tree.label(node);
    const room = Math.floor((width - 8) / pen.measureText('m').width);
    pen.fillStyle = themeColor('ink');
    pen.fillText(label.length > room ? `${label.slice(0, room - 1)}…` : label, x + 4, y + 13, width - 6);
  }

  draw() {
    const {canvas, tree} = this;
    while (this.zoomed !== 0 && tree.ns(this.zoomed) === 0) this.zoomed = tree.parent[this.zoomed];
    if (tree.ns(this.picked) === 0) this.picked = this.zoomed;
    this.status.textContent = this.describe(this.picked).join(' · ');

    const width = canvas.clientWidth;
    this.layOut(width);
    const height = this.rows.length * rowHeight;
    // Browsers refuse a canvas that is much taller.
    const density = Math.min(devicePixelRatio, 16000 / height);
    canvas.style.height = `${height}px`;
    Object.assign(canvas, {width: Math.round(width * density), height: Math.round(height * density)});
    const pen = canvas.getContext('2d');
    if (!pen) return;
    pen.scale(density, density);
    Object.assign(pen, {font: '12px ui-monospace, monospace', strokeStyle: themeColor('ink'), lineWidth: 2});
    this.rows.forEach((row, depth) => row.forEach(box => this.drawBox(pen, box, depth * rowHeight)));
  }
}
