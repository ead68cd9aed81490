// What `assay tune` found: each case's winner, and every configuration of one case.

const configurationText = (configuration) => Object.entries(configuration).map(([key, value]) => `${key}=${value}`).join(' ');
const outcomeTones = {winner: 'good', tie: 'good', failed: 'bad', skipped: 'unsure', unchecked: 'faint'};

function attemptsOf({tuning}) {
  const winner = tuning.attempts.find((attempt) => attempt.outcome === 'winner');
  const order = (attempt) => attempt.outcome === 'failed' || attempt.outcome === 'skipped' ? Infinity : attempt.median_ns;
  const attempts = [...tuning.attempts].sort((a, b) => (b === winner) - (a === winner) || order(a) - order(b) || 0);
  const timed = attempts.filter((attempt) => attempt.median_ns > 0);
  const series = [...groupBy(timed.map((attempt, place) => ({attempt, place})), ({attempt}) => attempt.outcome)].reverse().map(([label, group]) => (
      {label, dots: true, points: group.map(({attempt, place}) => [place + 1, attempt.median_ns, configurationText(attempt.configuration)])}));
  return [
    ...(series.length ? plot(series, {title: 'rank', format: compact}, {title: 'time', format: duration}) : []),
    table('attempts', attempts, [
      {title: 'Outcome', cell: (row) => html('span', {class: outcomeTones[row.outcome] ?? ''}, row.outcome), sortBy: (row) => row.outcome},
      {title: 'Configuration', class: 'id', cell: (row) => configurationText(row.configuration)},
      {title: 'Time', class: 'number', cell: (row) => duration(row.median_ns), sortBy: (row) => row.median_ns},
      {title: 'Against the winner', class: 'number', cell: (row) => winner?.median_ns && row.median_ns ? `×${(row.median_ns / winner.median_ns).toFixed(3)}` : ''},
      {title: 'Reason', class: 'words', cell: (row) => row.reason},
    ], 10),
  ];
}

function showTuning(tuned, singles) {
  if (tuned.length === 0) return;
  const keyOf = (row) => `${row.id} on ${row.report.title}`;
  const chosen = tuned.find((row) => keyOf(row) === view.get('tuned')) ?? tuned[0];
  const link = (row) => html('button', {class: 'link', click: () => {
    setView('tuned', keyOf(row));
    showTuning(tuned, singles);
  }}, row.id);
  const withOutcome = (row, outcome) => row.tuning.attempts.filter((attempt) => attempt.outcome === outcome);
  show('tuning', html('h2', {}, 'Tuning'), singles.map((line) => html('p', {}, line)),
       table('winners', tuned, [
         {title: 'Case', class: 'id', cell: link, sortBy: (row) => row.id},
         {title: 'Device', cell: (row) => row.report.device, sortBy: (row) => row.report.device},
         {title: 'Winner', class: 'words', cell: (row) => withOutcome(row, 'winner').map((attempt) => configurationText(attempt.configuration))},
         {title: 'Time', class: 'number', cell: (row) => duration(row.ns), sortBy: (row) => row.ns},
         {title: 'Ties', class: 'number', cell: (row) => withOutcome(row, 'tie').length},
         {title: 'Failed', class: 'number', cell: (row) => withOutcome(row, 'failed').length},
         {title: 'Tried', class: 'number', cell: ({tuning}) => `${tuning.attempts.length} of ${tuning.configurations}`},
       ]),
       html('p', {class: 'id'}, keyOf(chosen)), attemptsOf(chosen));
}
