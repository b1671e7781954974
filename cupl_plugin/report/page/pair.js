"use strict";
// The two chosen rows. A row's `wrong` holds its answer for each image, or -1 where that was right.
const PAIRS_SHOWN = 25;

function pairOf(view, ours, theirs) {
  const pair = {view, ours, theirs, both: [...new Set([ours, theirs])]};
  if (!ours.wrong || !theirs.wrong) return pair;
  const members = groupBy(view.labels.keys(), image => view.labels[image]);
  pair.classes = view.classes.map((name, index) => {
    const images = members.get(index) || [];
    const share = set => 100 * images.filter(image => set.wrong[image] < 0).length / (images.length || 1);
    const row = {index, name, images, size: images.length, ours: share(ours), theirs: share(theirs)};
    return {...row, change: row.ours - row.theirs};
  });
  return pair;
}

// The row that holds a bank's own sentences and curves, also for its +standard and -flat rows.
const aloneOf = (view, set) => view.sets.find(s => s.kind === "bank" && s.bank_digest === set.bank_digest) || set;

function differenceOf({view, ours, theirs}) {
  const turned = gain => gain && {value: -gain.value, low: -gain.high, high: -gain.low};
  const recorded = (a, b) => b.kind === "standard" ? a.over_standard : a.baseline === b.prompts && a.difference;
  const counted = (a, b) => a.against && Object.hasOwn(a.against, b.prompts) && a.against[b.prompts];
  for (const [find, metric] of [[recorded, view.metric], [counted, view.pairedMetric]]) {
    const gain = find(ours, theirs) || turned(find(theirs, ours));
    if (gain) return {gain, metric};
  }
}

function showOverall(pair) {
  const {view, ours, theirs, both} = pair, found = ours !== theirs && differenceOf(pair);
  const score = set => [el("b", {}, set.prompts), ` ${percent(set.score)}`];
  fill($("overall"), `${view.metric}: `, score(ours), ours === theirs ? ". Choose another row to compare it with." : [
    " against ", score(theirs), ". ",
    found ? [found.metric === view.metric ? "Difference: " : `Difference in ${found.metric}: `, interval(found.gain)]
          : `Difference: ${signed(100 * (ours.score - theirs.score), 2)}. For its interval, run eval with --baseline.`]);
  const why = view.multiLabel ? "An image has several labels here, so there is no single answer to compare by class."
    : "The details folder of these results is missing, so they cannot be compared by class.";
  $("note").textContent = [...both.filter(set => set.note).map(set => `${set.prompts}: ${set.note}.`), pair.classes ? "" : why].join(" ");
}

function showDisagreement({view, ours, theirs}) {
  const answer = (set, image) => set.wrong[image] < 0 ? view.labels[image] : set.wrong[image];
  const differing = [...view.labels.keys()].filter(image => ours.wrong[image] !== theirs.wrong[image]);
  const tally = images => {
    const [a, b] = [ours, theirs].map(set => images.filter(image => set.wrong[image] < 0).length);
    return [images.length, a, b, images.length - a - b].map(count);
  };
  const groups = largestFirst(groupBy(differing, image => `${answer(ours, image)} ${answer(theirs, image)}`));
  const body = groups.slice(0, PAIRS_SHOWN).map(images =>
    [classButton(view, answer(ours, images[0])), classButton(view, answer(theirs, images[0])), ...tally(images)]);
  const rest = groups.slice(PAIRS_SHOWN), [, a, b, neither] = tally(differing);
  $("disagreement").textContent = !differing.length ? "They agree on every image." :
    `They differ on ${plural(differing.length, "image")}. ${ours.prompts} is right on ${a}, ${theirs.prompts} on ${b}, ` +
    `and neither on ${neither}. Below, commonest first: ${outOf(body.length, groups.length, "pair")} of answers.`;
  if (rest.length) body.push([plural(rest.length, "other pair"), "", ...tally(rest.flat())]);
  const headings = [`${ours.prompts} says`, `${theirs.prompts} says`, "images", "first right", "second right", "neither"];
  fill($("pairs"), body.length > 0 && table(headings, body, 2)).scrollTop = 0;
}
