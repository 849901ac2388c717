// The workbench as a widget, with the kernel as its source.
import { Bench } from "./bench.js";
import { markStale } from "./dom.js";
import { connect } from "./kernel.js";

function render({ model, el }) {
  const kernel = connect(model);
  let loaded = null; // which of the kernel's texts the editor holds
  const text = () => (loaded === null ? {} : { loaded, source: bench.editor.text });
  // The kernel gets every edit as it is typed, so a reload loses nothing.
  const list = async () => {
    const listing = await kernel.ask("listing", text);
    const replacesText = listing.loaded !== loaded;
    loaded = listing.loaded;
    bench.showListing(listing, replacesText);
    if (replacesText && bench.editor.chosen) bench.editor.scrollTo(bench.editor.chosen);
  };
  const bench = new Bench(el, {
    edited: list,
    run: () => kernel.ask("run", text),
    compile: () => kernel.ask("compile", text),
    pixel: (place) => kernel.ask("pixel", () => ({ place })),
    step: (statement) => kernel.ask("step", () => ({ statement })),
  });
  const updates = {
    loaded: list,
    stale: () => markStale(bench.root, model.get("stale")),
    message: () => (bench.parts.message.textContent = model.get("message")),
    report: () => model.get("report").serial && bench.showReport(model.get("report")),
    compiled: () => bench.showCompiled(model.get("compiled")),
    reveal: () => model.get("reveal") && setTimeout(() => el.closest(".rl-workbench")?.scrollIntoView({ block: "start" }), 200),
  };
  for (const [trait, update] of Object.entries(updates)) {
    model.on(`change:${trait}`, update);
    update();
  }
  return kernel.close;
}

export default { render };
