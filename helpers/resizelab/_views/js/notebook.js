// JupyterLab's own record of the notebook, which is what it saves. Other front ends give a widget no access to theirs.

export const notebookOf = (model) => model.widget_manager?.context?.model;

// The cell that displays the view with this mark, and the index of the view's first output (pictures.py).
export function findView(model, mark) {
  for (const cell of notebookOf(model)?.cells ?? []) {
    for (let index = 0; index < cell.outputs?.length; index++) {
      if (cell.outputs.get(index).data["text/html"]?.includes(`data-mark="${mark}"`)) return { cell, index };
    }
  }
}
