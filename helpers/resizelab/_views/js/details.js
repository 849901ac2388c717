// The table and the folds below the panels. A fold stays open when the view changes.
import { div, heading, make, patchChildren, table } from "./dom.js";

const SOURCES = { call: "The exact call", graphs: "The graphs", code: "The generated code" };
const HEAD = ["runner", "verdict", "max |Δ|", "values beyond rounding", "dtype", "shape", "strides"];
const counted = new Intl.NumberFormat("en").format;

export class Details {
  table = div("rl-table");
  folds = div("rl-details");
  opened = new Set();

  show(scene) {
    const elements = scene.shape.reduce((a, b) => a * b);
    const rows = scene.panels.map(({ name, verdict, max, count, row }) => [name, verdict, max, max && `${counted(count)} of ${counted(elements)}`, ...row]);
    patchChildren(this.table, scene.sources ? [heading("Details"), table([HEAD, ...rows])] : []);
    const folds = [
      ...scene.panels.filter((panel) => panel.explanation || panel.printed).map((panel) => this.why(panel, scene.sources[panel.name])),
      scene.python && this.fold("python", "This view as Python", make("pre", {}, scene.python)),
      scene.environment && this.fold("versions", "Versions and hardware", make("p", {}, scene.environment)),
    ];
    patchChildren(this.folds, folds.filter(Boolean));
  }

  why({ name, explanation_html, printed }, sources) {
    const listings = Object.entries(SOURCES).filter(([key]) => sources[key]);
    return this.fold(
      `why ${name}`,
      `${name}: why, and what ran`,
      make("div", { innerHTML: explanation_html }), // explanation.py escapes it
      printed && div("", "It printed:", make("pre", {}, printed)),
      ...listings.map(([key, title]) => this.fold(`${key} ${name}`, title, make("pre", {}, sources[key]))),
    );
  }

  fold(key, title, ...children) {
    const details = make("details", { open: this.opened.has(key) }, make("summary", {}, title), ...children);
    details.dataset.key = key;
    details.ontoggle = ({ target }) => (target.open ? this.opened.add(key) : this.opened.delete(key));
    return details;
  }

  reveal(key) {
    const details = [...this.folds.children].find((child) => child.dataset.key === key);
    if (!details) return;
    details.open = true;
    this.opened.add(key);
    details.scrollIntoView({ block: "nearest" });
  }
}
