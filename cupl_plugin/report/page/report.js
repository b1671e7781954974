"use strict";
// The address holds the whole view: every control changes the address, and the page follows it.
const SWEEPS = {temperature: "By temperature", llm: "By LLM", model: "By CLIP model"};
let data, now = {};

function go(changes, replace = false) {
  const {view, ours, theirs} = now.pair, address = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries({view: view.id, ours: ours.prompts, theirs: theirs.prompts, ...changes})) {
    if (value === null || value === "") address.delete(key);
    else address.set(key, value);
  }
  if (`#${address}` !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", `#${address}`);
  follow();
}

function chosenRows(address) {
  const view = data.views.find(v => v.id === address.get("view")) || data.views.find(bestOf) || data.views[0];
  const named = name => view.sets.find(set => set.prompts === name);
  const ours = named(address.get("ours")) || bestOf(view) || view.sets.at(-1);
  const other = [named(ours.baseline), ...view.sets].find(set => set && set !== ours);
  return [view, ours, named(address.get("theirs")) || other || ours];
}

function showView(view) {
  $("view").value = view.id;
  for (const id of ["ours", "theirs"]) fill($(id), view.sets.map(set => new Option(set.prompts, set.prompts)));
  showRows(view);
}

function showPair(pair) {
  $("ours").value = pair.ours.prompts;
  $("theirs").value = pair.theirs.prompts;
  $("analysis").hidden = !pair.classes;
  showOverall(pair);
  showProvenance(pair);
  if (!pair.classes) return;
  showDisagreement(pair);
  showTrees(pair);
  drawPair(pair);
}

function follow() {
  const address = new URLSearchParams(location.hash.slice(1)), [view, ours, theirs] = chosenRows(address), before = now;
  const same = before.pair?.ours === ours && before.pair?.theirs === theirs;
  const pair = same ? before.pair : pairOf(view, ours, theirs), search = address.get("search") || "";
  const sort = COLUMNS.includes(address.get("sort")?.replace(/^-/, "")) ? address.get("sort") : "-change";
  const opened = /^\d+$/.test(address.get("class")) ? pair.classes?.[address.get("class")] : undefined;
  now = {pair, search, sort, opened};
  if (before.pair?.view !== view) showView(view);
  if (!same) showPair(pair);
  if ($("search").value !== search) $("search").value = search;
  if (pair.classes && (!same || search !== before.search || sort !== before.sort)) showClasses(pair, search, sort);
  if (!opened) $("class").close();
  else if (opened !== before.opened || !$("class").open) {
    showClass(pair, opened.index);
    if (!$("class").open) $("class").showModal();
    $("class").scrollTop = 0;
  }
}

// On another dataset or model, the comparison stays with the same methods where they are present.
function switchView(view) {
  const like = set => (view.sets.find(s => s.method === set.method && s.prompts === set.prompts) ||
    view.sets.find(s => s.method === set.method))?.prompts ?? null;
  const ours = now.pair.ours.bank_digest && like(now.pair.ours);
  go({view: view.id, ours, theirs: ours && like(now.pair.theirs), class: null});
}

function listen() {
  const close = () => go({class: null});
  $("view").onchange = () => switchView(data.views[$("view").selectedIndex]);
  for (const id of ["ours", "theirs"]) $(id).onchange = () => go({[id]: $(id).value});
  $("search").oninput = () => go({search: $("search").value}, true);
  makeHeadings(key => go({sort: now.sort === key ? `-${key}` : now.sort === `-${key}` || key === "name" ? key : `-${key}`}, true));
  closeOnBackdrop($("class"), close);
  $("class").oncancel = close;
  addEventListener("hashchange", follow);
}

function drawSweeps() {
  for (const axis in SWEEPS) drawSweep($(`sweep-${axis}`), data.sweeps[axis], axis);
}

// What fits, and where names have room, depends on the width.
function redrawOnResize() {
  let width = $("summary").clientWidth, timer;
  new ResizeObserver(() => {
    if (width === $("summary").clientWidth) return;
    width = $("summary").clientWidth;
    fitTables();
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (now.pair.classes) drawPair(now.pair);
      drawSweeps();
    }, 100);
  }).observe($("summary"));
}

async function start() {
  const text = atob($("data").textContent), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  data.jpegs = JSON.parse($("jpegs").textContent);
  showPaper(data.table, data.views);
  showTerms(data.views);
  showDownloads(data.tables);
  fill($("view"), data.views.map(v => new Option(`${v.dataset} · ${v.model}`, v.id)));
  fill($("sweeps"), Object.entries(SWEEPS).map(([axis, title]) => el("section", {}, el("h2", {}, title),
    el("div", {className: "plot", id: `sweep-${axis}`}), el("ul", {className: "legend"}))));
  listen();
  follow();
  drawSweeps();
  redrawOnResize();
  document.body.dataset.ready = "yes";
}
start();
