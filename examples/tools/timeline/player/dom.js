// Making elements. A string is only ever appended as text, so nothing in a trace becomes markup.
"use strict";

const $ = (id) => document.getElementById(id);

function html(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS($("diagram").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Text that may be too long for its place. The whole of it is in the tooltip. */
function clipped(className, text) {
  return Object.assign(html("bdi", `clipped ${className}`, text), { title: text, dir: "ltr" });
}

/** Marks a client's or a program's text in a sentence. A trace's own such marks never reach the page. */
const foreign = (text) => `\u2068${text}\u2069`;

/** So that no such text, however long, pushes the rest of the sentence out of view. */
function withForeignClipped(sentence) {
  return sentence.split(/[\u2068\u2069]/).map((part, index) => (index % 2 ? clipped("", part) : part));
}
