// The only module that makes nodes. A child that is a string becomes a text node,
// so nothing from the cluster is ever parsed as markup.

const SVG = "http://www.w3.org/2000/svg";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}

// The second argument is a class, or an object of attributes.
const attributesOf = (given) => (typeof given === "string" ? { class: given || null } : given);

export const html = (tag, given, ...children) => fill(document.createElement(tag), attributesOf(given), children);
export const svg = (tag, given, ...children) => fill(document.createElementNS(SVG, tag), attributesOf(given), children);

// patch makes the children of shown equal to those of wanted. It leaves alone what
// is the same, so that a selection, the focus and scrolling outlive an update.
export function patch(shown, wanted) {
  const children = [...wanted.childNodes];
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
  children.forEach((child, i) => {
    const old = shown.childNodes[i];
    if (!old) {
      shown.append(child);
    } else if (old.nodeName !== child.nodeName) {
      old.replaceWith(child);
    } else if (child.nodeType === Node.TEXT_NODE) {
      if (old.textContent !== child.textContent) old.textContent = child.textContent;
    } else {
      for (const name of old.getAttributeNames()) {
        if (!child.hasAttribute(name) && name !== "open") old.removeAttribute(name);
      }
      for (const { name, value } of child.attributes) {
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      }
      patch(old, child);
    }
  });
}

export const panel = (id, title, aside, ...body) =>
  html("section", { id, class: "panel" }, html("header", "", html("h2", "", title), aside && html("span", "aside", aside)), body);

export const empty = (text) => html("p", "empty", text);
