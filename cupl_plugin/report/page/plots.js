"use strict";
const GAIN = "#1764ab", LOSS = "#d9700f", GREY = "#8a939e", NO_AXIS = {visible: false};
const FONT = "system-ui, sans-serif", MAPPED_CLASSES = 6, NAMED_CLASSES = 30;
// Plotly reads tags in its labels, so names and sentences are escaped for it.
const plain = text => String(text).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const wrapped = (text, most = 45) =>
  (text.match(new RegExp(`.{1,${most}}(\\s|$)|.{1,${most}}`, "gsu")) || []).map(plain).join("<br>");
const changeLabel = row => `${wrapped(row.name)}: ${signed(row.change, 1)}`;

function shown(node, present) {
  node.closest("section").hidden = !present;
  return present;
}

function draw(node, traces, layout, onPoint) {
  const axis = own => ({automargin: true, zeroline: false, fixedrange: true, ...own});
  Plotly.newPlot(node, traces, {
    width: node.clientWidth, height: node.clientHeight,
    margin: {l: 10, r: 10, t: 10, b: 10}, font: {family: FONT, size: 13},
    legend: {orientation: "h", y: 1.02, yanchor: "bottom"}, dragmode: false, hovermode: "closest",
    ...layout, xaxis: axis(layout.xaxis), yaxis: axis(layout.yaxis),
  }, {displayModeBar: false, doubleClick: false});
  if (onPoint) node.on("plotly_click", event => onPoint(event.points[0].customdata));
}

function drawGains(node, rows) {
  const sorted = [...rows].sort((a, b) => b.change - a.change), room = (node.clientWidth - 70) / sorted.length;
  const names = sorted.map(row => shortened(row.name, 18)), level = names.every(name => name.length * 8 < room);
  // Past a bar a pixel, every nth bar draws the same outline.
  const step = Math.ceil(1 / room), bars = sorted.filter((_, n) => n % step === 0 || n === sorted.length - 1);
  draw(node, [{
    type: "bar", y: bars.map(row => row.change), customdata: bars.map(row => row.index),
    hovertext: bars.map(changeLabel), hoverinfo: "text",
    marker: {color: bars.map(row => row.change > 0 ? GAIN : LOSS), line: {width: 0}},
  }], {
    bargap: room < 5 ? 0 : 0.15,
    yaxis: {title: {text: "change in top-1"}, zeroline: true},
    xaxis: room > 16 ? {tickvals: [...names.keys()], ticktext: names.map(plain), tickangle: level ? 0 : -90}
                     : {showticklabels: false, title: {text: "classes, by change"}},
  }, openClass);
}

function drawOffsets(node, {view, classes, ours, theirs}) {
  const pictured = classes.filter(row => row.size).length;
  const places = [..."123456789", "10+"].slice(0, classes.length > pictured ? 10 : pictured - 1);
  const bars = (set, color) =>
    ({type: "bar", name: plain(shortened(set.prompts, 36)), x: places, y: set.offsets, marker: {color}});
  $("placed").textContent = view.placed < pictured ? `For ${outOf(view.placed, pictured, "class", "classes")}.` : "";
  draw(node, [bars(theirs, GREY), bars(ours, GAIN)],
       {xaxis: {type: "category", title: {text: "place among the look-alikes"}}, yaxis: {title: {text: "errors"}}});
}

// Largest change first, each name goes beside its point wherever it covers no other name or changed point.
function placedNames(rows, pixel, width, height) {
  const ruler = Object.assign(document.createElement("canvas").getContext("2d"), {font: `12px ${FONT}`});
  const worthy = rows.filter(row => row.change || rows.length <= NAMED_CLASSES / 2)
    .sort((a, b) => Math.abs(b.change) - Math.abs(a.change)).slice(0, NAMED_CLASSES);
  const taken = worthy.map(pixel).map(([x, y]) => ({x, y, half: 3, tall: 3})), names = [];
  for (const row of worthy) {
    const text = shortened(row.name, 20), half = ruler.measureText(text).width / 2 + 4, tall = 9.5, [x, y] = pixel(row);
    const inside = Math.min(Math.max(x, half), width - half);
    const place = [{x: inside, y: y + 15}, {x: inside, y: y - 15}, {x: x + half + 5, y}, {x: x - half - 5, y}].find(at =>
      at.x >= half && at.x <= width - half && at.y > tall && at.y < height - tall &&
      taken.every(box => Math.abs(box.y - at.y) > box.tall + tall || Math.abs(box.x - at.x) > box.half + half));
    if (!place) continue;
    taken.push({...place, half, tall});
    names.push({...place, text: plain(text), showarrow: false, font: {size: 12}, bgcolor: "#ffffffe6", borderpad: 0});
  }
  return names;
}

function drawClassMap(node, points, rows) {
  const {clientWidth: width, clientHeight: height} = node, sizes = rows.map(row => Math.abs(row.change)).sort((a, b) => b - a);
  const scales = [width, height].map((length, axis) => {
    const values = rows.map(row => points[row.index][axis]).sort((a, b) => a - b), span = values.at(-1) - values[0];
    return value => span ? 28 + (length - 56) * (value - values[0]) / span : length / 2;
  });
  const pixel = row => scales.map((scale, axis) => scale(points[row.index][axis]));
  const most = sizes[Math.ceil(sizes.length / 20)] || sizes[0] || 1;  // One outlier would leave the rest grey.
  const dots = [...rows].sort((a, b) => Math.abs(a.change) - Math.abs(b.change)).slice(-CLASSES_SHOWN);
  node.previousElementSibling.lastElementChild.textContent =
    dots.length < rows.length ? `It shows the ${outOf(dots.length, rows.length, "class", "classes")} that changed most.` : "";
  draw(node, [{
    mode: "markers", x: dots.map(row => pixel(row)[0]), y: dots.map(row => pixel(row)[1]),
    customdata: dots.map(row => row.index), hovertext: dots.map(changeLabel), hoverinfo: "text",
    marker: {size: rows.length > 200 ? 6 : 11, color: dots.map(row => row.change), cmin: -most, cmax: most,
             colorscale: [[0, LOSS], [0.5, "#e8e8e8"], [1, GAIN]], line: {width: 0.5, color: GREY}},
  }], {
    xaxis: {...NO_AXIS, range: [0, width]}, yaxis: {...NO_AXIS, range: [0, height]}, margin: {l: 0, r: 0, t: 0, b: 0},
    annotations: placedNames(rows, pixel, width, height),
  }, openClass);
}

function drawCurves(node, {view, both}, axis, title) {
  const sets = [...new Set(both.map(set => aloneOf(view, set)))].filter(set => set.curves?.[axis]);
  if (!shown(node, sets.length)) return;
  const most = sets[0].curveImages, counts = sets.flatMap(set => set.curves[axis].map(point => point[0]));
  node.previousElementSibling.lastElementChild.textContent = most < view.labels.length ? `, on ${outOf(most, view.labels.length, "image")}` : "";
  draw(node, sets.map(set => ({
    name: plain(shortened(set.prompts, 36)), mode: "lines+markers", line: {color: set === aloneOf(view, both[0]) ? GAIN : GREY},
    x: set.curves[axis].map(point => String(point[0])), y: set.curves[axis].map(point => 100 * point[1]),
  })), {
    showlegend: true, yaxis: {title: {text: "top-1"}},
    xaxis: {type: "category", categoryarray: [...new Set(counts)].sort((a, b) => a - b).map(String), title: {text: title}},
  });
}

// The points along their two main axes, by power iteration.
function onTwoAxes(points) {
  const dot = (a, b) => sum(a.map((value, n) => value * b[n]));
  const combined = (weights, rows) => rows[0].map((_, n) => dot(weights, rows.map(row => row[n])));
  const centre = combined(points.map(() => 1 / points.length), points);
  let rest = points.map(point => point.map((value, n) => value - centre[n]));
  return [0, 1].map(() => {
    let axis = centre.map((_, n) => 1 / (n + 1));
    for (let round = 0; round < 20; round++) {
      const next = combined(rest.map(point => dot(point, axis)), rest), length = Math.hypot(...next) || 1;
      axis = next.map(value => value / length);
    }
    const along = rest.map(point => dot(point, axis));
    rest = rest.map((point, p) => point.map((value, n) => value - along[p] * axis[n]));
    return along;
  });
}

function drawSentenceMap(node, {view, classes, both}) {
  const shapes = ["circle", "square", "diamond", "triangle-up", "cross", "x", "star", "hexagon", "triangle-down"];
  const sets = [...new Set(both.map(set => aloneOf(view, set)))].filter(set => set.mapped);
  const byClass = groupBy(sets.flatMap(set => set.mapped.map(([label, text, question, at]) => ({set, label, text, question, at}))),
                          entry => entry.label);
  const chosen = classes.filter(row => byClass.has(row.index))
    .sort((a, b) => Math.abs(b.change) - Math.abs(a.change)).slice(0, MAPPED_CLASSES);
  if (!shown(node, chosen.length)) return;
  const entries = chosen.flatMap(row => byClass.get(row.index)), [x, y] = onTwoAxes(entries.map(entry => entry.at));
  entries.forEach((entry, n) => Object.assign(entry, {x: x[n], y: y[n]}));
  const fitted = both.filter(set => view.banks[set.bank_digest]?.fitted);
  $("marks").textContent = [...sets.map((set, n) => `${n ? "Hollow" : "Filled"}: ${set.prompts}.`),
    ...fitted.map(set => `${set.prompts} scores with fitted vectors, so its sentences are not shown.`)].join(" ");
  draw(node, chosen.map(row => {
    const own = byClass.get(row.index), questions = [...new Set(own.map(e => e.question))];
    const symbol = e => shapes[questions.indexOf(e.question) % shapes.length] + (e.set === sets[0] ? "" : "-open");
    return {
      mode: "markers", name: plain(shortened(row.name, 20)), x: own.map(e => e.x), y: own.map(e => e.y),
      hovertext: own.map(e => wrapped(`${e.set.prompts}: ${e.text}`)), hoverinfo: "text",
      marker: {size: 8, opacity: 0.8, symbol: own.map(symbol)},
    };
  }), {showlegend: true, xaxis: NO_AXIS, yaxis: NO_AXIS});
}

function drawPair(pair) {
  const scored = pair.classes.filter(row => row.size);
  drawGains($("gains"), scored);
  drawOffsets($("offsets"), pair);
  drawClassMap($("class-map"), pair.view.map, scored);
  drawCurves($("curve-questions"), pair, "questions", "questions");
  drawCurves($("curve-sentences"), pair, "sentences", "sentences a question");
  drawSentenceMap($("sentence-map"), pair);
}

// The series are named below the plot, where long names can wrap.
function drawSweep(node, series, axis) {
  const colours = [GAIN, LOSS, "#2a8a4a", "#a03c8c", "#6b5b1e", "#0f8f9e", "#c2362f", GREY], dashes = ["solid", "dash", "dot"];
  const swept = Object.entries(series).filter(([, points]) => points.length > 1);
  if (!shown(node, swept.length)) return;
  const line = n => ({color: colours[n % colours.length], dash: dashes[Math.floor(n / colours.length) % dashes.length]});
  const numeric = axis === "temperature", values = [...new Set(swept.flatMap(([, points]) => points.map(p => p[0])))];
  const letters = Math.max(6, Math.floor((node.clientWidth - 80) / values.length / 9));
  draw(node, swept.map(([name, points], n) => ({
    mode: "lines+markers", line: line(n), hoverinfo: "text", hovertext: points.map(p => wrapped(`${name}, ${p[0]}: ${p[1]}`)),
    x: points.map(p => numeric ? +p[0] : values.indexOf(p[0])), y: points.map(p => p[1]),
  })), {
    showlegend: false, yaxis: {title: {text: "score"}},
    xaxis: numeric ? {} : {range: [-0.5, values.length - 0.5], tickvals: [...values.keys()], tickangle: 0,
                           ticktext: values.map(value => wrapped(value, letters))},
  });
  fill(node.nextElementSibling, swept.map(([name], n) => el("li", {},
    el("span", {style: `color: ${line(n).color}`}, {solid: "━━ ", dash: "╍╍ ", dot: "┅┅ "}[line(n).dash]), name)));
}
