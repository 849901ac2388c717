// The workbench in a rendered page, with the steps that widget.py stored as its source.
import { Bench } from "./bench.js";

export function mount(element, { listing, report, steps }) {
  const bench = new Bench(element, { readOnly: true, step: (statement) => steps[statement] });
  bench.showListing(listing, listing.source);
  bench.showReport(report);
}
