// A text area over highlighted lines, with a gutter. The kernel highlights; a line that it has not seen yet is plain.
import { div, make, span } from "./dom.js";

const LINE_HEIGHT = 17; // as in bench.css
const INDENT = "    ";

// For each line of the old text, its number in the new, where the two have the same start or end.
function renumbering(before, after) {
  let [same, tail] = [0, 0];
  const shorter = Math.min(before.length, after.length);
  while (same < shorter && before[same] === after[same]) same++;
  while (tail < shorter - same && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return (line) => (line <= same ? line : line > before.length - tail ? line + after.length - before.length : null);
}

export class Editor {
  pieces = new Map();
  marks = { source: "", shares: new Map(), ran: [], error: null, changed: null };
  edited = [];
  chosen = null; // in the numbering of the text that ran

  // `handlers` has edited(), chose(line), run() and step(direction).
  constructor(readOnly, handlers) {
    this.area = make("textarea", { spellcheck: false, wrap: "off", readOnly, ariaLabel: "The decomposition's source" });
    [this.gutter, this.lines] = [div("rl-gutter"), div("rl-lines")];
    Object.assign(this.gutter, { tabIndex: 0, role: "group", ariaLabel: "The lines. Up and down step through the run." });
    this.element = div("rl-editor", this.gutter, div("rl-text", this.lines, this.area));
    const choose = (line) => handlers.chose(renumbering(this.text.split("\n"), this.marks.source.split("\n"))(line));
    const chooseCaret = () => choose(this.text.slice(0, this.area.selectionStart).split("\n").length);
    this.area.oninput = () => {
      this.draw();
      handlers.edited();
    };
    this.area.onclick = chooseCaret;
    this.area.onkeyup = (event) => !event.altKey && /^(Arrow|Page)(Up|Down)/.test(event.key) && chooseCaret();
    this.gutter.onclick = (event) => choose(Number(event.target.closest("[data-line]")?.dataset.line));
    this.element.onkeydown = (event) => this.onKey(event, handlers);
  }

  get text() {
    return this.area.value;
  }

  onKey(event, handlers) {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const isTyping = event.target === this.area && !this.area.readOnly;
    if (direction && (event.altKey || !isTyping)) {
      handlers.step(direction);
    } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey || event.shiftKey)) {
      handlers.run();
    } else if (event.key === "Enter" && isTyping) {
      const line = this.text.slice(0, this.area.selectionStart).split("\n").at(-1);
      this.type(`\n${line.match(/^ */)[0]}${line.trimEnd().endsWith(":") ? INDENT : ""}`);
    } else if (event.key === "Tab" && isTyping && !event.shiftKey && this.area.selectionStart === this.area.selectionEnd) {
      this.type(INDENT);
    } else if (event.key === "Escape" && isTyping) {
      this.gutter.focus({ preventScroll: true });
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
    let [start, tail] = [0, 0];
    const [old, shorter] = [this.text, Math.min(text.length, this.text.length)];
    if (old === text) return;
    while (start < shorter && old[start] === text[start]) start++;
    while (tail < shorter - start && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
    this.area.focus({ preventScroll: true });
    this.area.setSelectionRange(start, old.length - tail);
    this.type(text.slice(start, text.length - tail));
    this.scrollTo(text.slice(0, start).split("\n").length);
  }

  highlight(pieces, edited) {
    for (const line of pieces) this.pieces.set(line.map(([, text]) => text).join(""), line);
    this.edited = edited;
    this.draw();
  }

  draw() {
    const [lines, { source, shares, ran, error, changed }] = [this.text.split("\n"), this.marks];
    const toRun = renumbering(lines, source.split("\n"));
    const rows = lines.map((text, k) => {
      const old = toRun(k + 1);
      const states = { chosen: this.chosen, error, changed };
      const classes = Object.keys(states).filter((state) => old && states[state] === old).map((state) => `rl-${state}`);
      if (this.edited.includes(k + 1)) classes.push("rl-edited");
      if (ran.includes(old)) classes.push("rl-has-steps");
      const share = span("rl-share", shares.get(old)?.share);
      share.style.setProperty("--size", shares.get(old)?.size ?? 0);
      share.title = shares.has(old) ? `Its rounding adds ${shares.get(old).error} at this pixel` : "";
      const number = div(classes.join(" "), share, span("rl-number", String(k + 1)));
      number.dataset.line = k + 1;
      const pieces = (this.pieces.get(text) ?? [["", text]]).map(([kind, part]) => (kind ? span(`rl-${kind}-token`, part) : part));
      return [number, div(classes.join(" "), ...pieces)];
    });
    this.gutter.replaceChildren(...rows.map(([number]) => number));
    this.lines.replaceChildren(...rows.map(([, line]) => line));
    this.area.scrollTo(0, 0); // it is the whole editor that scrolls
  }

  scrollTo(line) {
    const [top, { scrollTop, clientHeight }] = [(line - 1) * LINE_HEIGHT, this.element];
    if (top < scrollTop + LINE_HEIGHT || top > scrollTop + clientHeight - 3 * LINE_HEIGHT) this.element.scrollTop = top - clientHeight / 2;
  }
}
