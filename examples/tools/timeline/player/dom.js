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
  return Object.assign(html("span", `clipped ${className}`, text), { title: text });
}
