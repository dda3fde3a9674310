// The profile as a tree. A node is its number in depth-first order, so a subtree is a range and the root is 0.

/**
 * A path is its nanoseconds, its state, how many frames it shares with the path before, and the names of the others.
 * @typedef {object} Profile
 * @property {string} version
 * @property {string} title
 * @property {boolean} isCounted its weights are not nanoseconds
 * @property {string} program
 * @property {string} ended
 * @property {string} totals
 * @property {string[]} notes
 * @property {string[]} names
 * @property {number[][]} paths
 */

/** @type {Profile} */
const profile = JSON.parse(document.getElementById('data')?.textContent ?? '');
const threadStates = ['running', 'waiting', 'blocked', 'asleep', 'unknown'];
/** @type {(weight: number) => string} */
const formatWeight = weight => profile.isCounted ? weight.toLocaleString('en-US') : formatDuration(weight);
const kernelSuffix = '_[k]';

class StackTree {
  /** @param {Profile} source */
  constructor({names, paths}) {
    const size = paths.reduce((sum, path) => sum + path.length - 3, 1);
    this.names = [...names, 'all'];
    this.name = new Uint32Array(size).fill(names.length);
    this.parent = new Uint32Array(size);
    this.end = new Uint32Array(size).map((_, node) => node + 1);
    this.stateNs = threadStates.map(() => new Float64Array(size));
    this.counted = threadStates.map(() => true);
    /** @type {Map<number, number[]>} */
    this.sorted = new Map();

    const open = [0];
    let next = 1;
    for (const [ns, state, shared, ...fresh] of paths) {
      open.length = shared + 1;
      for (const name of fresh) {
        this.name[next] = name;
        this.parent[next] = open[open.length - 1];
        open.push(next++);
      }
      this.stateNs[state][open[open.length - 1]] += ns;
    }
    for (let node = size - 1; node > 0; --node) {
      const parent = this.parent[node];
      this.end[parent] = Math.max(this.end[parent], this.end[node]);
      for (const times of this.stateNs) times[parent] += times[node];
    }
  }

  /**
   * @param {number} state
   * @param {boolean} counts
   */
  count(state, counts) {
    this.counted[state] = counts;
    this.sorted.clear();
  }

  /**
   * By state.
   * @param {number} node
   */
  times(node) {
    return this.stateNs.map((times, state) => this.counted[state] ? times[node] : 0);
  }

  /** @param {number} node */
  ns(node) {
    let sum = 0;
    for (let state = 0; state < this.counted.length; ++state)
      sum += this.counted[state] ? this.stateNs[state][node] : 0;
    return sum;
  }

  /** @param {number} node */
  inKernel(node) {
    return this.names[this.name[node]].endsWith(kernelSuffix);
  }

  /** @param {number} node */
  label(node) {
    return this.names[this.name[node]].slice(0, this.inKernel(node) ? -kernelSuffix.length : undefined);
  }

  /**
   * Those that have any time, heaviest first.
   * @param {number} node
   */
  children(node) {
    let children = this.sorted.get(node);
    if (children) return children;
    children = [];
    for (let child = node + 1; child < this.end[node]; child = this.end[child]) {
      if (this.ns(child) > 0) children.push(child);
    }
    this.sorted.set(node, children.sort((a, b) => this.ns(b) - this.ns(a)));
    return children;
  }

  /**
   * From the root, without the node itself.
   * @param {number} node
   */
  ancestors(node) {
    const above = [];
    while (node !== 0) above.push(node = this.parent[node]);
    return above.reverse();
  }

  /**
   * Which names hold the text, in any case, and the outermost nodes with such a name, heaviest first. No time is under
   * two of those. `leadsToMatch` marks them and their ancestors.
   * @param {string} text
   */
  search(text) {
    const wanted = text.toLowerCase();
    const matches = this.names.map(name => wanted !== '' && name.toLowerCase().includes(wanted));
    matches[this.name[0]] = false;
    const nodes = [];
    for (let node = 1; node < this.end[0]; node = matches[this.name[node]] ? this.end[node] : node + 1) {
      if (matches[this.name[node]] && this.ns(node) > 0) nodes.push(node);
    }
    const leadsToMatch = new Uint8Array(this.end[0]);
    for (let node of nodes) {
      for (; !leadsToMatch[node]; node = this.parent[node]) leadsToMatch[node] = 1;
    }
    return {matches, leadsToMatch, nodes: nodes.sort((a, b) => this.ns(b) - this.ns(a))};
  }
}
