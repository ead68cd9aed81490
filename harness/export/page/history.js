// The steps and drift of many commits, and a chart of one series.

/** Points are [commit, logarithm, level]. The scale is linear, since the changes are a few percent. */
function seriesChart({points, measure}, commits, changes) {
  const [left, right, top, bottom] = [70, 890, 8, 230];
  const format = measure === 'time' ? (value) => duration(value, 4) : (value) => value.toPrecision(3);
  const [least, most] = [Math.min, Math.max].map((pick) => Math.exp(points.reduce((end, point) => pick(end, point[1]), points[0][1])));
  const margin = Math.max(0.08 * (most - least), 0.005 * most);
  const [low, high] = [Math.max(least - margin, 0), most + margin];
  const x = (index) => left + (right - left) * (index + 0.5) / points.length;
  const y = (value) => bottom + (top - bottom) * (value - low) / (high - low);
  const label = (index) => commits[points[index][0]][0].slice(0, 12);
  const ticks = [0, 1, 2, 3, 4].map((step) => low + (high - low) * step / 4);
  return svg('svg', {class: 'plot', viewBox: '0 0 900 255', role: 'img', 'aria-label': `The ${measure} at each commit`},
      ticks.map((tick) => [svg('line', {class: 'grid', x1: left, x2: right, y1: y(tick), y2: y(tick)}),
                           svg('text', {x: left - 5, y: y(tick) + 4, 'text-anchor': 'end'}, format(tick))]),
      svg('text', {x: left, y: bottom + 17}, label(0)),
      svg('text', {x: right, y: bottom + 17, 'text-anchor': 'end'}, label(points.length - 1)),
      changes.map(({point, text, tone}) => svg('g', {class: `change ${tone}`},
          svg('line', {x1: x(point - 0.5), x2: x(point - 0.5), y1: top, y2: bottom, stroke: 'currentColor', 'stroke-dasharray': '4 3'}),
          svg('text', {x: x(point - 0.5), y: top + 10, 'text-anchor': 2 * point < points.length ? 'start' : 'end'}, label(point)), svg('title', {}, text))),
      svg('polyline', {points: points.map((point, index) => `${x(index)},${y(Math.exp(point[2]))}`).join(' '), fill: 'none',
                       stroke: colour(1), 'stroke-width': 1.5}),
      points.map(([commit, logarithm], index) => svg('circle', {cx: x(index), cy: y(Math.exp(logarithm)), r: 2.5, fill: colour(0), opacity: 0.8},
          svg('title', {}, `${commits[commit].join(', ')}: ${format(Math.exp(logarithm))}`))));
}

function showHistory(past) {
  const changes = past.changes.map((change) => ({...change, tone: change.stands ? 'bad' : change.ratio > 1 ? 'unsure' : 'good'}));
  const choices = past.series.map((series, index) => series && {index, label: `${series.id}, ${series.measure}, on ${series.device}`}).filter(Boolean);
  const chosen = (choices.find(({label}) => label === view.get('series')) ?? choices.find(({index}) => index === changes[0]?.series) ?? choices[0]);
  if (!chosen) return;
  const choose = (label) => {
    setView('series', label);
    showHistory(past);
  };
  const link = (row) => html('button', {class: 'link', click: () => choose(choices.find(({index}) => index === row.series).label)}, row.id);
  show('history', html('h2', {}, 'History'),
       seriesChart(past.series[chosen.index], past.commits, changes.filter((change) => change.series === chosen.index)),
       html('select', {change: (event) => choose(event.target.value), 'aria-label': 'Series'},
            choices.map(({label}) => html('option', label === chosen.label ? {value: label, selected: ''} : {value: label}, label))),
       changes.length === 0 ? '' : table('changes', changes, [
         {title: 'Change', cell: (row) => html('span', {class: row.tone}, row.direction, row.stands ? ', and stands' : ''), sortBy: (row) => row.tone},
         {title: 'Case', class: 'id', cell: link, sortBy: (row) => row.id},
         {title: 'Device', cell: (row) => row.device, sortBy: (row) => row.device},
         {title: 'What happened', class: 'words', cell: (row) => row.text, sortBy: (row) => row.ratio},
       ]));
}
