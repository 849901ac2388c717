// A text area over numbered, highlighted lines. The kernel highlights; a line that it has not seen yet is plain.
import { div, make, span } from "../../../_views/js/dom.js";

const INDENT = "    ";

// How many items two sequences have in common at their start, and how many more at their end.
function sharedEnds(before, after) {
  const shorter = Math.min(before.length, after.length);
  let start = 0;
  let tail = 0;
  while (start < shorter && before[start] === after[start]) start++;
  while (tail < shorter - start && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return { start, tail };
}

// For each line of the old text, its number in the new, where the two have the same start or end.
function renumbering(oldText, newText) {
  const [before, after] = [oldText, newText].map((text) => text.split("\n"));
  const { start, tail } = sharedEnds(before, after);
  return (line) => {
    if (line <= start) return line;
    return line > before.length - tail ? line + after.length - before.length : null;
  };
}

export class Editor {
  html = new Map(); // from a line's text to the same, highlighted
  marks = { source: "", shares: new Map(), ran: [] };
  edited = [];
  chosen = null; // in the numbering of the text that ran

  // `handlers` has edited(), chose(line) and step(direction). It is read-only until it is given a text.
  constructor(handlers) {
    this.area = make("textarea", { spellcheck: false, readOnly: true, ariaLabel: "The decomposition's source" });
    this.lines = make("div", { className: "rl-gutter", tabIndex: 0, role: "group", ariaLabel: "The lines. Up and down step through the run." });
    this.element = div("rl-editor", div("rl-text", this.lines, this.area));
    const choose = (line) => handlers.chose(renumbering(this.text, this.marks.source)(line));
    this.edit = () => {
      this.draw();
      handlers.edited();
    };
    this.area.oninput = this.edit;
    this.area.onclick = () => choose(this.upToCaret.length);
    this.area.onkeyup = (event) => !event.altKey && /^(Arrow|Page)(Up|Down)/.test(event.key) && this.area.onclick();
    this.lines.onclick = (event) => choose(Number(event.target.closest("[data-line]")?.dataset.line));
    this.element.onkeydown = (event) => this.onKey(event, handlers);
  }

  get text() {
    return this.area.value;
  }

  get upToCaret() {
    return this.text.slice(0, this.area.selectionStart).split("\n");
  }

  onKey(event, handlers) {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const isTyping = event.target === this.area && !this.area.readOnly;
    if (direction && (event.altKey || !isTyping)) {
      handlers.step(direction);
    } else if (event.key === "Enter" && isTyping) {
      const line = this.upToCaret.at(-1);
      this.type(`\n${line.match(/^ */)[0]}${line.trimEnd().endsWith(":") ? INDENT : ""}`);
    } else if (event.key === "Tab" && isTyping && !event.shiftKey && this.area.selectionStart === this.area.selectionEnd) {
      this.type(INDENT);
    } else if (event.key === "Escape" && isTyping) {
      this.lines.focus({ preventScroll: true });
    } else {
      return;
    }
    event.preventDefault();
  }

  // Only this way of changing the text can be undone.
  type(text) {
    document.execCommand(text ? "insertText" : "delete", false, text);
  }

  // As one edit of the part that differs.
  replaceWith(text) {
    const old = this.text;
    if (old === text) return;
    const { start, tail } = sharedEnds(old, text);
    this.area.focus({ preventScroll: true });
    this.area.setSelectionRange(start, old.length - tail);
    this.area.oninput = null; // the browser tells of each line by itself
    this.type(text.slice(start, text.length - tail));
    this.area.oninput = this.edit;
    this.edit();
    this.scrollTo(text.slice(0, start).split("\n").length);
  }

  highlight({ source, html, edited }) {
    source.split("\n").forEach((line, k) => this.html.set(line, html[k] ?? ""));
    this.edited = edited;
    this.draw();
  }

  draw() {
    const { source, shares, ran, error, changed } = this.marks;
    const toRun = renumbering(this.text, source);
    const rows = this.text.split("\n").map((text, k) => {
      const old = toRun(k + 1) ?? 0;
      const share = span("rl-share", shares.get(old)?.share);
      share.style.setProperty("--size", shares.get(old)?.size ?? 0);
      share.title = shares.has(old) ? `Its rounding adds ${shares.get(old).error} at this pixel` : "";
      const code = this.html.has(text) ? make("div", { innerHTML: this.html.get(text) }) : div("", text); // Pygments escapes it
      const row = div("", share, span("rl-number", String(k + 1)), code);
      const states = { chosen: old === this.chosen, error: old === error, changed: old === changed, stepped: ran.includes(old), edited: this.edited.includes(k + 1) };
      for (const [state, holds] of Object.entries(states)) row.classList.toggle(`rl-${state}`, holds);
      row.dataset.line = k + 1;
      return row;
    });
    this.lines.replaceChildren(...rows);
    this.area.scrollTo(0, 0); // it is the whole editor that scrolls
  }

  scrollTo(line) {
    const row = this.lines.children[line - 1];
    const { scrollTop, clientHeight } = this.element;
    const isInSight = row?.offsetTop > scrollTop && row.offsetTop + row.offsetHeight < scrollTop + 0.75 * clientHeight;
    if (row && !isInSight) this.element.scrollTop = row.offsetTop - clientHeight / 3;
  }
}
