"use strict";
const $ = id => document.getElementById(id);
const signed = (value, digits) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(digits);
const count = value => value.toLocaleString("en");
const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
const outOf = (shown, all, ...words) => (shown < all ? `${count(shown)} of ` : "") + plural(all, ...words);
const tone = change => change > 0 ? "gain" : change < 0 ? "loss" : "";
const sum = values => values.reduce((total, value) => total + value, 0);
const shortened = (text, most) => [...text].length > most ? `${[...text].slice(0, most - 1).join("").trimEnd()}…` : text;

// Children that are strings become text nodes: nothing from a bank is ever read as markup.
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

const el = (tag, properties, ...children) => fill(Object.assign(document.createElement(tag), properties), children);
const hint = (...children) => el("p", {className: "hint"}, children);

function table(headings, body, firstNumber) {
  const cells = (tag, row) => el("tr", {}, row.map((c, n) => el(tag, {className: n >= firstNumber ? "number" : ""}, c)));
  return el("table", {}, el("thead", {}, cells("th", headings)), el("tbody", {}, body.map(row => cells("td", row))));
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    (groups.get(key) || groups.set(key, []).get(key)).push(item);
  }
  return groups;
}

const largestFirst = groups => [...groups.values()].sort((a, b) => b.length - a.length);
