"""The lessons as a course: no answer in plain view, nothing used before it is taught, and time enough."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell

import jupyterlab_driver as driver
from resizelab._instruments.sharing import notebooks
from resizelab._instruments.sharing.render import to_page
from resizelab._instruments.sharing.unattended import execute
from resizelab._instruments.teach.folding import collapse

ROOT = Path(__file__).parents[2]
LESSONS = sorted(ROOT.glob("notebooks/*.ipynb"))[1:]
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
ANSWER = re.compile(r"<details><summary><b>Answer</b></summary>\n\n(?:(?!</details>).)+</details>", re.S)
FOLDS_FIRST = re.compile(r"(#.*\n)*teach\.fold\(\)\n")


def is_hidden(cell, part):
    return cell.metadata.get("jupyter", {}).get(f"{part}_hidden", False)


def shows_something(cell):
    """A progress bar leaves an empty output."""
    return any(output.get("text") or any(output.get("data", {}).values()) for output in cell.outputs)


def given_away(cells):
    """What is in plain view between each Predict and the next prose. There must be a folded answer among it."""
    found, is_asked, is_answered = [], False, True
    for cell in cells:
        if cell.cell_type == "code":
            folds = bool(FOLDS_FIRST.match(cell.source))
            found += ["an output, once it is run"] * (is_asked and shows_something(cell) and not folds)
            found += ["a saved output"] * (folds and not is_hidden(cell, "outputs"))
            shows_an_assert = re.search(r"^\s*assert\b", cell.source, re.M) and not is_hidden(cell, "source")
            found += ["an assert"] * bool(is_asked and shows_an_assert)
        elif ANSWER.fullmatch(cell.source):
            is_answered = True
        else:
            found += ["no folded answer"] * (not is_answered)
            _, asks, question = cell.source.partition("**Predict.**")
            found += ["prose after the question"] * ("\n\n" in question.strip())
            is_asked, is_answered = bool(asks), not asks
    return found + ["no folded answer"] * (not is_answered)


@each_lesson
def test_no_predict_is_answered_in_plain_view(path):
    assert not given_away(notebooks.read(path).cells)


FAULTS = {
    "an output, once it is run": lambda ask, run, answer: run.update(source=run.source.replace("teach.fold()", "")),
    "a saved output": lambda ask, run, answer: run.metadata.clear(),
    "an assert": lambda ask, run, answer: run.update(source=f"{run.source}\nassert of_input[0] == 111"),
    "no folded answer": lambda ask, run, answer: answer.update(source=f"{answer.source}\n\nIt is 111."),
    "prose after the question": lambda ask, run, answer: ask.update(source=f"{ask.source}\n\nIt is 111."),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_way_to_give_an_answer_away_is_caught(fault):
    cells = notebooks.read(LESSONS[2]).cells
    first = next(k for k, cell in enumerate(cells) if "**Predict.**" in cell.source)
    FAULTS[fault](*cells[first : first + 3])
    assert given_away(cells) == [fault]


@each_lesson
def test_folded_code_says_what_it_is(path):
    assert all(cell.source.startswith("# ") for cell in notebooks.read(path).cells if is_hidden(cell, "source"))


@each_lesson
def test_only_the_last_cell_points_to_a_later_lesson(path):
    text = "\n".join(cell.source for cell in notebooks.read(path).cells[:-1])
    assert all(name < path.name for name in re.findall(r"\((\w+\.ipynb)", text))


def words_of(cell):
    outputs = cell.get("outputs", [])
    shown = [output.get("text", "") + output.get("data", {}).get("text/plain", "") for output in outputs]
    return "\n".join([cell.source, *shown])


@pytest.mark.parametrize("verdict", ["defect", "convention"])
@pytest.mark.parametrize("course", [LESSONS, [LESSONS[0], *LESSONS[12:]]], ids=["all", "across libraries"])
def test_a_verdict_is_taught_before_it_is_used(course, verdict):
    text = "\n".join(words_of(cell) for path in course for cell in notebooks.read(path).cells)
    assert re.search(rf"\**{verdict}\**", text, re.I)[0] == f"**{verdict}**"


def sections(path):
    """The prose and the code cells that everyone takes, and then those of each optional section."""
    parts = [current := {"prose": [], "code": []}]
    for cell in notebooks.read(path).cells:
        if cell.cell_type == "code":
            (parts[0] if cell.source.startswith("# Checks") else current)["code"].append(cell)
            continue
        for line in cell.source.splitlines():
            if re.fullmatch(r"#+ .*\(optional\)", line):
                parts.append(current := {"prose": [], "code": []})
            elif line.startswith("##"):
                current = parts[0]
            current["prose"].append(line)
    return parts


@pytest.mark.parametrize("path", LESSONS[:6], ids=lambda path: path.stem)
def test_each_optional_section_can_be_left_out(path):
    required, *optional = sections(path)
    for cells in [[], *(section["code"] for section in optional)]:
        source = "\n".join(["display = print", *(cell.source for cell in required["code"] + cells)])
        undefined_names = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F821", "-"]
        done = subprocess.run(undefined_names, input=source, text=True, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr


def minutes(section):
    """At the pace that docs/lessons.md gives."""
    prose = "\n".join(section["prose"])
    code = "\n".join(cell.source for cell in section["code"] if not is_hidden(cell, "source"))
    reading = len(prose.split()) / 200 + len(re.findall(r"^.+", code, re.M)) / 15
    waiting = len(re.findall(r"\sa\s+minute", prose))
    return reading + prose.count("**Predict.**") + 3 * code.count("solved = ") + waiting


@pytest.mark.parametrize("path", LESSONS[:6], ids=lambda path: path.stem)
def test_the_readme_allows_a_lesson_its_minutes(path):
    row = re.search(rf"{path.name}\) \| (\d+) \|([^|]*)\|", (ROOT / "README.md").read_text())
    required, *optional = map(minutes, sections(path))
    assert int(row[1]) >= round(required) and int(row[2].strip() or 0) >= round(sum(optional))


SHOWN = """teach.fold()
print("It is", 6 * 7)
teach.live(lambda n=2: teach.tensors({"x": torch.ones(n)}), n=[2, 3])"""


@pytest.mark.slow
def test_a_fold_hides_a_result_when_saved_when_run_and_in_a_page(lab, browser):
    lab.write("folds.ipynb", "import torch\nfrom resizelab import teach", SHOWN)
    notebook = execute(path := lab.folder / "folds.ipynb")
    pages = [to_page(nbformat.from_dict(notebook), path)]
    collapse(notebook)
    pages.append(to_page(nbformat.from_dict(notebook), path))
    notebook.cells.append(new_code_cell("teach.fold()\n1 / 0"))
    nbformat.write(notebook, path)

    def opens_on_a_click(page, figure, line):
        driver.expect(line).to_be_visible()
        assert "It is 42" not in page.locator("body").inner_text() and not figure.is_visible()
        line.click()
        driver.expect(page.get_by_text("It is 42")).to_be_visible()
        driver.expect(figure).to_be_visible()

    page = lab.open("folds.ipynb")  # it is not trusted
    opens_on_a_click(page, page.locator(".jp-RenderedImage img").first, page.locator(".jp-OutputPlaceholder"))
    driver.command(page, "notebook:run-all-cells")
    driver.expect(page.get_by_text("division by zero")).to_be_visible()
    opens_on_a_click(page, page.locator(".widget-image"), page.locator(".rl-result summary").first)
    driver.leave(page)
    for text in pages:
        with browser.new_page() as page:
            page.set_content(text)
            opens_on_a_click(page, page.locator("img").last, page.locator("summary:visible"))
