// The buttons for the questions that take further runs (asking.py), with their progress and answer.
import { button, copyButton, div, make } from "./dom.js";
import { connect, follow } from "./kernel.js";

function render({ model, el }) {
  const kernel = connect(model);
  const ask = (title) => kernel.ask("question", () => ({ title }));
  const asking = (title) => Object.assign(button(title, title, () => ask(title)), { className: "jupyter-button widget-button" });
  const [buttons, words, answer] = [div("rl-questions"), make("span", { role: "status" }), div("rl-answer")];
  const progress = div("rl rl-tools", make("progress"), words, button("Cancel", "", () => ask("")));
  const selectAll = () => getSelection().selectAllChildren(answer.querySelector("pre"));
  const copy = div("rl rl-tools", copyButton(model.get("copies"), () => model.get("text"), selectAll));
  const failure = div("rl-message");
  el.append(div("rl-asking", div("rl-questions", buttons, progress, copy), failure, answer));
  follow(model, {
    titles: (titles) => buttons.replaceChildren(...titles.map(asking)),
    busy: (isBusy) => (progress.style.display = isBusy ? "" : "none"),
    text: (text) => (copy.style.display = text ? "" : "none"),
    message: (text) => (failure.textContent = text),
    progress: (text) => (words.textContent = text),
    html(html) {
      answer.innerHTML = html; // markup.py escapes it
      if (html) answer.scrollIntoView({ block: "nearest" });
    },
  });
  return kernel.close;
}

export default { render };
