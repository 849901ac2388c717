// The workbench's view. `source` is the kernel or a page: it has step(), and unless it is readOnly, the other actions.
import { button, chip, copyButton, div, labelled, make, menu, replaceKeepingFocus, span } from "../../../_views/js/dom.js";
import { Editor } from "./editor.js";

const LARGEST_SHARES = 3;
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export class Bench {
  statement = null; // the chosen one, by its place in the run
  usersChoice = null; // it outlasts a run of the same text

  constructor(element, source) {
    this.source = source;
    const names = ["message", "verdict", "why", "change", "tiles", "budget", "stepper", "cards", "breakages", "offer", "diff", "compiled"];
    const parts = Object.fromEntries(names.map((name) => [name, div(`rl-${name}`)]));
    this.parts = parts;
    this.editor = new Editor({
      edited: () => {
        this.markUnrun();
        source.edited();
      },
      chose: (line) => this.chooseLine(line),
      step: (direction) => this.step(direction),
    });
    parts.message.role = "alert";
    Object.assign(parts.tiles, { tabIndex: 0, role: "group", ariaLabel: "The result and its error. Arrows move the pixel." });
    parts.tiles.onkeydown = (event) => {
      if (!MOVES[event.key] || !this.report?.tiles) return;
      event.preventDefault();
      this.moveTo(this.place.map((i, k) => i + MOVES[event.key][k]));
    };
    parts.why.onclick = () => parts.why.classList.toggle("rl-whole");
    parts.diff.hidden = true;
    const head = div("rl-head", div("rl-working", "Running…"), parts.verdict, parts.why, parts.change);
    const waiting = div("rl-waiting", "Waiting for the kernel…");
    const main = div("rl-main", this.editor.element, div("rl-side", parts.tiles, parts.budget, parts.stepper, waiting, parts.cards));
    this.root = div("rl rl-bench", parts.message, div("rl-tools", ...this.actions()), parts.offer, head, main, parts.diff, parts.compiled);
    element.append(this.root);
    // A page or a notebook may attach it later, and only then can it scroll.
    new ResizeObserver(() => this.editor.scrollTo(this.editor.chosen)).observe(this.editor.element);
  }

  get place() {
    return [0, ...this.report.at.slice(2)].slice(-2);
  }

  moveTo(place) {
    this.source.pixel?.(place.map((i, k) => Math.max(0, Math.min(Math.floor(i), this.report.size[k] - 1))));
  }

  // For a key anywhere in the workbench. The browser's own undo does not outlast a change of mode.
  onKey(event) {
    const isCommand = event.ctrlKey || event.metaKey;
    const isUndo = event.key === "z" && isCommand && !event.target.matches("input") && this.editor.text === this.listing?.torchs;
    const isRun = event.key === "Enter" && (isCommand || event.shiftKey);
    if (isRun) this.run();
    const isHandled = isRun || (isUndo && this.source.undoReset());
    if (!isHandled) return;
    event.preventDefault();
    event.stopPropagation();
  }

  run() {
    this.usersChoice = null;
    this.source.run(false);
  }

  replaceAndRun(text) {
    this.editor.replaceWith(text);
    this.run();
  }

  markUnrun() {
    this.root.classList.toggle("rl-unrun", Boolean(this.report) && this.editor.text !== this.report.source);
  }

  showListing(listing, text) {
    const { editor, parts } = this;
    const isOtherText = editor.text !== text;
    if (isOtherText) editor.area.value = text;
    editor.area.readOnly = Boolean(this.source.readOnly);
    this.listing = listing;
    editor.highlight(listing);
    if (isOtherText) editor.scrollTo(editor.chosen);
    const lines = (listing.diff || "There is no difference from torch's.").split("\n");
    parts.diff.replaceChildren(make("pre", {}, ...lines.map((line) => div({ "+": "rl-added", "-": "rl-removed" }[line[0]] ?? "", line))));
    const broken = (edits) => Object.entries(edits).reduce((text, [old, edit]) => text.replace(old, () => edit), editor.text);
    const options = Object.entries(listing.breakages).map(([label, edits]) => [edits, label]);
    const faults = menu("Break it", [[{}, "choose a fault…"], ...options], null, (edits) => {
      this.source.setAside();
      this.replaceAndRun(broken(edits));
    });
    replaceKeepingFocus(parts.breakages, [options.length && labelled("Break it", faults)]);
    this.markUnrun();
  }

  actions() {
    const { source, editor, parts } = this;
    const diff = button("Diff", "Against torch's", () => {
      parts.diff.hidden = !parts.diff.hidden;
      parts.diff.scrollIntoView({ block: "nearest" });
    });
    const showPython = () => parts.compiled.replaceChildren(make("pre", {}, this.listing.python));
    const python = async () => {
      await source.edited?.();
      return this.listing.python;
    };
    const copy = copyButton("Copy as Python", python, showPython);
    if (source.readOnly) return [diff, copy, span("rl-note", "Read-only here. Run the notebook to edit it, or to follow another pixel.")];
    const reset = () => this.listing.torchs && editor.text !== this.listing.torchs && source.reset();
    return [
      Object.assign(button("Run (Ctrl+Enter)", "", () => this.run()), { className: "rl-run" }),
      button("Reset", "Back to torch's. Ctrl+Z brings your text back.", reset),
      diff,
      parts.breakages,
      button("Compile with Inductor", "", () => source.run(true)),
      copy,
    ];
  }

  // The edits that are kept, apart from the one in the editor. Each is { key, mode, line, time, isDiscarded }.
  offer(edits) {
    if (JSON.stringify(edits) === this.offered) return;
    this.offered = JSON.stringify(edits);
    // The second click of a double click would land on whatever the first one had moved there.
    const once = (label, title, action) => button(label, title, (event) => event.detail < 2 && action());
    const discard = (key) => {
      this.source.discard(key);
      this.parts.offer.querySelector(".rl-discarded button")?.focus({ preventScroll: true });
    };
    const rows = edits.map(({ key, mode, line, time, isDiscarded }) => {
      const when = time && new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
      const about = [when && make("time", { dateTime: new Date(time).toISOString() }, when), make("b", {}, mode), make("code", { title: line }, line)];
      if (isDiscarded) return div("rl-discarded", once("Undo", "Keep it after all", this.source.undoDiscard), span("", "Discarded"), ...about);
      const restore = once("Restore your edit", "With its controls", () => this.source.restore(key));
      return div("", restore, once("Discard it", "", () => discard(key)), ...about);
    });
    replaceKeepingFocus(this.parts.offer, rows);
  }

  showReport(report) {
    const { parts, editor, report: before } = this;
    const budget = report.budget ?? [];
    this.report = report;
    const { verdict, causes, explanation } = report.panel;
    parts.verdict.replaceChildren(chip(verdict, report.colours), make("b", {}, causes), span("rl-call", report.call));
    parts.why.textContent = parts.why.title = explanation;
    parts.change.replaceChildren(this.link(report.change, report.changed));
    const shares = new Map(report.budget && report.lines.map((line) => [line, { share: "0%", error: "next to nothing" }]));
    for (const row of budget.toReversed()) shares.set(row.line, row);
    editor.marks = { source: report.source, shares, ran: report.lines, error: report.error_line, changed: report.lines[report.changed] };
    this.showTiles();
    this.showBudget();
    this.markUnrun();
    if (report.compiled !== before?.compiled) parts.compiled.innerHTML = report.compiled; // markup.py escapes it
    if (before && report.compiled && !before.compiled) parts.compiled.scrollIntoView({ block: "nearest" });
    if (report.source !== before?.source) this.usersChoice = null;
    const suggested = report.changed ?? budget[0]?.statement ?? 0;
    this.choose(this.usersChoice ?? suggested, this.usersChoice === null && document.activeElement !== editor.area);
    editor.scrollTo(report.error_line);
  }

  link(words, statement) {
    if (statement === null) return span("", words);
    return Object.assign(button(words, "Go to this line", () => this.chooseByUser(statement)), { className: "rl-link" });
  }

  showTiles() {
    const { report: { tiles, size, facts, panel }, source, parts } = this;
    if (!tiles) return parts.tiles.replaceChildren(make("pre", { className: "rl-failure" }, panel.blank));
    const tile = ([caption, src], k) => {
      const ring = make("i", { className: "rl-ring" });
      [ring.style.top, ring.style.left] = this.place.map((i, k) => `${(100 * (i + 0.5)) / size[k]}%`);
      const plane = span("rl-plane", make("img", { src, alt: k ? "its error" : "the result" }), ring);
      plane.style.aspectRatio = Math.min(Math.max(size[1] / size[0], 0.5), 3);
      plane.onclick = ({ clientX, clientY }) => {
        const { top, left, height, width } = plane.getBoundingClientRect();
        this.moveTo([(clientY - top) / height, (clientX - left) / width].map((share, k) => share * size[k]));
      };
      return div("", plane, div("rl-note", caption));
    };
    const worst = !source.readOnly && button("Worst pixel", "", () => source.pixel(null));
    replaceKeepingFocus(parts.tiles, [...Object.entries(tiles).map(tile), div("rl-pixel", div("", facts), worst)]);
  }

  showBudget() {
    const { budget, at, lines, tiles, panel: { printed } } = this.report;
    const words = ({ line, source }) => (line ? `line ${line}: ${source}` : source === "logic" ? "logic: it remains in exact arithmetic" : source);
    const rows = (budget ?? []).slice(0, LARGEST_SHARES).map((row) => div("", make("b", {}, row.share), this.link(words(row), row.statement)));
    const none = span("rl-note", budget ? "There is no error at this pixel." : tiles && lines.length && "Splitting the error by line…");
    replaceKeepingFocus(this.parts.budget, [rows.length && div("rl-note", `The error at pixel [${at.join(", ")}] only, by line`), ...rows, !rows.length && none, printed && make("pre", { title: "What it printed" }, printed)]);
  }

  // Of the times that a line ran, the costliest is taken, or else the first.
  chooseLine(line) {
    const lines = this.report?.lines;
    if (!line || !lines || lines[this.statement] === line) return;
    this.lastStatement = this.statement ?? this.lastStatement;
    this.chooseByUser(this.editor.marks.shares.get(line)?.statement ?? lines.indexOf(line), false, line);
  }

  step(direction) {
    const next = (this.statement ?? this.lastStatement ?? 0) + direction;
    if (this.report?.lines[next]) this.chooseByUser(next);
  }

  chooseByUser(statement, scrolls = true, line = undefined) {
    this.usersChoice = statement;
    this.choose(statement, scrolls, line);
  }

  // Until the kernel answers, the cards are those of another line. They are dimmed, and marked as waiting.
  async choose(statement, scrolls, line = this.report.lines[statement]) {
    const { editor, parts } = this;
    const asked = Symbol();
    this.asked = asked;
    this.statement = statement in this.report.lines ? statement : null;
    editor.chosen = line;
    editor.draw();
    if (scrolls) editor.scrollTo(line);
    this.showStepper();
    parts.cards.ariaBusy = true;
    const html = this.statement !== null ? await this.source.step(statement) : line && `Line ${line} made no tensor in this run.`;
    if (asked === this.asked) Object.assign(parts.cards, { innerHTML: html ?? "", ariaBusy: false }); // cards.py escapes it
  }

  showStepper() {
    const { statement, report: { lines } } = this;
    const times = lines.flatMap((line, k) => (line === lines[statement] ? [k] : []));
    const options = times.map((k, count) => [k, `${count + 1} of ${times.length}`]);
    replaceKeepingFocus(this.parts.stepper, !lines.length ? [] : [
      button("◀ Back", "The step before (Alt+Up)", () => this.step(-1)),
      button("Step ▶", "The next step (Alt+Down)", () => this.step(1)),
      statement !== null && make("b", {}, `line ${lines[statement]}`),
      times.length > 1 && labelled("time", menu("time", options, statement, (k) => this.chooseByUser(k))),
      statement !== null && span("rl-note", `${statement + 1}/${lines.length}`),
    ]);
  }
}
