// The report of verify. The kernel makes its HTML, and each button in it asks the kernel to open a case.
function render({ model, el }) {
  el.innerHTML = model.get("html");
  el.onclick = ({ target }) => {
    const button = target.closest("button[data-case]");
    if (!button) return;
    for (const other of el.querySelectorAll("[aria-pressed]")) other.ariaPressed = null;
    button.ariaPressed = "true";
    model.send({ case: Number(button.dataset.case) });
  };
}

export default { render };
