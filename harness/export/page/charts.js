// Plain SVG, since no chart library is packaged for every machine that must build this offline.

const palette = ['#2f6fdd', '#e07b1a', '#1a9c6b', '#c23a8c', '#7d5bd6', '#1a9fb8', '#a68a00', '#8a94a6'];
const colour = (index) => palette[index % palette.length];

function logScale(values, from, to) {
  const low = Math.log10(values.reduce((a, b) => Math.min(a, b))) - 0.15;
  const high = Math.log10(values.reduce((a, b) => Math.max(a, b))) + 0.15;
  const scale = (value) => from + (Math.log10(value) - low) / (high - low) * (to - from);
  const steps = high - low > 3 ? [1] : high - low > 0.8 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 7];
  scale.ticks = [];
  for (let power = Math.floor(low); power <= high; ++power) scale.ticks.push(...steps.map((step) => step * 10 ** power));
  scale.range = [10 ** low, 10 ** high];
  scale.ticks = scale.ticks.filter((tick) => tick >= scale.range[0] && tick <= scale.range[1]);
  return scale;
}

/** Both axes logarithmic. A series is {label, points: [[x, y, tooltip]], line, dots}. */
function plot(series, xAxis, yAxis) {
  const [left, right, top, bottom] = [64, 590, 8, 250];
  const points = series.flatMap((each) => each.points);
  const x = logScale(points.map((point) => point[0]), left, right);
  const y = logScale(points.map((point) => point[1]), bottom, top);
  const marks = (each, index) => [
    each.line ? svg('polyline', {points: each.points.map(([a, b]) => `${x(a)},${y(b)}`).join(' '), fill: 'none',
                                 stroke: colour(index), 'stroke-width': 1.5}) : '',
    ...(each.dots ? each.points : []).map(([a, b, tooltip]) =>
        svg('circle', {cx: x(a), cy: y(b), r: 3.5, fill: colour(index), opacity: 0.8}, svg('title', {}, tooltip))),
  ];
  return [
    svg('svg', {class: 'plot', viewBox: '0 0 600 290', role: 'img', 'aria-label': `${yAxis.title} against ${xAxis.title}`},
        x.ticks.map((tick) => [svg('line', {class: 'grid', x1: x(tick), x2: x(tick), y1: top, y2: bottom}),
                               svg('text', {x: x(tick), y: bottom + 15, 'text-anchor': 'middle'}, xAxis.format(tick))]),
        y.ticks.map((tick) => [svg('line', {class: 'grid', x1: left, x2: right, y1: y(tick), y2: y(tick)}),
                               svg('text', {x: left - 5, y: y(tick) + 4, 'text-anchor': 'end'}, yAxis.format(tick))]),
        svg('text', {x: (left + right) / 2, y: bottom + 33, 'text-anchor': 'middle'}, xAxis.title),
        svg('text', {transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)`, 'text-anchor': 'middle'}, yAxis.title),
        series.map(marks)),
    html('div', {class: 'legend'}, series.map((each, index) =>
        html('span', {}, html('i', {style: `background: ${colour(index)}`}), each.label))),
  ];
}

/** A histogram of evenly spaced quantiles, from 10% below the median to 10% above. The ends take what lies beyond. */
function distribution(samples, median) {
  if (!samples?.length || !(median > 0)) return '';
  const bins = Array(25).fill(0);
  for (const sample of samples) ++bins[Math.min(24, Math.max(0, Math.round(12 + 120 * (sample / median - 1))))];
  const most = Math.max(...bins);
  const outline = bins.map((count, bin) => count ? `M${4 * bin} 18v${-1 - 17 * count / most}h3.5V18z` : '').join('');
  return svg('svg', {width: 100, height: 18}, svg('title', {}, `${duration(samples[0])} to ${duration(samples.at(-1))}`),
             svg('line', {class: 'grid', x1: 0, x2: 100, y1: 18, y2: 18}), svg('path', {d: outline, fill: colour(0)}));
}

/** Where an output is wrong. The darker a cell, the more of its elements are. */
function errorMap({output, shape, cell, rows, sampled}) {
  const side = 9;
  const span = (axis, index) => `${index * cell[axis]} to ${Math.min((index + 1) * cell[axis], shape[axis]) - 1}`;
  const mark = (digit, down, across) => svg('rect',
      {x: across * side, y: down * side, width: side, height: side, fill: 'currentColor', opacity: 0.25 + digit / 12},
      svg('title', {}, `rows ${span(0, down)}, columns ${span(1, across)}: ${digit === 9 ? 'all' : `up to ${digit}/8`} wrong`));
  const size = {width: (rows[0]?.length ?? 0) * side, height: rows.length * side};
  const caption = `Where ${output} is wrong: ${shape[0]} ${sampled ? 'sampled ' : ''}rows by ${shape[1]} columns, in cells of ${cell[0]} by ${cell[1]}`;
  return html('figure', {},
      svg('svg', {...size, class: 'error-map bad', role: 'img', 'aria-label': caption},
          rows.map((row, down) => [...row].map((digit, across) => digit > 0 ? mark(Number(digit), down, across) : ''))),
      html('figcaption', {class: 'faint'}, caption));
}

/** A bar for each axis of a wrong output, on which the wrong indices are marked. */
function diagnosis({output, shape, spans, where, how}) {
  const [left, length, height] = [110, 360, 16];
  const bar = (size, axis) => {
    const {start, stop, period, width} = spans.find((span) => span.axis === axis) ?? {start: 0, stop: size, period: 1, width: 1};
    const count = width < period ? Math.ceil((stop - start) / period) : 1;
    const [marks, each] = count === 1 || count > length / 2 ? [1, stop - start] : [count, width];
    const box = (from, span, opacity) => svg('rect',
        {x: left + length * from / size, y: axis * height, width: Math.max(1, length * span / size), height: height - 4, fill: 'currentColor', opacity});
    return [svg('text', {x: 0, y: axis * height + 10, fill: 'currentColor'}, `axis ${axis}: ${size}`), box(0, size, 0.12),
            Array.from({length: marks}, (_, i) => box(start + i * period, each, spans.some((span) => span.axis === axis) ? 0.9 : 0.35))];
  };
  const caption = `${output}: ${where}${how ? `; ${how}` : ''}`;
  return html('figure', {},
      svg('svg', {width: left + length + 1, height: shape.length * height, class: 'diagnosis bad', role: 'img', 'aria-label': caption}, shape.map(bar)),
      html('figcaption', {class: 'faint'}, caption));
}

/** A ratio and its interval, on a logarithmic scale from 1 / reach to reach. */
function whisker([low, value, high], reach) {
  const x = (ratio) => 90 + 90 * Math.min(1, Math.max(-1, Math.log(ratio) / Math.log(reach)));
  return svg('svg', {width: 180, height: 16}, svg('line', {class: 'grid', x1: 90, x2: 90, y1: -4, y2: 20}),
             svg('line', {x1: x(low), x2: x(high), y1: 8, y2: 8, stroke: 'currentColor', 'stroke-width': 2}),
             svg('circle', {cx: x(value), cy: 8, r: 3, fill: 'currentColor'}));
}
