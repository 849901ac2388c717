// The workbench as a widget. The cell's kept edits own the text. The editor shows it, and the kernel is sent a copy.
import { markStale } from "../../../_views/js/dom.js";
import { connect, follow } from "../../../_views/js/kernel.js";
import { Bench } from "./bench.js";
import { KeptEdits, firstChange, timeOf } from "./kept.js";

function render({ model, el }) {
  const kernel = connect(model);
  const kept = new KeptEdits(model, el);
  const discarded = []; // each is [key, edit], the latest last
  let isAttached = false; // only then can it find its cell
  let lastSeen = null; // the text that this view last read or wrote
  let lastReset = null; // the key of the edit that it set aside

  // Each op's text has one key, unless it is unedited. A text that is set aside gets a key of its own.
  const workingKey = (op = bench.listing.op) => `${model.get("key")} ${op}`;
  const isWorking = ([key, { op }]) => key === workingKey(op);
  const onShow = () => {
    const { op, torchs, controls } = bench.listing;
    const source = bench.editor.text;
    return { op, source, controls, line: firstChange(torchs, source), time: Date.now() };
  };

  const offer = () => {
    if (!bench.listing) return;
    const others = Object.entries(kept.all).filter(([, { source }]) => source !== bench.editor.text);
    const lineOf = ({ op, source, line }) => line ?? (op === bench.listing.op ? firstChange(bench.listing.torchs, source) : "");
    const row = ([key, edit], isDiscarded) => ({ key, isDiscarded, mode: edit.controls.mode, line: lineOf(edit), time: timeOf(key, edit) });
    const rows = [...others.map((entry) => row(entry, false)), ...discarded.slice(-1).map((entry) => row(entry, true))];
    bench.offer(rows.sort((a, b) => b.time - a.time));
  };
  // It joins the list, in the place of any there with the same text.
  const putAside = (edit) => {
    const same = Object.entries(kept.all).filter((entry) => entry[1].source === edit.source && !isWorking(entry));
    for (const [key] of same) kept.put(key, null);
    const key = `${workingKey(edit.op)} aside ${Math.random().toString(36).slice(2)}`;
    kept.put(key, edit);
    return key;
  };
  const setAside = () => bench.editor.text !== bench.listing.torchs && putAside(onShow());
  // The one way in which the text changes.
  const keep = () => {
    const before = kept.all[workingKey()];
    if (before?.source === bench.editor.text) return;
    if (before && before.source !== lastSeen) putAside(before); // it was typed in another view of this cell
    lastSeen = bench.editor.text;
    kept.put(workingKey(), lastSeen === bench.listing.opening ? null : onShow());
    offer();
  };

  // Until it has had the kernel's copy, this view sends none.
  const copy = () => (bench.listing ? { edits: Object.entries(kept.all).filter(isWorking).map(([, edit]) => edit) } : {});
  // After a reload the kernel's copy may be older than the saved notebook, or newer. Neither text is dropped.
  const takeCopy = (edits) => {
    for (const edit of edits) {
      const saved = kept.all[workingKey(edit.op)];
      if (!saved) kept.put(workingKey(edit.op), edit);
      else if (saved.source !== edit.source) putAside(edit);
    }
  };
  const show = (listing) => {
    const isOtherOp = listing.op !== bench.listing?.op;
    if (!bench.listing) takeCopy(listing.edits);
    const edit = kept.all[workingKey(listing.op)];
    const hasOtherControls = edit && Object.entries(listing.controls).some(([name, value]) => edit.controls[name] !== value);
    if (hasOtherControls) kept.put(workingKey(listing.op), { ...edit, controls: listing.controls });
    lastSeen = edit?.source ?? listing.opening;
    bench.showListing(listing, lastSeen);
    offer();
    if (isOtherOp) list();
  };
  const list = () => isAttached && kernel.ask("listing", copy).then(show);
  const takeControls = async (controls) => show(await kernel.ask("controls", () => ({ controls })));

  // An edit that it replaces is offered in its place.
  const restore = async (key) => {
    if (!kept.all[key]) return; // it was asked for twice
    const { op, source, controls } = kept.all[key];
    const before = bench.listing.controls;
    const safe = [source];
    if (op === bench.listing.op) {
      setAside(); // with the controls that it has now
      safe.push(bench.editor.text);
    }
    await takeControls(controls);
    if (op !== bench.listing.op) await takeControls({ ...before, mode: controls.mode }); // its image may be gone
    if (!safe.includes(bench.editor.text)) setAside(); // another op's text, or one typed while the kernel was busy
    bench.replaceAndRun(source);
    if (key !== workingKey()) kept.put(key, null);
    offer();
  };
  const bench = new Bench(el, {
    edited() {
      if (bench.listing) keep();
      return list();
    },
    restore,
    setAside,
    discard(key) {
      if (kept.all[key]) discarded.push([key, { ...kept.all[key], time: timeOf(key, kept.all[key]) }]);
      kept.put(key, null);
      offer();
      list();
    },
    undoDiscard() {
      putAside(discarded.pop()[1]);
      offer();
    },
    reset() {
      lastReset = setAside();
      bench.replaceAndRun(bench.listing.torchs);
    },
    undoReset: () => kept.all[lastReset]?.op === bench.listing.op && restore(lastReset),
    run(compiles) {
      if (bench.listing) keep();
      kernel.ask("run", () => ({ ...copy(), compiles }));
    },
    pixel: (place) => kernel.ask("pixel", () => ({ place })),
    step: (statement) => kernel.ask("step", () => ({ statement })),
  });

  // The workbench gets a key before the notebook does. After a click in it, the notebook may focus the cell around it.
  let wasClicked = false;
  const isInside = ({ target }) => el.closest(".rl-workbench")?.contains(target);
  kernel.listen("pointerdown", (event) => (wasClicked = isInside(event) && !event.target.matches(".rl-copy")));
  kernel.listen("keydown", (event) => {
    wasClicked &&= event.target.contains(el) || isInside(event);
    if (wasClicked || isInside(event)) bench.onKey(event);
  });
  new ResizeObserver(() => {
    if (isAttached || !el.isConnected) return;
    isAttached = true;
    list();
  }).observe(el);
  follow(model, {
    call: list,
    stale: (isStale) => markStale(bench.root, isStale),
    message: (message) => (bench.parts.message.textContent = message),
    report: (report) => report.panel && bench.showReport(report),
  });
  return kernel.close;
}

export default { render };
