// The buttons for the questions that take further runs (asking.py), with their progress and answer.
import { button, copyButton, div, heading, make, span } from "./dom.js";
import { connect, follow } from "./kernel.js";

function render({ model, el }) {
  const kernel = connect(model);
  const ask = (title) => kernel.ask("question", () => ({ title }));
  const asking = ([title, tip]) => button(title, tip, () => ask(title));
  const [buttons, words, answer] = [span("rl-contents"), make("span", { role: "status" }), div("rl-answer")];
  const progress = div("rl-tools", make("progress"), words, button("Cancel", "", () => ask("")));
  const selectAll = () => getSelection().selectAllChildren(answer.querySelector("pre"));
  const copy = copyButton(model.get("copies"), () => model.get("text"), selectAll);
  const failure = div("rl-message");
  const root = div("rl rl-asking", div("rl-tools rl-questions", heading(model.get("heading")), buttons, copy), progress, failure, answer);
  el.append(root);
  follow(model, {
    titles(titles) {
      buttons.replaceChildren(...Object.entries(titles).map(asking));
      root.hidden = !buttons.children.length;
    },
    busy(isBusy) {
      progress.hidden = !isBusy;
      if (isBusy) progress.scrollIntoView({ block: "nearest" });
    },
    text: (text) => (copy.hidden = !text),
    message: (text) => (failure.textContent = text),
    progress: (text) => (words.textContent = text),
    async html(html) {
      answer.innerHTML = html; // markup.py escapes it
      await Promise.allSettled([...answer.querySelectorAll("img")].map((image) => image.decode())); // only then has it a height
      if (html) answer.scrollIntoView({ block: "nearest" });
    },
  });
  return kernel.close;
}

export default { render };
