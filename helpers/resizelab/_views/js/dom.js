// Building elements. Strings always go in as text.

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const div = (className, ...children) => make("div", { className }, ...children);
export const span = (className, ...children) => make("span", { className }, ...children);
export const heading = (text) => make("div", { className: "rl-heading", role: "heading", ariaLevel: 3 }, text);
export const button = (text, title, onclick, disabled = false) => make("button", { title, onclick, disabled }, text);

export function chip(words, [background, color]) {
  const element = span("rl-chip", words);
  Object.assign(element.style, { background, color });
  return element;
}

export function table([head, ...rows]) {
  const row = (cells, tag) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const body = make("tbody", {}, ...rows.map((cells) => row(cells, "td")));
  return div("rl-scroll", make("table", {}, make("thead", {}, row(head, "th")), body));
}

// `options` are [value, label] pairs.
export function menu(label, options, chosen, onchange) {
  const items = options.map(([value, text]) => make("option", { selected: value === chosen }, text));
  const select = make("select", { ariaLabel: label }, ...items);
  select.onchange = () => onchange(options[select.selectedIndex][0]);
  return select;
}

// Every menu, box and field has its label in sight.
export const labelled = (text, control) => make("label", {}, ...(control.type === "checkbox" ? [control, text] : [text, control]));

// There is no clipboard outside a secure context, and then `instead` shows the text.
// The notebook gets the keyboard back, as the next keys are those that make a cell and paste into it.
export function copyButton(label, text, instead) {
  const element = button(label, "", async () => {
    element.closest(".jp-Cell")?.focus({ preventScroll: true });
    try {
      await navigator.clipboard.writeText(await text());
      element.textContent = "Copied";
      setTimeout(() => (element.textContent = label), 1500);
    } catch {
      instead();
    }
  });
  element.className = "rl-copy";
  return element;
}

// The class that hides old results comes a moment late: hiding them would only delay quick new ones.
export function markStale(root, isStale) {
  if (isStale === root.classList.contains("rl-stale")) return;
  root.classList.toggle("rl-stale", isStale);
  root.classList.remove("rl-faded");
  clearTimeout(root.fading);
  if (isStale) root.fading = setTimeout(() => root.classList.add("rl-faded"), 300);
}

// Make a parent's children like these, changing only what differs. The browser then styles and lays out only that.
export function patchChildren(parent, children) {
  children.forEach((child, k) => {
    const old = parent.childNodes[k];
    if (!old) parent.append(child);
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (old.nodeType === Node.ELEMENT_NODE) patchElement(old, child);
    else if (old.data !== child.data) old.data = child.data;
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function patchElement(old, element) {
  const isDrawnOn = old.nodeName === "CANVAS"; // it keeps the size that it was given
  for (const name of old.getAttributeNames()) if (!element.hasAttribute(name) && !isDrawnOn) old.removeAttribute(name);
  for (const { name, value } of element.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = element.onclick;
  old.ontoggle = element.ontoggle;
  patchChildren(old, [...element.childNodes]);
}

// The control that had the focus gets it back, known by its label.
export function replaceKeepingFocus(parent, children) {
  const nameOf = (control) => control.ariaLabel ?? control.textContent;
  const focused = parent.contains(document.activeElement) && nameOf(document.activeElement);
  parent.replaceChildren(...children.filter(Boolean));
  const controls = [...parent.querySelectorAll("select, input, button")];
  if (focused) controls.find((control) => nameOf(control) === focused)?.focus({ preventScroll: true });
}
