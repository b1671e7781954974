"use strict";
// The table of classes, and the dialog for one class.
const CLASSES_SHOWN = 2000, CONFUSIONS_SHOWN = 5, IMAGES_SHOWN = 8;
const COLUMNS = ["name", "size", "theirs", "ours", "change"];

const openClass = index => go({class: index});
const classButton = (view, index) => el("button", {className: "link", onclick: () => openClass(index)}, view.classes[index]);

// The headings are made once, so that the one in use keeps the keyboard's focus.
function makeHeadings(sortBy) {
  fill($("classes").tHead, el("tr", {}, COLUMNS.map(key =>
    el("th", {className: key === "name" ? "" : "number", onclick: () => sortBy(key)}, el("button", {})))));
}

function showClasses({classes, ours, theirs}, search, sort) {
  const key = sort.replace("-", ""), sign = sort.startsWith("-") ? -1 : 1;
  ["class", "images", theirs.prompts, ours.prompts, "change"].forEach((label, n) => {
    const heading = $("classes").tHead.rows[0].cells[n];
    heading.firstChild.textContent = label;
    heading.ariaSort = COLUMNS[n] !== key ? null : sign > 0 ? "ascending" : "descending";
  });
  const wanted = search.trim().toLowerCase(), {compare} = new Intl.Collator("en", {numeric: true});
  const found = classes.filter(row => row.name.toLowerCase().includes(wanted))
    .sort((a, b) => key === "name" ? sign * compare(a.name, b.name) : !a.size - !b.size || sign * (a[key] - b[key]));
  const shown = found.slice(0, CLASSES_SHOWN);
  const number = (row, text, more = "") => el("td", {className: `number ${more}`}, row.size ? text : "–");
  fill($("classes").tBodies[0], shown.map(row => el("tr", {onclick: () => openClass(row.index)},
    el("td", {}, el("button", {className: "link"}, row.name)), number(row, count(row.size)),
    number(row, row.theirs.toFixed(1)), number(row, row.ours.toFixed(1)),
    number(row, row.change ? signed(row.change, 1) : "0.0", tone(row.change)))));
  $("classes").parentNode.scrollTop = 0;
  fill($("found"), found.length ? `${outOf(shown.length, classes.length, "class", "classes")}.` : `No class here matches “${search.trim()}”.`,
    shown.length < found.length && " Search or sort for the others.",
    wanted && [" ", el("button", {className: "link", onclick: () => go({search: null})}, "Clear the search")]);
}

function confusions(view, set, row) {
  const errors = row.images.filter(image => set.wrong[image] >= 0);
  const groups = largestFirst(groupBy(errors, image => set.wrong[image])), rest = groups.slice(CONFUSIONS_SHOWN);
  const named = groups.slice(0, CONFUSIONS_SHOWN).map(images => `${view.classes[set.wrong[images[0]]]} (${count(images.length)})`);
  return el("p", {className: "confusions"}, el("b", {}, set.prompts), !errors.length ? " made no error." :
    ` took ${plural(errors.length, "image")} for ${named.join(", ")}` + (!rest.length ? "." :
      `, and others (${count(rest.flat().length)}). That names ${outOf(named.length, groups.length, "class", "classes")}.`));
}

function onlyRight(view, winner, loser, row) {
  const images = row.images.filter(image => winner.wrong[image] < 0 && loser.wrong[image] >= 0);
  const shown = images.filter(image => image in view.pictures).slice(0, IMAGES_SHOWN);
  return images.length > 0 && el("div", {className: "only"},
    el("h3", {}, `Only ${winner.prompts} got right: ${outOf(shown.length || images.length, images.length, "image")}`),
    shown.map(image => el("figure", {},
      el("img", {src: `data:image/jpeg;base64,${data.jpegs[view.pictures[image]]}`, alt: row.name}),
      el("figcaption", {}, `${loser.prompts} says ${view.classes[loser.wrong[image]]}`))),
    !shown.length && hint(data.jpegs.length ? "No thumbnail was kept of these." : "This report holds no thumbnails."));
}

function showClass({view, classes, ours, theirs, both}, index) {
  const row = classes[index], sides = [[ours, theirs], [theirs, ours]];
  fill($("class").lastElementChild,
    el("h2", {id: "class-name"}, row.name),
    el("p", {}, !row.size ? "It has no images here." : `${plural(row.size, "image")}. Top-1: ` +
      `${row.ours.toFixed(1)} with ${ours.prompts}, ${row.theirs.toFixed(1)} with ${theirs.prompts}.`),
    both.map(set => set.note && el("p", {className: "note"}, `${set.prompts}: ${set.note}.`)),
    (row.change < 0 ? sides.reverse() : sides).map(([winner, loser]) => onlyRight(view, winner, loser, row)),
    row.size > 0 && [el("h3", {}, "Confusions"), both.map(set => confusions(view, set, row))],
    el("div", {className: "sides"}, both.map(set => sentencesOf(view, set, index))));
}

// Only a single click that begins and ends beside the dialog closes it: not the second half of a
// double click on a class, nor a selection dragged to its edge.
function closeOnBackdrop(dialog, close) {
  const beside = ({clientX: x, clientY: y, target}) => {
    const box = dialog.getBoundingClientRect();
    return target === dialog && (x < box.left || x > box.right || y < box.top || y > box.bottom);
  };
  let began = false;
  dialog.onpointerdown = event => began = beside(event);
  dialog.onmousedown = event => event.detail > 1 && beside(event) && event.preventDefault();
  dialog.onclick = event => event.detail < 2 && (event.target === $("close") || began && beside(event)) && close();
}
