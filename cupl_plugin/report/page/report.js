"use strict";
const $ = id => document.getElementById(id);
const signed = (value, digits) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(digits);
const count = value => value.toLocaleString("en");
const tone = change => change > 0 ? "gain" : change < 0 ? "loss" : "";
let data, view, ours, theirs, rows, order = {key: "change", sign: -1};

// Children that are strings become text nodes: nothing from a bank is ever read as markup.
function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(child => child || child === 0));
  return node;
}

function table(headings, body, firstNumber) {
  const cells = (tag, row) => el("tr", {}, row.map((c, n) => el(tag, {className: n >= firstNumber ? "number" : ""}, c)));
  return el("table", {}, el("thead", {}, cells("th", headings)), el("tbody", {}, body.map(row => cells("td", row))));
}

function scoreCell(set) {
  const gain = set.difference, real = gain && (gain.low > 0 || gain.high < 0);
  return el("div", {}, el("span", {}, (100 * set.score).toFixed(2)),
    gain && el("span", {className: real ? tone(gain.value) : ""}, signed(100 * gain.value, 2)),
    gain && el("span", {className: "hint"},
      `${signed(100 * gain.low, 2)} to ${signed(100 * gain.high, 2)}${real ? "" : ", within noise"}`),
    set.note && el("small", {className: "note"}, set.note));
}

function showSummary() {
  for (const model of new Set(data.views.map(v => v.model))) {
    const views = data.views.filter(v => v.model === model);
    // Jobs are named DATASET-RECIPE; without the dataset, their rows line up across datasets.
    const rowName = (v, set) => {
      const names = v.sets.filter(s => s.bank_digest).map(s => s.prompts);
      const prefix = set.prompts.slice(0, set.prompts.indexOf("-") + 1);
      const shared = views.length > 1 && set.bank_digest && v.dataset.includes(prefix.slice(0, -1));
      return shared && names.every(name => name.startsWith(prefix)) ? set.prompts.slice(prefix.length) : set.prompts;
    };
    const names = [...new Set(views.flatMap(v => v.sets.map(set => rowName(v, set))))];
    const headings = views.map(v => el("div", {}, v.dataset, el("div", {className: "hint"}, v.metric)));
    const body = names.map(name => [name, ...views.map(v => v.sets.filter(s => rowName(v, s) === name).map(scoreCell))]);
    $("summary").append(el("h3", {}, model), el("div", {className: "scroll"}, table(["prompts", ...headings], body)));
  }
  for (const [suffix, label] of [[".md", "Markdown"], [".csv", "CSV"], [".tex", "LaTeX"]]) {
    const href = URL.createObjectURL(new Blob([data.tables[suffix]], {type: "text/plain;charset=utf-8"}));
    $("downloads").append(el("a", {href, download: `results${suffix}`}, label));
  }
}

function showClasses() {
  const columns = {name: "class", size: "images", theirs: theirs.prompts, ours: ours.prompts, change: "change"};
  $("classes").tHead.replaceChildren(el("tr", {}, Object.entries(columns).map(([key, label]) => el("th", {
    className: key === "name" ? "" : "number",
    ariaSort: key !== order.key ? null : order.sign > 0 ? "ascending" : "descending",
    onclick() {
      order = {key, sign: key === order.key ? -order.sign : key === "name" ? 1 : -1};
      showClasses();
    },
  }, el("button", {}, label)))));
  const wanted = $("search").value.trim().toLowerCase(), {key, sign} = order;
  const shown = rows.filter(row => row.name.toLowerCase().includes(wanted))
    .sort((a, b) => sign * (key === "name" ? a.name.localeCompare(b.name) : a[key] - b[key]));
  const number = (text, more = "") => el("td", {className: `number ${more}`}, text);
  $("classes").tBodies[0].replaceChildren(...shown.map(row => el("tr", {onclick: () => openClass(row.index)},
    el("td", {}, el("button", {}, row.name)), number(count(row.size)),
    number(row.size ? row.theirs.toFixed(1) : "–"), number(row.size ? row.ours.toFixed(1) : "–"),
    number(row.size ? signed(row.change, 1) : "–", tone(row.change)))));
}

function sentenceTable(bank, index) {
  const own = [...bank.sentences[index]].sort((a, b) => a[2] - b[2] || b[1] - a[1]);
  const extra = [own.some(s => s[1] !== 1) && ["weight", 1], bank.levels && ["level", 2]].filter(Boolean);
  return table(["sentence", ...extra.map(e => e[0])], own.map(s => [s[0], ...extra.map(e => s[e[1]])]), 1);
}

function openClass(index) {
  const row = rows[index], bank = view.banks[ours.bank_file];
  const pictures = (fixed, title, verb) => {
    const own = ours.examples.filter(example => example.label === index && example.fixed === fixed);
    return own.length ? [el("h3", {}, title), ...own.map(example => el("figure", {},
      el("img", {src: `data:image/jpeg;base64,${example.jpeg}`, alt: row.name}),
      el("figcaption", {}, `${verb} ${view.classes[example.wrong]}`)))] : [];
  };
  const confused = set => el("p", {}, el("b", {}, `${set.prompts}: `),
    set.confusions[index].map(([other, times]) => `${view.classes[other]} (${times})`).join(", ") || "nothing");
  $("class").lastElementChild.replaceChildren(el("div", {},
    el("h2", {}, row.name),
    el("p", {}, `${count(row.size)} images: ${row.ours.toFixed(1)} with ${ours.prompts}, ` +
      `${row.theirs.toFixed(1)} with ${theirs.prompts}.`),
    ours.note && el("p", {className: "note"}, `${ours.prompts} ${ours.note}.`),
    el("h3", {}, "Taken for"), confused(ours), theirs !== ours && confused(theirs),
    pictures(true, "Fixed, against the standard templates", "was"),
    pictures(false, "Broken, against the standard templates", "now"),
    bank && [el("h3", {}, "The bank's sentences"), sentenceTable(bank, index)]));
  $("class").showModal();
}

function showDisagreement() {
  const a = view.sets.indexOf(ours), b = view.sets.indexOf(theirs);
  const [first, second] = a > b ? [ours, theirs] : [theirs, ours];
  const found = view.disagreements[Math.max(a, b)][Math.min(a, b)];
  $("disagreement").textContent = !found?.total ? "They agree on every image." :
    `They differ on ${count(found.total)} images. ${first.prompts} is right on ${count(found.ours)}, ` +
    `${second.prompts} on ${count(found.theirs)}, and neither on ${count(found.total - found.ours - found.theirs)}.`;
  const headings = [`${first.prompts} says`, `${second.prompts} says`, "images", "first is right", "second is right"];
  const body = found?.pairs.map(([x, y, ...counts]) => [view.classes[x], view.classes[y], ...counts]);
  $("pairs").replaceChildren(body?.length ? table(headings, body, 2) : "");
}

function showPair() {
  ours = view.sets[$("ours").selectedIndex];
  theirs = view.sets[$("theirs").selectedIndex];
  $("note").textContent = [...new Set([ours, theirs])].filter(s => s.note).map(s => `${s.prompts} ${s.note}.`).join(" ");
  $("analysis").hidden = !view.classes;
  if (!view.classes) return;
  rows = view.classes.map((name, index) => {
    const size = view.sizes[index], share = set => 100 * set.right[index] / (size || 1);
    return {index, name, size, ours: share(ours), theirs: share(theirs), change: share(ours) - share(theirs)};
  });
  showClasses();
  showDisagreement();
  const alone = view.sets.find(set => set.bank_file === ours.bank_file && set.mapped.length);
  const tree = view.banks[ours.bank_file]?.tree || [], scored = rows.filter(row => row.size);
  $("tree").closest("section").hidden = !tree.length;
  $("tree").replaceChildren(...tree.map(line =>
    el("li", {style: `margin-left: ${line.search(/\S/) * 10}px`}, line.trim().slice(2))));
  drawGains($("gains"), scored, openClass);
  drawOffsets($("offsets"), ours, theirs);
  drawClassMap($("class-map"), view.map, scored, openClass);
  drawCurve($("curve-questions"), alone?.curves.questions, "questions");
  drawCurve($("curve-sentences"), alone?.curves.sentences, "sentences a question");
  drawSentenceMap($("sentence-map"), alone, view.classes);
}

function showView() {
  view = data.views[$("view").selectedIndex];
  for (const id of ["ours", "theirs"]) $(id).replaceChildren(...view.sets.map(set => new Option(set.prompts)));
  $("ours").selectedIndex = Math.max(0, view.sets.findIndex(set => set.bank_digest));
  $("provenance").replaceChildren(...view.sets.map(set => {
    const {bank_digest, provenance, precision, cut_sentences, versions} = set;
    const facts = {bank_digest: bank_digest ?? undefined, ...provenance, precision, cut_sentences, versions};
    return el("details", {}, el("summary", {}, set.prompts),
      el("pre", {}, set.command), el("pre", {}, JSON.stringify(facts, null, 2)));
  }), ...view.skipped.map(why => el("p", {className: "note"}, `Skipped ${why}`)));
  showPair();
}

async function start() {
  const text = atob($("data").textContent), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  showSummary();
  $("view").append(...data.views.map(v => new Option(`${v.dataset} · ${v.model}`)));
  $("view").onchange = showView;
  $("ours").onchange = $("theirs").onchange = showPair;
  $("search").oninput = showClasses;
  $("class").onclick = event => event.target === $("class") && $("class").close();
  showView();
  for (const [axis, title] of [["temperature", "By temperature"], ["llm", "By LLM"], ["model", "By CLIP model"]]) {
    const plot = el("div", {className: "plot", id: `sweep-${axis}`});
    $("sweeps").append(el("section", {}, el("h2", {}, title), plot));
    drawSweep(plot, data.sweeps[axis], axis);
  }
  document.body.dataset.ready = "yes";
}
start();
