// Building blocks. Strings become text nodes, never markup.

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === 'function') {
      node.addEventListener(key, value);
    } else {
      node.setAttribute(key, value);
    }
  }
  for (const child of children.flat(2)) node.append(child ?? '');
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
    fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

function show(id, ...children) {
  document.getElementById(id).replaceChildren(...children.flat());
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function duration(ns, digits = 3) {
  if (ns === undefined) return '';
  const [unit, size] = [['s', 1e9], ['ms', 1e6], ['µs', 1e3]].find(([, least]) => ns >= least) ?? ['ns', 1];
  return `${Number((ns / size).toPrecision(digits))} ${unit}`;
}

const percent = (share) => share === undefined ? '' : `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3}).format;

// The view lives in the address, so that a link can point at it.
const view = new URLSearchParams(location.hash.slice(1));
function setView(key, value) {
  view.set(key, value);
  history.replaceState(null, '', `#${view}`);
}

/** A page of rows at a time, which keeps thousands of them quick. A column is {title, cell, sortBy, class}. */
function table(name, rows, columns, pageRows = 100) {
  const holder = html('div', {class: 'scroll'});
  const draw = (limit) => {
    const order = view.get(name) ?? '';
    const heading = order.startsWith('-') ? -1 : 1;
    const chosen = columns.find((column) => column.sortBy && column.title === order.replace(/^-/, ''));
    const before = (a, b) => a === undefined || b === undefined ? (a === undefined) - (b === undefined) :
                                                                  heading * ((a > b) - (a < b));
    const sorted = chosen ? [...rows].sort((a, b) => before(chosen.sortBy(a), chosen.sortBy(b))) : rows;
    const title = (column) => {
      const click = () => {
        setView(name, (column === chosen && heading > 0 ? '-' : '') + column.title);
        draw(pageRows);
      };
      const arrow = column === chosen ? (heading > 0 ? ' ▲' : ' ▼') : '';
      return html('th', {class: column.class ?? ''}, column.sortBy ? html('button', {click}, column.title, arrow) : column.title);
    };
    const line = (row) => html('tr', {}, columns.map((column) => html('td', {class: column.class ?? ''}, column.cell(row))));
    holder.replaceChildren(
        html('table', {}, html('thead', {}, html('tr', {}, columns.map(title))), html('tbody', {}, sorted.slice(0, limit).map(line))),
        rows.length > limit ? html('button', {click: () => draw(4 * limit)}, `Show more of ${rows.length}`) : '');
  };
  draw(pageRows);
  return holder;
}
