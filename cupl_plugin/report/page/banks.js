"use strict";
// A bank's sentences, and a hierarchy's tree.
const NAMES_SHOWN = 8;

const someNames = names => names.slice(0, NAMES_SHOWN).join(", ") +
  (names.length > NAMES_SHOWN ? ` and ${count(names.length - NAMES_SHOWN)} more` : "");

function levelHeading(bank, index, level) {
  const groups = bank.tree.filter(group => group.numbers.includes(index)), asked = bank.asked[index];
  // A group whose reply listed nothing gave no level, and then only the question tells which is which.
  const group = level > 0 && groups.length === Object.keys(asked).length - 1 && groups[level - 1];
  const against = group && group.classes.filter((_, n) => group.numbers[n] !== index);
  return [el("h4", {}, `Level ${level}`, group ? `: written against ${someNames(against)}` : !level && ": the class by itself"),
    asked[level] && hint(`Asked: ${asked[level]}`)];
}

function sentenceTable(sentences, weighted) {
  const rows = [...sentences].sort((a, b) => b[1] - a[1]);
  return weighted ? table(["sentence", "weight"], rows.map(([text, weight]) => [text, +weight.toPrecision(3)]), 1)
    : el("ul", {}, rows.map(([text]) => el("li", {}, text)));
}

function sentencesOf(view, set, index) {
  const bank = view.banks[set.bank_digest];
  if (!bank) {
    const sample = (set.mapped || []).filter(([label]) => label === index).map(([, text]) => [text, 1]);
    const all = set.sentences / view.classes.length;
    return sample.length > 0 && el("div", {}, el("h3", {}, `${set.prompts}: `,
      Number.isInteger(all) ? outOf(sample.length, all, "sentence") : "some sentences"), sentenceTable(sample));
  }
  const own = bank.sentences[index], weighted = !bank.fitted && own.some(sentence => sentence[1] !== 1);
  const levels = bank.asked && set.kind === "bank" && [...groupBy(own, sentence => sentence[2])].sort((a, b) => a[0] - b[0]);
  return el("div", {}, el("h3", {}, `${set.prompts}: ${outOf(own.length, bank.totals[index], "sentence")}`),
    bank.fitted && hint("This bank is fitted: its vector for the class scores, not these sentences. The fit started from them."),
    set.kind === "pooled" && hint("They are averaged with the standard templates."),
    set.kind === "flat" && hint("The sentences of all levels are averaged."),
    weighted && hint("A weight of 3 counts as three copies of the sentence; 0 leaves it out."),
    levels ? levels.map(([level, some]) => [levelHeading(bank, index, level), sentenceTable(some, weighted)])
           : sentenceTable(own, weighted));
}

function treeOf(view, bank) {
  const root = el("div", {}), way = [[0, root]];
  for (const {depth, classes, numbers, summary} of bank.tree) {
    const members = classes.map((name, n) => [n > 0 && ", ", numbers[n] === null ? name : classButton(view, numbers[n])]);
    const node = el("details", {},
      el("summary", {}, someNames(classes), summary && el("small", {className: "hint"}, summary)),
      el("p", {}, `Level ${depth} of each was written against the others${summary ? ", given that summary" : ""}: `, members));
    while (way.at(-1)[0] >= depth) way.pop();  // Parents come first.
    way.at(-1)[1].append(node);
    way.push([depth, node]);
  }
  return root;
}

function showTrees({view, both}) {
  const grown = [...new Set(both.map(set => aloneOf(view, set)))].filter(set => view.banks[set.bank_digest]?.tree.length);
  $("tree").closest("section").hidden = !grown.length;
  fill($("tree"), grown.map(set => [el("h3", {}, set.prompts), treeOf(view, view.banks[set.bank_digest])]));
}
