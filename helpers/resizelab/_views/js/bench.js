// The workbench's view. `source` is the kernel or a page: it has step(), and unless it is readOnly, the other actions.
import { button, chip, copyButton, div, make, menu, replaceKeepingFocus, span, table } from "./dom.js";
import { Editor } from "./editor.js";

const LARGEST_SHARES = 3;
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export class Bench {
  statement = null; // the chosen one, by its place in the run
  isChosenByUser = false;

  constructor(element, source) {
    this.source = source;
    const names = ["message", "verdict", "why", "change", "tiles", "budget", "stepper", "cards", "breakages", "offer", "diff", "compiled"];
    const parts = (this.parts = Object.fromEntries(names.map((name) => [name, div(`rl-${name}`)])));
    this.editor = new Editor(Boolean(source.readOnly), {
      edited: () => this.markUnrun() || source.edited(),
      chose: (line) => this.chooseLine(line),
      step: (direction) => this.step(direction),
    });
    parts.message.role = "alert";
    Object.assign(parts.tiles, { tabIndex: 0, role: "group", ariaLabel: "The result and its error. Arrows move the pixel." });
    parts.tiles.onkeydown = (event) => {
      if (!MOVES[event.key] || !this.report?.pixel) return;
      event.preventDefault();
      this.moveTo(this.place.map((i, k) => i + MOVES[event.key][k]));
    };
    parts.why.onclick = () => parts.why.classList.toggle("rl-whole");
    parts.diff.hidden = true;
    const head = div("rl-head", div("rl-working", "Running…"), parts.verdict, parts.why, parts.change);
    const waiting = div("rl-waiting", "Waiting for the kernel…");
    const main = div("rl-main", this.editor.element, div("rl-side", parts.tiles, parts.budget, parts.stepper, waiting, parts.cards));
    this.root = div("rl rl-bench", parts.message, div("rl-actions", ...this.actions()), head, main, parts.diff, parts.compiled);
    element.append(this.root);
    // A page or a notebook may attach it later, and only then can it scroll.
    new ResizeObserver(() => this.editor.scrollTo(this.editor.chosen)).observe(this.editor.element);
  }

  get place() {
    return [0, ...this.report.pixel.at.slice(2)].slice(-2);
  }

  moveTo(place) {
    this.source.pixel?.(place.map((i, k) => Math.max(0, Math.min(Math.floor(i), this.report.pixel.size[k] - 1))));
  }

  // For a key anywhere in the workbench. The browser's own undo does not outlast a change of mode.
  onKey(event) {
    const isCommand = event.ctrlKey || event.metaKey;
    const isUndo = event.key === "z" && isCommand && !event.target.matches("input") && this.editor.text === this.listing.torchs;
    if (event.key === "Enter" && (isCommand || event.shiftKey)) this.run();
    else if (!(isUndo && this.source.undoReset())) return;
    event.preventDefault();
    event.stopPropagation();
  }

  run() {
    this.isChosenByUser = false;
    this.source.run();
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
    this.listing = listing;
    editor.highlight(listing.pieces, listing.edited);
    if (isOtherText) editor.scrollTo(editor.chosen);
    const lines = (listing.diff || "There is no difference from torch's.").split("\n");
    parts.diff.replaceChildren(make("pre", {}, ...lines.map((line) => div({ "+": "rl-added", "-": "rl-removed" }[line[0]] ?? "", line))));
    const broken = (edits) => Object.entries(edits).reduce((text, [old, edit]) => text.replace(old, () => edit), editor.text);
    const faults = menu("Break it", [[{}, "Break it…"], ...listing.breakages], null, (edits) => this.replaceAndRun(broken(edits)));
    replaceKeepingFocus(parts.breakages, [listing.breakages.length && faults]);
    this.markUnrun();
  }

  actions() {
    const { source, editor, parts } = this;
    const diff = button("Diff", "Against torch's", () => (parts.diff.hidden = !parts.diff.hidden) || parts.diff.scrollIntoView({ block: "nearest" }));
    const showPython = () => parts.compiled.replaceChildren(make("pre", {}, this.listing.python));
    const copy = copyButton("Copy as Python", async () => (await source.edited?.(), this.listing.python), showPython);
    if (source.readOnly) return [diff, copy, span("rl-note", "Read-only here. Run the notebook to edit it, or to follow another pixel.")];
    const reset = () => {
      if (!this.listing.torchs || editor.text === this.listing.torchs) return;
      source.setAside();
      this.replaceAndRun(this.listing.torchs);
    };
    return [
      Object.assign(button("Run (Ctrl+Enter)", "", () => this.run()), { className: "rl-run" }),
      button("Reset", "Back to torch's. Ctrl+Z brings your text back.", reset),
      diff,
      parts.breakages,
      button("Compile with Inductor", "", () => source.compile()),
      copy,
      parts.offer,
    ];
  }

  // `key` names an earlier edit, if one is kept.
  offer(key) {
    if (key === this.offered) return;
    const restore = button("Restore your edit", "An earlier edit is kept in this cell", () => this.source.restore(key));
    replaceKeepingFocus(this.parts.offer, key ? [restore, button("Discard it", "", () => this.source.discard(key))] : []);
    this.offered = key;
  }

  showReport(report) {
    const [{ parts, editor }, before, budget] = [this, this.report, report.budget ?? []];
    this.report = report;
    this.root.dataset.serial = report.serial;
    parts.verdict.replaceChildren(chip(report.verdict, report.colours), make("b", {}, report.causes), span("rl-call", report.call));
    parts.why.textContent = parts.why.title = report.explanation;
    parts.change.replaceChildren(this.link(report.change, report.changed));
    const shares = new Map(report.budget && report.lines.map((line) => [line, { share: "0%", error: "next to nothing" }]));
    for (const row of budget.toReversed()) shares.set(row.line, row);
    editor.marks = { source: report.source, shares, ran: report.lines, error: report.error_line, changed: report.lines[report.changed] };
    this.showTiles();
    this.showBudget();
    this.markUnrun();
    if (report.source !== before?.source || String(report.lines) !== String(before.lines)) this.isChosenByUser = false;
    const suggested = report.changed ?? budget[0]?.statement ?? 0;
    this.choose(this.isChosenByUser ? this.statement : suggested, !this.isChosenByUser && document.activeElement !== editor.area);
    editor.scrollTo(report.error_line);
  }

  link(words, statement) {
    if (statement === null) return span("", words);
    return Object.assign(button(words, "Go to this line", () => this.chooseByUser(statement)), { className: "rl-link" });
  }

  showTiles() {
    const { report: { pixel, blank }, source, parts } = this;
    if (!pixel) return parts.tiles.replaceChildren(make("pre", { className: "rl-failure" }, blank));
    const tile = (src, alt, caption) => {
      const ring = make("i", { className: "rl-ring" });
      [ring.style.top, ring.style.left] = this.place.map((i, k) => `${(100 * (i + 0.5)) / pixel.size[k]}%`);
      const plane = span("rl-plane", make("img", { src, alt }), ring);
      plane.style.aspectRatio = Math.min(Math.max(pixel.size[1] / pixel.size[0], 0.5), 3);
      plane.onclick = ({ clientX, clientY }) => {
        const { top, left, height, width } = plane.getBoundingClientRect();
        this.moveTo([(clientY - top) / height, (clientX - left) / width].map((share, k) => share * pixel.size[k]));
      };
      return div("", plane, div("rl-note", caption));
    };
    const worst = !source.readOnly && button("Worst pixel", "", () => source.pixel(null));
    const facts = div("rl-pixel", ...pixel.facts.map((line) => div("", line)), worst);
    replaceKeepingFocus(parts.tiles, [tile(pixel.picture, "the result", "result"), tile(pixel.heat, "its error", pixel.range), facts]);
  }

  showBudget() {
    const { budget, lines, pixel, printed } = this.report;
    const words = ({ line, source }) => (line ? `line ${line}: ${source}` : source === "logic" ? "logic: it remains in exact arithmetic" : source);
    const rows = (budget ?? []).slice(0, LARGEST_SHARES).map((row) => div("", make("b", {}, row.share), this.link(words(row), row.statement)));
    const none = span("rl-note", budget ? "There is no error at this pixel." : pixel && lines.length && "Splitting the error by line…");
    replaceKeepingFocus(this.parts.budget, [...rows, !rows.length && none, printed && make("pre", { title: "What it printed" }, printed)]);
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
    this.isChosenByUser = true;
    this.choose(statement, scrolls, line);
  }

  // Until the kernel answers, the cards are those of another line. They are dimmed, and marked as waiting.
  async choose(statement, scrolls, line = this.report.lines[statement]) {
    const [{ editor, parts }, asked] = [this, (this.asked = {})];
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
    const [{ lines }, { statement }] = [this.report, this];
    const times = lines.flatMap((line, k) => (line === lines[statement] ? [k] : []));
    const options = times.map((k, count) => [k, `time ${count + 1} of ${times.length}`]);
    replaceKeepingFocus(this.parts.stepper, !lines.length ? [] : [
      button("◀ Back", "The step before (Alt+Up)", () => this.step(-1)),
      button("Step ▶", "The next step (Alt+Down)", () => this.step(1)),
      statement !== null && make("b", {}, `line ${lines[statement]}`),
      times.length > 1 && menu("Which time", options, statement, (k) => this.chooseByUser(k)),
      statement !== null && span("rl-note", `${statement + 1}/${lines.length}`),
    ]);
  }

  showCompiled({ running, rows, code, message }) {
    const { compiled } = this.parts;
    compiled.replaceChildren();
    if (running) compiled.append(make("progress"), " Compiling with Inductor. You can go on stepping meanwhile.");
    if (rows) compiled.append(table(rows), div("rl-words", message));
    if (code) compiled.append(make("details", {}, make("summary", {}, "The generated code"), make("pre", {}, code)));
    if (running || rows) compiled.scrollIntoView({ block: "nearest" });
  }
}
