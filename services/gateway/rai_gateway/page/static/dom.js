// Building and updating the page. A string becomes a text node or an attribute's value, and never markup.

const nodesIn = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (name === "style") for (const pair of Object.entries(value)) node.style.setProperty(...pair);
    else if (value || value === 0) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...nodesIn(children));
  return node;
}

export const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Changes only what differs, so that a refresh keeps focus and selection. Handlers are not carried over. */
export function update(parent, ...children) {
  const link = parent.contains(document.activeElement) && document.activeElement.getAttribute("href");
  patch(parent, el("div", {}, children));
  if (link && document.activeElement.getAttribute("href") !== link) {
    parent.querySelector(`[href="${CSS.escape(link)}"]`)?.focus({ preventScroll: true }); // its row has moved
  }
}

function patch(parent, model) {
  const wanted = [...model.childNodes];
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.nodeName !== node.nodeName || !node.attributes) old.replaceWith(node);
    else {
      for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of node.attributes) {
        if (name === "style") old.style.cssText = value; // the policy forbids setting it as an attribute
        else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      }
      patch(old, node);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}
