"use strict";
const GAIN = "#1764ab", LOSS = "#d9700f", GREY = "#8a939e";
// Plotly reads tags in its labels, so names and sentences are escaped for it.
const plain = text => String(text).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const wrapped = text => (text.match(/.{1,50}(\s|$)|.{1,50}/gs) || []).map(plain).join("<br>");
const NO_AXIS = {visible: false};

function draw(node, traces, layout, onPoint) {
  const section = node.closest("section");
  if (section) section.hidden = !traces.length;
  if (!traces.length) return;
  const axis = own => ({automargin: true, zeroline: false, ...own});
  Plotly.newPlot(node, traces, {
    margin: {l: 10, r: 10, t: 10, b: 10}, font: {family: "system-ui, sans-serif", size: 13},
    legend: {orientation: "h", y: 1.02, yanchor: "bottom"}, dragmode: false, hovermode: "closest",
    ...layout, xaxis: axis(layout.xaxis), yaxis: axis(layout.yaxis),
  }, {displayModeBar: false, responsive: true});
  if (onPoint) node.on("plotly_click", event => onPoint(event.points[0].customdata));
}

const changeLabel = row => `${plain(row.name)}: ${row.change.toFixed(1)}`;

function drawGains(node, rows, open) {
  const sorted = [...rows].sort((a, b) => b.change - a.change);
  const named = sorted.length * 18 < node.clientWidth;
  draw(node, [{
    type: "bar", y: sorted.map(row => row.change), customdata: sorted.map(row => row.index),
    hovertext: sorted.map(changeLabel), hoverinfo: "text",
    marker: {color: sorted.map(row => row.change > 0 ? GAIN : LOSS), line: {width: 0}},
  }], {
    bargap: sorted.length > 200 ? 0 : 0.15,
    yaxis: {title: {text: "change in top-1, points"}, zeroline: true},
    xaxis: named ? {tickvals: sorted.map((_, n) => n), ticktext: sorted.map(row => plain(row.name.slice(0, 24)))}
                 : {showticklabels: false, title: {text: "classes, by change"}},
  }, open);
}

function drawOffsets(node, ours, theirs) {
  const bars = (set, color) => ({
    type: "bar", name: plain(set.prompts), y: set.offsets, marker: {color},
    x: set.offsets.map((_, n) => n === 9 ? "10+" : String(n + 1)),
  });
  draw(node, [bars(theirs, GREY), bars(ours, GAIN)],
       {xaxis: {type: "category", title: {text: "place among the look-alikes"}}, yaxis: {title: {text: "errors"}}});
}

function drawClassMap(node, points, rows, open) {
  const sizes = rows.map(row => Math.abs(row.change)).sort((a, b) => b - a);
  // One outlier would leave every other class grey.
  const most = sizes[Math.ceil(sizes.length / 20)] || sizes[0] || 1, worthNaming = rows.length > 12 ? sizes[8] : -1;
  draw(node, [{
    mode: "markers+text", x: rows.map(row => points[row.index][0]), y: rows.map(row => points[row.index][1]),
    text: rows.map(row => Math.abs(row.change) > worthNaming ? plain(row.name.slice(0, 24)) : ""),
    textposition: "top center", textfont: {size: 12}, cliponaxis: false,
    customdata: rows.map(row => row.index), hovertext: rows.map(changeLabel), hoverinfo: "text",
    marker: {size: rows.length > 200 ? 6 : 11, color: rows.map(row => row.change), cmin: -most, cmax: most,
             colorscale: [[0, LOSS], [0.5, "#e8e8e8"], [1, GAIN]], line: {width: 0.5, color: GREY}},
  }], {xaxis: NO_AXIS, yaxis: NO_AXIS, margin: {l: 30, r: 30, t: 20, b: 10}}, open);
}

function drawCurve(node, curve, title) {
  const x = curve?.map(point => String(point[0]));
  draw(node, curve ? [{x, y: curve.map(point => 100 * point[1]), mode: "lines+markers", line: {color: GAIN}}] : [],
       {xaxis: {type: "category", title: {text: title}}, yaxis: {title: {text: "top-1"}}});
}

function drawSentenceMap(node, set, classes) {
  const shapes = ["circle", "square", "diamond", "triangle-up", "cross", "x", "star", "hexagon", "triangle-down"];
  const entries = (set?.mapped || []).map(([label, text, question], n) => ({label, text, question, at: set.points[n]}));
  draw(node, [...new Set(entries.map(entry => entry.label))].map(label => {
    const own = entries.filter(entry => entry.label === label);
    const questions = [...new Set(own.map(entry => entry.question))];
    return {
      mode: "markers", name: plain(classes[label].slice(0, 24)), x: own.map(e => e.at[0]), y: own.map(e => e.at[1]),
      hovertext: own.map(e => wrapped(e.text)), hoverinfo: "text",
      marker: {size: 8, opacity: 0.8, symbol: own.map(e => shapes[questions.indexOf(e.question) % shapes.length])},
    };
  }), {xaxis: NO_AXIS, yaxis: NO_AXIS});
}

function drawSweep(node, series, axis) {
  const swept = Object.entries(series).filter(([, points]) => new Set(points.map(p => p[0])).size > 1);
  draw(node, swept.map(([name, points]) => ({
    mode: "lines+markers", name: plain(name), x: points.map(p => plain(p[0])), y: points.map(p => p[1]),
  })), {showlegend: true, xaxis: {type: axis === "temperature" ? "linear" : "category"}, yaxis: {title: {text: "score"}}});
}
