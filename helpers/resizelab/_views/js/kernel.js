// Questions to a widget's Python half (polled.py). One of each kind is in flight, and only the newest waits behind it.

const PATIENCE = 5000; // milliseconds, after which a question counts as lost
const POLL_INTERVAL = 700;

export function connect(model, pollInterval = POLL_INTERVAL) {
  const [lanes, client, life] = [{}, Math.random(), new AbortController()];
  let serial = 0;
  const pump = (kind) => {
    const lane = lanes[kind];
    if (!lane.next || (lane.sent && Date.now() - lane.sent.time < PATIENCE)) return;
    [lane.sent, lane.next] = [{ ...lane.next, time: Date.now(), id: `${client} ${serial++}` }, null];
    model.send({ kind, id: lane.sent.id, ...lane.sent.question() }, undefined, lane.sent.buffers);
  };
  // `question` is a function, so that it is put as things stand when its turn comes.
  const ask = (kind, question = () => ({}), buffers = []) =>
    new Promise((resolve) => {
      (lanes[kind] ??= {}).next = { question, buffers, resolve };
      pump(kind);
    });
  model.on("msg:custom", ({ kind, id, answer }) => {
    const lane = lanes[kind];
    if (lane?.sent?.id !== id) return;
    lane.sent.resolve(answer);
    lane.sent = null;
    pump(kind);
  });
  // Only a widget that has heard nothing for a whole interval asks what it has missed.
  let heard = null;
  const timer = setInterval(() => {
    if (model.get("busy") && heard === model.get("version")) ask("poll", () => ({ version: model.get("version") }));
    heard = model.get("busy") ? model.get("version") : null;
  }, pollInterval);
  model.on("change:busy", () => (heard = null));
  life.signal.onabort = () => clearInterval(timer);
  // For an event anywhere in the window, ahead of any other listener, while the widget lasts.
  const listen = (type, listener) => window.addEventListener(type, listener, { capture: true, passive: type === "wheel", signal: life.signal });
  return { ask, listen, isWaiting: (kind) => Boolean(lanes[kind]?.next), close: () => life.abort() };
}

// Each function is called with its trait's value, now and at every change.
export function follow(model, updates) {
  for (const [trait, update] of Object.entries(updates)) {
    model.on(`change:${trait}`, () => update(model.get(trait)));
    update(model.get(trait));
  }
}
