// The table of functions, the durations and fields of the one that is picked, and the slowest calls.

/**
 * @param {string} name
 * @param {Series} series of a function
 * @param {number} point
 */
function describeFunctionCall(name, {fields: [lengths, objects, fates, ...own]}, point) {
  const ns = lengths.numbers[point];
  const object = objects.texts[point] && ` on ${objects.texts[point]}`;
  return [
    `${name}${object}: ${lengthText({ns: isNaN(ns) ? null : ns, fate: fates.texts[point]})}`,
    ...own.map(({name, texts}) => `${name}: ${texts[point]}`),
  ];
}

/**
 * The readings of one expression, at entries and at exits.
 * @param {string} name
 * @param {Series} series of a function
 * @param {string} expression
 * @returns {Sample[]}
 */
function samplesOf(name, series, expression) {
  const [lengths, objects, , ...own] = series.fields;
  return own.filter(field => withoutMoment(field.name) === expression)
      .flatMap(field => series.times.map((end, point) => ({
                                           time: field.atExit ? end : end - (lengths.numbers[point] || 0),
                                           thread: series.threads[point],
                                           object: objects.texts[point],
                                           text: field.texts[point],
                                           amount: field.numbers[point],
                                           isEnum: field.isEnum,
                                           describe: () => describeFunctionCall(name, series, point),
                                         })));
}

function functionFieldsView() {
  const values = new SamplePlot('Values of the function’s field');
  const title = element('h3');
  let plot = () => {};
  const field = chooser([], () => plot());
  const controls =
      values.plot.controls(element('label', '', 'Field ', field), values.objectControl, values.threadControl());
  const root = element('div', '', title, controls, values.plot.canvas, values.legend, values.status);
  root.id = 'function-fields';
  const show = (/** @type {string} */ name, /** @type {?Series} */ series) => {
    const own = series?.fields.slice(3) ?? [];
    root.hidden = own.length === 0;
    if (!series || own.length === 0) return;
    const picked = field.value;
    const expressions = [...new Set(own.map(({name}) => withoutMoment(name)))];
    title.textContent = `${name}: its fields, by when they were read`;
    setOptions(field, expressions);
    field.selectedIndex = Math.max(expressions.indexOf(picked), 0);
    plot = () => {
      const samples = samplesOf(name, series, field.value);
      values.setSamples(samples, Math.round(samples.length / series.times.length * series.total));
    };
    plot();
  };
  return {root, show};
}

/**
 * @param {?Timeline} timeline
 * @param {string} name
 * @param {Span} span
 */
function markFunctionCall(timeline, name, span) {
  timeline?.mark(span, `${span.name} was in ${name} for ${formatDuration(span.ns)}`);
}

/**
 * @param {?Timeline} timeline
 * @param {?ObjectsView} objects
 */
function functionDetail(timeline, objects) {
  const title = element('h3');
  const histogram = element('div');
  const fields = functionFieldsView();
  let name = '';
  const scatter = new Scatter(
      'Duration of each call of the function', lengthAxis, (series, point) => describeFunctionCall(name, series, point),
      ({times, threads, fields: [lengths, addresses]}, point) => {
        const end_ns = times[point];
        if (objects?.pick(addresses.texts[point], ({calls}) => calls.some(call => call.end_ns === end_ns))) return;
        markFunctionCall(
            timeline, name, {name: nameOf(threads[point]), tid: null, cpu: null, end_ns, ns: lengths.numbers[point]});
      });
  const durations = element(
      'div', '', scatter.plot.controls(scatter.threadControl(), scatter.valueControl()), scatter.plot.canvas,
      scatter.legend, scatter.status);
  const timed = element('div', '', title, element('div', 'pair', histogram, durations));
  const show = (/** @type {FunctionRow} */ row) => {
    name = row.name;
    const series = row.series && unpackSeries(row.series);
    title.textContent = `${name}: each call’s duration, by when it returned`;
    histogram.replaceChildren(histogramTable(row));
    timed.hidden = row.octaves.length === 0;
    durations.hidden = series === null;
    if (series) scatter.setSeries(series, 0, series.fields.length > 3 ? 3 : 0);
    fields.show(name, series);
  };
  return {show, root: element('div', '', timed, fields.root)};
}

/**
 * @param {?Timeline} timeline
 * @param {?ObjectsView} objects
 */
function slowestFunctionsTable(timeline, objects) {
  const calls = report.slowest_functions;
  if (calls.length === 0) return '';
  const headings =
      [{title: 'call'}, ...numberHeadings('took', 'from'), {title: 'thread'}, {title: 'spent'}, {title: 'fields'}];
  const rows = calls.map(call => {
    const name = Object.assign(element('span', '', call.function), {title: call.function});
    const who = named(call.name, call.tid);
    return [name, lengthText(call), formatMoment(startOf(call)), who, call.shares, readingsView(call.fields)];
  });
  const onPick = (/** @type {number} */ place) => {
    const call = calls[place];
    if (objects?.pick(call.object, ({pid}) => pid === null || pid === call.pid)) return;
    markFunctionCall(timeline, call.function, {...call, cpu: null, ns: call.ns ?? 0});
  };
  const list = table(headings, rows, {shown: 5, onPick: timeline || objects ? onPick : undefined});
  return Object.assign(element('div', '', element('h3', '', 'Slowest calls'), list), {id: 'slowest-functions'});
}

/**
 * @param {?Timeline} timeline
 * @param {?ObjectsView} objects
 */
function functionsSection(timeline, objects) {
  const {functions} = report;
  if (functions.length === 0) return null;
  const {range, heading} = sparklineColumn(functions);
  /** @type {[string, 'never_returned' | 'untimed'][]} */
  const outcomes = [['no return', 'never_returned'], ['untimed', 'untimed']];
  const seen = outcomes.filter(([, key]) => functions.some(row => row[key] > 0));
  const headings = [
    {title: 'function'},
    ...numberHeadings('calls', ...seen.map(([title]) => title), 'total', 'min', 'mean', 'p99', 'max'),
    {title: 'spent'},
    heading,
  ];
  const rows = functions.map(row => {
    const counts = [row.count, ...seen.map(([, key]) => row[key])].map(formatCount);
    const times = [row.sum_ns, row.min_ns, row.mean_ns, row.p99_ns, row.max_ns].map(formatDuration);
    const name = Object.assign(element('span', '', row.name), {title: row.name});
    return [name, ...counts, ...times, row.shares, sparkline(row, range)];
  });
  const detail = functionDetail(timeline, objects);
  detail.show(functions[0]);
  return section(
      'functions', 'Functions', note('Click a function to see its calls.'),
      table(headings, rows, {shown: 8, picked: 0, onPick: place => detail.show(functions[place])}),
      cutNote(functions.length, report.function_count, 'longest'), detail.root,
      slowestFunctionsTable(timeline, objects));
}
