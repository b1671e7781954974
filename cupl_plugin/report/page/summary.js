"use strict";
// The tables at the top, and the provenance at the foot.

// Of equal scores, a bank by itself comes before its variants.
const bestOf = view => view.sets.filter(set => set.bank_digest)
  .sort((a, b) => b.score - a.score || (b.kind === "bank") - (a.kind === "bank"))[0];
const percent = share => (100 * share).toFixed(2);
const badge = (text, more = "") => el("span", {className: `badge ${more}`}, text);

function interval(gain) {
  const real = gain.low > 0 || gain.high < 0;
  return [el("span", {className: real ? tone(gain.value) : ""}, signed(100 * gain.value, 2)), " ",
    el("span", {className: "hint"}, `(${signed(100 * gain.low, 2)} to ${signed(100 * gain.high, 2)}${real ? "" : ", within noise"})`)];
}

function rowLink(viewId, name, text = name) {
  return el("a", {href: `#${new URLSearchParams({view: viewId, ours: name})}`, onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({view: viewId, ours: name, theirs: null, class: null});
    $("overall").scrollIntoView({block: "center"});
  }}, text);
}

// Each cell carries its heading, so that a table too wide for the window can be shown as cards.
function cards(headings, body) {
  const node = table(headings, body, 1);
  for (const row of node.tBodies[0].rows) {
    [...row.cells].forEach((cell, n) => {
      cell.dataset.heading = headings[n];
      cell.classList.toggle("blank", ["", "–"].includes(cell.textContent));
    });
  }
  return el("div", {className: "fitting"}, node);
}

function fitTables() {
  for (const box of document.querySelectorAll(".fitting")) {
    box.classList.remove("cards");
    box.classList.toggle("cards", box.scrollWidth > box.clientWidth);
  }
}

function showPaper({columns, lines, notes}, views) {
  const plain = views.length === 1 && lines.every(line => line.rows[0].length === 1);
  const best = new Map(views.map(view => [view.id, bestOf(view)?.prompts]));
  const marked = (viewId, name, text) => [rowLink(viewId, name, text), best.get(viewId) === name && [" ", badge("best", "best")]];
  const cell = ({rows, scores, method}, n) => rows[n].length === 1 && rows[n][0][1] === method
    ? marked(...rows[n][0], scores[n]) : [scores[n], rows[n].map(row => el("small", {}, marked(...row)))];
  const several = columns.length > 1;
  if (!plain) fill($("paper"), [...groupBy(lines, line => line.model)].map(([model, own]) => [
    el("h3", {}, model),
    cards(["method", ...columns, ...several ? ["mean"] : [], "difference from standard"], own.map(line => [
      [line.method, line.note && el("small", {className: "note"}, line.note)],
      ...columns.map((_, n) => cell(line, n)), ...several ? [line.mean] : [],
      el("span", {className: tone(line.sign)}, line.gain.replaceAll("-", "−")),
    ])),
  ]), hint(notes.join(" ")));
}

function showRows(view) {
  const best = bestOf(view), baselines = new Set(view.sets.filter(set => set.difference).map(set => set.baseline));
  const from = baselines.size === 1 && [...baselines][0];
  fill($("rows"), el("h3", {}, `${view.dataset} · ${view.model}`),
    cards(["prompts", view.metric, from ? `difference from ${from}` : "difference"], view.sets.map(set => [
      [rowLink(view.id, set.prompts), set === best && [" ", badge("best", "best")],
       view.banks[set.bank_digest]?.fitted && [" ", badge("fitted")],
       set.note && el("small", {className: "note"}, set.note)],
      percent(set.score),
      set.difference && [interval(set.difference), !from && ` from ${set.baseline}`],
    ])));
  fitTables();
}

function showTerms(views) {
  const kinds = new Set(views.flatMap(view => view.sets.map(set => set.kind)));
  for (const bank of views.flatMap(view => Object.values(view.banks))) {
    if (bank.fitted) kinds.add("fitted");
    else if (bank.sentences.some(own => own.some(sentence => sentence[1] !== 1))) kinds.add("weighted");
  }
  for (const term of $("terms").children) term.hidden = !kinds.has(term.dataset.kind);
}

function showDownloads(tables) {
  for (const [suffix, label] of [[".md", "Markdown"], [".tex", "LaTeX"], [".csv", "CSV"]]) {
    const href = URL.createObjectURL(new Blob([tables[suffix]], {type: "text/plain;charset=utf-8"}));
    $("downloads").append(" ", el("a", {href, download: `results${suffix}`}, label));
  }
}

function showProvenance({view, both}) {
  fill($("provenance"), [...new Set([...both, ...view.sets])].map(set => el("details", {open: both.includes(set)},
    el("summary", {}, `${set.prompts}: ${percent(set.score)}`),
    el("pre", {className: "command"}, set.command.split(" ").map((word, n) => [n > 0 && " ", el("span", {}, word)])),
    el("details", {}, el("summary", {}, "How it was made"), el("pre", {}, JSON.stringify(set.facts, null, 2))))),
    view.skipped.length > 0 && el("details", {className: "note"},
      el("summary", {}, `Skipped ${plural(view.skipped.length, "unreadable image")}`), el("pre", {}, view.skipped.join("\n"))));
}
