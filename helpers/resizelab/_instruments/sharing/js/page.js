// Brings every view in an exported page to life.
import { Bench } from "./bench.js";
import { mountFrames } from "./frames.js";
import { mountResult } from "./stored.js";

function mountWorkbench(element, { listing, report, steps }) {
  const bench = new Bench(element, { readOnly: true, step: (statement) => steps[statement] });
  bench.showListing(listing, listing.source);
  bench.showReport(report);
}

for (const element of document.querySelectorAll(".rl-page")) {
  const data = JSON.parse(element.textContent);
  ({ result: mountResult, frames: mountFrames, workbench: mountWorkbench })[data.kind](element, data);
}
