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
    const names = ["message", "verdict", "why", "change", "tiles", "budget", "stepper", "cards", "actions", "diff", "compiled"];
    const parts = (this.parts = Object.fromEntries(names.map((name) => [name, div(`rl-${name}`)])));
    this.editor = new Editor(Boolean(source.readOnly), {
      edited: () => {
        this.markUnrun();
        source.edited();
      },
      chose: (line) => this.chooseLine(line),
      run: () => !source.readOnly && this.run(),
      step: (direction) => this.step(direction),
    });
    Object.assign(parts.message, { role: "alert" });
    Object.assign(parts.tiles, { tabIndex: 0, role: "group", ariaLabel: "The result and its error. Arrows move the pixel." });
    parts.tiles.onkeydown = (event) => {
      if (!MOVES[event.key] || source.readOnly || !this.report?.at) return;
      event.preventDefault();
      source.pixel(this.place.map((i, k) => i + MOVES[event.key][k]));
    };
    parts.why.onclick = () => parts.why.classList.toggle("rl-whole");
    parts.diff.hidden = true;
    const head = div("rl-head", div("rl-working", "Running…"), parts.verdict, parts.why, parts.change);
    const side = div("rl-side", parts.tiles, parts.budget, parts.stepper, parts.cards);
    const main = div("rl-main", this.editor.element, side);
    this.root = div("rl rl-bench", parts.message, head, main, parts.actions, parts.diff, parts.compiled);
    element.append(this.root);
    // A page or a notebook may attach it later, and only then can it scroll.
    new ResizeObserver(() => this.editor.chosen && this.editor.scrollTo(this.editor.chosen)).observe(this.editor.element);
  }

  get place() {
    return [0, ...this.report.at.slice(2)].slice(-2);
  }

  run() {
    this.isChosenByUser = false;
    this.source.run();
  }

  markUnrun() {
    this.root.classList.toggle("rl-unrun", Boolean(this.report) && this.editor.text !== this.report.source);
  }

  showListing(listing, replacesText) {
    if (replacesText && this.editor.text !== listing.source) this.editor.area.value = listing.source;
    if (this.editor.text !== listing.source) return; // more has been typed since
    this.listing = listing;
    this.editor.highlight(listing.pieces, listing.edited);
    const lines = (listing.diff || "There is no difference from torch's.").split("\n");
    this.parts.diff.replaceChildren(make("pre", {}, ...lines.map((line) => div({ "+": "rl-added", "-": "rl-removed" }[line[0]] ?? "", line))));
    replaceKeepingFocus(this.parts.actions, this.actions());
    this.markUnrun();
  }

  actions() {
    const { source, listing, editor, parts } = this;
    const showBelow = (part) => {
      part.hidden = !part.hidden;
      part.scrollIntoView({ block: "nearest" });
    };
    const diff = button("Diff", "Against torch's", () => showBelow(parts.diff));
    const showPython = () => parts.compiled.replaceChildren(make("pre", {}, this.listing.python));
    const copy = copyButton("Copy as Python", async () => (await source.edited?.(), this.listing.python), showPython);
    if (source.readOnly) return [diff, copy, span("rl-note", "Read-only here. Run the notebook to edit it, or to follow another pixel.")];
    const replaceAndRun = (text) => {
      editor.replaceWith(text);
      this.run();
    };
    const breakages = [[[], "Break it…"], ...listing.breakages.map(({ edits, label }) => [edits, label])];
    const apply = (edits) => replaceAndRun(edits.reduce((text, [old, broken]) => text.replace(old, () => broken), editor.text));
    return [
      Object.assign(button("Run (Ctrl+Enter)", "", () => this.run()), { className: "rl-run" }),
      button("Reset", "Back to torch's. Ctrl+Z brings your text back.", () => replaceAndRun(listing.torchs), !listing.torchs),
      diff,
      listing.breakages.length > 0 && menu("Break it", breakages, null, apply),
      button("Compile with Inductor", "", () => source.compile()),
      copy,
    ];
  }

  showReport(report) {
    const [{ parts, editor }, before] = [this, this.report];
    this.report = report;
    this.root.dataset.serial = report.serial;
    const causes = report.causes && make("b", {}, report.causes);
    parts.verdict.replaceChildren(chip(report.verdict, report.tones[report.tone]), causes || "", span("rl-call", report.call));
    parts.why.textContent = parts.why.title = report.explanation;
    parts.change.replaceChildren(report.changed === null ? report.change : this.link(report.change, report.changed));
    const shares = new Map(report.budget.filter((row) => row.line).reverse().map((row) => [row.line, row]));
    for (const line of report.budget.length ? report.lines : []) if (!shares.has(line)) shares.set(line, { share: "0%", error: "0" });
    editor.marks = { source: report.source, shares, ran: report.lines, error: report.error_line, changed: report.lines[report.changed] };
    this.showTiles();
    this.showBudget();
    this.markUnrun();
    if (report.source !== before?.source || String(report.lines) !== String(before.lines)) this.isChosenByUser = false;
    const costliest = report.budget[0]?.line && report.lines.indexOf(report.budget[0].line);
    const suggested = report.changed ?? costliest ?? 0;
    this.choose(this.isChosenByUser ? this.statement : Math.max(0, suggested), !this.isChosenByUser && document.activeElement !== editor.area);
    if (report.error_line) editor.scrollTo(report.error_line);
  }

  link(words, statement) {
    return Object.assign(button(words, "Go to this line", () => this.chooseByUser(statement)), { className: "rl-link" });
  }

  showTiles() {
    const { report, source, parts } = this;
    if (!report.at) return parts.tiles.replaceChildren(make("pre", { className: "rl-failure" }, report.blank));
    const tile = (url, what, caption) => {
      const [image, ring] = [make("img", { src: url, alt: what }), make("i", { className: "rl-ring" })];
      [ring.style.top, ring.style.left] = this.place.map((i, k) => `${(100 * (i + 0.5)) / report.size[k]}%`);
      const plane = span("rl-plane", image, ring);
      plane.style.aspectRatio = Math.min(Math.max(report.size[1] / report.size[0], 0.5), 3);
      plane.onclick = ({ clientX, clientY }) => {
        const { top, left, height, width } = plane.getBoundingClientRect();
        source.pixel?.([(clientY - top) / height, (clientX - left) / width].map((share, k) => Math.floor(share * report.size[k])));
      };
      return div("", plane, div("rl-note", caption));
    };
    const worst = !source.readOnly && button("Worst pixel", "", () => source.pixel(null));
    const pixel = div("rl-pixel", ...report.pixel.map((line) => div("", line)), div("", `max |Δ| ${report.max}`), worst);
    replaceKeepingFocus(parts.tiles, [tile(report.picture, "the result", "result"), tile(report.heat, "its error", report.range), pixel]);
  }

  showBudget() {
    const { budget, lines, is_done, printed } = this.report;
    const rows = budget.slice(0, LARGEST_SHARES).filter((row) => row.share !== "0%").map(({ line, share, source }) => {
      const words = line ? this.link(`line ${line}: ${source}`, lines.indexOf(line)) : span("", source === "logic" ? "logic: it remains in exact arithmetic" : source);
      return div("", make("b", {}, share), words);
    });
    const none = budget.length ? "There is no error at this pixel." : !is_done && lines.length ? "Splitting the error by line…" : "";
    this.parts.budget.replaceChildren(...(rows.length ? rows : [span("rl-note", none)]), printed ? make("pre", { title: "What it printed" }, printed) : "");
  }

  // A line may have run several times. The next time after the chosen statement is taken.
  chooseLine(line) {
    const { lines } = this.report ?? { lines: [] };
    if (lines[this.statement] === line) return;
    if (lines.includes(line)) return this.chooseByUser(lines.indexOf(line), false);
    if (!line) return;
    this.editor.chosen = line;
    this.editor.draw();
    this.parts.cards.replaceChildren(span("rl-note", `Line ${line} made no tensor in this run.`));
    [this.asked, this.isChosenByUser, this.lastStatement, this.statement] = [null, true, this.statement ?? this.lastStatement, null];
    this.showStepper();
  }

  step(direction) {
    const next = (this.statement ?? this.lastStatement ?? 0) + direction;
    if (this.report?.lines[next]) this.chooseByUser(next);
  }

  chooseByUser(statement, scrolls = true) {
    this.isChosenByUser = true;
    this.choose(statement, scrolls);
  }

  async choose(statement, scrolls) {
    const [line, asked] = [this.report.lines[statement], (this.asked = {})];
    this.statement = line ? statement : null;
    this.editor.chosen = line ?? null;
    this.editor.draw();
    if (line && scrolls) this.editor.scrollTo(line);
    this.showStepper();
    const html = line ? await this.source.step(statement) : "";
    // The kernel escapes every name in it (cards.py).
    if (asked === this.asked) this.parts.cards.innerHTML = html ?? "";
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
      statement !== null && span("rl-note", `step ${statement + 1} of ${lines.length}`),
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
