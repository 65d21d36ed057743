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

// An element with a data-key, or else an id, stands for one thing, wherever it is among its siblings.
const keyOf = (node) => node.dataset?.key ?? (node.id || undefined);

// isHeld reports whether the reader has selected or opened something in a node.
function isHeld(node) {
  const selection = getSelection();
  return node.contains(document.activeElement) || (!selection.isCollapsed && selection.containsNode(node, true));
}

// patch makes the children of shown equal to those of wanted. It leaves alone what
// is the same, so that a selection, the focus and scrolling outlive an update. An
// element with data-lingers that is no longer wanted stays for as long as it is held.
export function patch(shown, wanted) {
  const before = [...shown.childNodes];
  const unused = Map.groupBy(before, (node) => `${node.nodeName} ${keyOf(node)}`);
  const after = [...wanted.childNodes].map((child) => {
    const old = unused.get(`${child.nodeName} ${keyOf(child)}`)?.shift();
    return old ? update(old, child) : child;
  });
  for (const old of [...unused.values()].flat()) {
    if (old.dataset?.lingers !== undefined && isHeld(old)) {
      old.classList.add("past");
      after.splice(before.indexOf(old), 0, old);
    } else {
      old.remove();
    }
  }
  // Moving a node would drop the selection and the focus, so the others move around one that is held.
  let next = shown.firstChild;
  for (const node of after) {
    if (node === next || (node.parentNode === shown && isHeld(node))) next = node.nextSibling;
    else shown.insertBefore(node, next);
  }
}

function update(old, wanted) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.textContent !== wanted.textContent) old.textContent = wanted.textContent;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patch(old, wanted);
  return old;
}

export const panel = (id, title, aside, ...body) =>
  html("section", { id, class: "panel" }, html("header", "", html("h2", "", title), aside && html("span", "aside", aside)), body);

export const empty = (text) => html("p", "empty", text);
