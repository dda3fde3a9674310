// Builds elements. Strings become text nodes and are never parsed, so a name cannot turn into markup.

/**
 * @typedef {Node | string} Content
 * @typedef {{title: string, kind?: 'number' | 'wide'}} Heading
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Content[]} children
 */
function element(tag, className = '', ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} text */
function note(text) {
  return element('p', 'note', text);
}

/**
 * @param {number} shown
 * @param {number} all
 * @param {string} which
 */
function cutNote(shown, all, which) {
  return shown < all ? note(`These are the ${formatCount(shown)} ${which} of ${formatCount(all)}.`) : '';
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Content[]} children
 */
function section(id, title, ...children) {
  return Object.assign(element('section', '', element('h2', '', title), ...children), {id});
}

/**
 * @param {string} label
 * @param {() => void} onclick
 */
function button(label, onclick) {
  return Object.assign(element('button', '', label), {onclick});
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[]} labels
 */
function setOptions(select, labels) {
  select.replaceChildren();
  for (const label of labels) select.append(element('option', '', label));
}

/**
 * @param {string[]} labels
 * @param {() => void} onchange
 */
function chooser(labels, onchange) {
  const select = Object.assign(element('select'), {onchange});
  setOptions(select, labels);
  return select;
}

/**
 * @param {string} color
 * @param {Content[]} label
 */
function swatch(color, ...label) {
  const mark = element('span', 'swatch');
  mark.style.background = color;
  return element('span', '', mark, ...label);
}

/**
 * @param {string} name
 * @param {?(string | number)} detail
 */
function named(name, detail) {
  return element('span', '', name, element('span', 'muted', detail === null || detail === '' ? '' : ` ${detail}`));
}

/**
 * A thread or process, with its container or service.
 * @param {string} name
 * @param {?number} id
 * @param {string} [home] as " in shop/web-0/app"
 */
function namedAt(name, id, home = '') {
  return named(name, `${id ?? ''}${home}`.trim());
}

/** @param {{share: number, color: string}[]} pieces */
function bar(pieces) {
  return element('div', 'bar', ...pieces.map(({share, color}) => {
    const piece = element('span');
    Object.assign(piece.style, {width: `${100 * share}%`, minWidth: share > 0 ? '1px' : '0', background: color});
    return piece;
  }));
}

/**
 * Shows the first rows, and a button for the others.
 * @param {Heading[]} headings
 * @param {Content[][]} rows
 * @param {{shown?: number, onPick?: (place: number) => void, picked?: number}} options
 */
function table(headings, rows, {shown = Infinity, onPick, picked} = {}) {
  const lines =
      rows.map(cells => element('tr', '', ...cells.map((cell, at) => element('td', headings[at].kind, cell))));
  lines.forEach((line, place) => {
    line.hidden = place >= shown;
    if (!onPick) return;
    line.tabIndex = 0;
    line.setAttribute('aria-selected', String(place === picked));
    line.onclick = () => {
      for (const other of lines) other.setAttribute('aria-selected', String(other === line));
      onPick(place);
    };
    line.onkeydown = event => {
      if (event.key === 'Enter') line.click();
    };
  });
  const head = element('tr', '', ...headings.map(({title, kind}) => element('th', kind, title)));
  const more = button(`Show ${rows.length - shown} more`, () => {
    for (const line of lines) line.hidden = false;
    more.remove();
  });
  more.className = 'more';
  const whole = element('table', '', element('thead', '', head), element('tbody', '', ...lines));
  return element('div', '', whole, rows.length > shown ? more : '');
}

/**
 * @param {string[]} titles
 * @returns {Heading[]}
 */
function numberHeadings(...titles) {
  return titles.map(title => ({title, kind: 'number'}));
}

const tooltip = Object.assign(element('div'), {id: 'tooltip', hidden: true});

/**
 * @param {HTMLElement} target
 * @param {(event: PointerEvent) => string[]} linesAt
 */
function addTooltip(target, linesAt) {
  target.addEventListener('pointermove', event => {
    const lines = event.buttons === 0 ? linesAt(event) : [];
    tooltip.hidden = lines.length === 0;
    tooltip.textContent = lines.join('\n');
    tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20)}px`;
    tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 4)}px`;
  });
  target.addEventListener('pointerleave', () => tooltip.hidden = true);
  return target;
}
