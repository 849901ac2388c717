// Mouse, touch and keyboard on the panels.
import { clamp } from "./numbers.js";

const CLICK = 3; // screen pixels that a pointer may move and still click
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

// `frameOf` gives the canvas's frame. The input's pixels cannot be inspected.
export function listenToPointers(canvas, viewer, frameOf, inspects) {
  const pointers = new Map();
  let hasMoved = false;
  const pointOf = ({ clientY, clientX }) => {
    const { top, left } = canvas.getBoundingClientRect();
    return [clientY - top, clientX - left];
  };
  const shareAt = (point) => frameOf().from(point).map((at, k) => at / frameOf().size[k]);
  const pixelAt = (event) => {
    const found = frameOf().from(pointOf(event)).map(Math.floor);
    return inspects && found.every((i, k) => i >= 0 && i < viewer.size[k]) ? found : null;
  };
  canvas.onpointerdown = (event) => {
    hasMoved = pointers.size > 0;
    pointers.set(event.pointerId, pointOf(event));
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const [before, now] = [pointers.get(event.pointerId), pointOf(event)];
    if (!before) return viewer.hoverAt(pixelAt(event));
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    if (!(hasMoved ||= apart(before, now) > CLICK)) return;
    pointers.set(event.pointerId, now);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) return viewer.zoomBy(apart(now, other) / (apart(before, other) || 1), shareAt(other));
    viewer.camera.pan(frameOf(), [before[0] - now[0], before[1] - now[1]]);
    viewer.select({});
  };
  canvas.onpointerup = (event) => {
    if (pointers.delete(event.pointerId) && !hasMoved && inspects) viewer.pin(pixelAt(event));
  };
  canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.onpointerleave = () => viewer.hoverAt(null);
  canvas.ondblclick = () => viewer.zoomBy(0);
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    viewer.zoomBy(2 ** clamp(-event.deltaY / 100, -1, 1), shareAt(pointOf(event)));
  };
  // One finger scrolls the page, unless the view is zoomed in. Two always pinch.
  canvas.addEventListener("touchmove", (event) => event.touches.length > 1 && event.preventDefault(), { passive: false });
}

export function listenToKeys(element, viewer) {
  element.tabIndex = 0;
  element.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, input") || !viewer.scene) return;
    const [move, frame] = [ARROWS[event.key], viewer.frame()];
    if (move && event.shiftKey) {
      viewer.camera.pan(frame, move.map((sign, k) => (sign * frame.area[k]) / 4));
      viewer.select({});
    } else if (move) {
      const middle = frame.centre.map((share, k) => Math.floor(share * frame.size[k]));
      viewer.pin(viewer.pinned?.map((i, k) => clamp(i + move[k], 0, frame.size[k] - 1)) ?? middle);
    } else if ("+=-0".includes(event.key)) {
      viewer.zoomBy({ "-": 0.5, 0: 0 }[event.key] ?? 2);
    } else if (event.key === "f" && viewer.stage.isOpen) {
      viewer.stage.flip();
    } else if (event.key === "Escape" && viewer.stage.isOpen) {
      viewer.stage.close();
    } else {
      return;
    }
    event.preventDefault();
  };
}
