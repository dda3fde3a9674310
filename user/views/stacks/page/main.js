// Lays the page out, with the controls around the graph.

/**
 * A box whose Enter zooms to each match in turn, and the share of the time that matches.
 * @param {FlameGraph} graph
 */
function searchControls(graph) {
  const {tree} = graph;
  const input = Object.assign(element('input'), {type: 'search', placeholder: 'Search names (/)'});
  input.setAttribute('aria-label', 'Search names');
  const result = Object.assign(element('span', 'muted'), {id: 'matched'});
  const update = () => {
    graph.found = tree.search(input.value);
    const found = graph.found.nodes;
    const ns = found.reduce((sum, node) => sum + tree.ns(node), 0);
    const share = `${formatWeight(ns)}, ${formatPercent(ns, tree.ns(0))} of all, in ${countOf(found.length, 'place')}`;
    result.textContent = input.value === '' ? '' : found.length > 0 ? share : 'no match';
    graph.draw();
  };
  input.oninput = update;
  input.onkeydown = event => {
    const found = graph.found.nodes;
    if (event.key === 'Enter' && found.length > 0) graph.zoom(found[(found.indexOf(graph.zoomed) + 1) % found.length]);
  };
  return {input, result, update};
}

/**
 * @param {StackTree} tree
 * @param {() => void} onchange
 */
function stateSwitches(tree, onchange) {
  return threadStates.flatMap((name, state) => {
    const ns = tree.stateNs[state][0];
    const box = Object.assign(element('input'), {type: 'checkbox', id: name, checked: true});
    box.onchange = () => {
      tree.count(state, box.checked);
      onchange();
    };
    return ns > 0 ? element('label', '', box, swatch(`var(--${name})`, named(name, formatWeight(ns)))) : [];
  });
}

function buildFlamePage() {
  const graph = new FlameGraph(new StackTree(profile));
  const search = searchControls(graph);
  const reset = Object.assign(button('Reset zoom', () => graph.zoom(0)), {id: 'reset'});
  addEventListener('keydown', event => {
    if (event.key === 'Escape') graph.zoom(0);
    if (event.key !== '/' || event.target === search.input) return;
    event.preventDefault();
    search.input.focus();
  });

  const title = profile.program ? `${profile.title}: ${profile.program}` : profile.title;
  const ended = profile.ended && `ended ${profile.ended.replace('T', ' ').replace(/\.\d+Z/, ' UTC')}`;
  const controls = element(
      'div', 'controls', ...stateSwitches(graph.tree, search.update),
      element('span', 'zoom', search.result, search.input, reset));
  const help = 'Callers are above what they call, and the kernel’s frames are paler. Click a frame to zoom, or pick ' +
      'one with the arrow keys and press Enter. Enter in the search box visits each match. Esc resets the zoom.';
  document.title = `${title} – waitscope`;
  document.body.append(
      element(
          'header', '', element('h1', '', title),
          element('p', 'muted', [profile.totals, ended].filter(Boolean).join(' · ')), ...profile.notes.map(note)),
      section('flame', 'By call stack', controls, graph.status, graph.canvas, note(help)),
      note(`Made by waitscope ${profile.version}.`), tooltip);
  graph.draw();
}

buildFlamePage();
