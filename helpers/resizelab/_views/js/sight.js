// Scrolling to a view that has just been made.

const LOOK_AGAIN = 100; // milliseconds
const MOST_LOOKS = 50;

// A view's widgets are drawn one by one. It gives the parts of the explorer around an element, or none if they never come.
async function onceDrawn(element, selectors) {
  for (let look = 0; look < MOST_LOOKS; look++) {
    const parts = selectors.map((selector) => element.closest(".rl-explorer")?.querySelector(selector));
    if (parts.every(Boolean)) return parts;
    await new Promise((resolve) => setTimeout(resolve, LOOK_AGAIN));
  }
  return [];
}

// The view that a link has opened below the explorer.
export async function showOpened(element) {
  const [controls] = await onceDrawn(element, [":scope > .rl-root .rl-form", ":scope > .rl-root .rl:not(.rl-form)"]);
  controls?.scrollIntoView();
}

// Running a cell leaves a notebook at the next cell, and Run All leaves it at the last.
// This gives a function that brings a new explorer's panels into sight, to be called when the first are there.
export function sightKeeper(kernel, element) {
  let isUserBusy = false; // reading or writing, and not just running cells
  for (const type of ["wheel", "pointerdown", "keydown"]) {
    kernel.listen(type, ({ target, key }) => {
      if (target.closest?.(".jp-Notebook") && !["Shift", "Control", "Meta", "Enter"].includes(key)) isUserBusy = true;
    });
  }
  return async () => {
    const [top, bottom] = await onceDrawn(element, [".rl-form", ".rl-questions"]);
    if (!top || isUserBusy) return;
    if (element.closest(".rl-root .rl-explorer")) return top.scrollIntoView(); // a click on a map or a report opened it
    const cell = element.closest(".jp-Cell");
    if (!cell) return; // in other front ends, a widget cannot see where the user is
    const notebook = cell.closest(".jp-Notebook");
    const [ours, seen] = [cell, notebook].map((part) => part.getBoundingClientRect());
    const isInSight = ours.bottom > seen.top && ours.top < seen.bottom;
    if (!isInSight && cell !== notebook.querySelector(".jp-CodeCell")) return; // it is one step of a longer notebook
    const isWhole = top.getBoundingClientRect().top >= seen.top && bottom.getBoundingClientRect().bottom <= seen.bottom;
    if (!isWhole) top.scrollIntoView();
  };
}
