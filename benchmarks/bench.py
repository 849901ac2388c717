"""Speed and memory, each as a ratio within one run. `bench.py NAME...` runs only those named."""

import io
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import in_browser
import nbformat
import numpy as np
import racing
import torch
from measuring import gigabytes, peak_memory, row, seconds

import resizelab as rl
from resizelab._instruments.sharing import notebooks
from resizelab._views.still.scene import ResultView
from resizelab._views.still.selection import Selection
from resizelab._workers.settings import make_settings

USUAL = dict(mode="bicubic", size=(225, 224))


def noise(*shape: int, seed: int = 0) -> torch.Tensor:
    return torch.randint(0, 256, shape, generator=torch.Generator().manual_seed(seed), dtype=torch.uint8).float()


def recompile() -> None:
    def compiled(x: torch.Tensor, **call: object) -> float:
        return seconds(lambda: rl.compare(rl.Case(x, **call), runners=["compiled"]))

    compiled(noise(1, 3, 50, 40), mode="bilinear", size=9)  # the worker's start and the headers are not counted
    first = compiled(noise(1, 3, 500, 400), **USUAL)
    again = median(compiled(noise(1, 3, 500, 400, seed=seed), **USUAL) for seed in range(1, 8))
    figure = f"{first / again:.0f}× faster: {again * 1000:.0f} ms against {first:.1f} s"
    row("a new image under compiled settings", figure)


def restart() -> None:
    calls = {
        "the first compiled panel after a restart": "rl.explore(case).wait()",
        "the same with the compiled runner alone": "rl.compare(case, runners=['compiled'])",
    }
    for work, call in calls.items():
        program = (
            "import time, resizelab as rl\n"
            f"case = rl.Case(rl.pattern('photo', (500, 400)), **{USUAL})\n"
            "start = time.perf_counter()\n"
            f"assert {call}['compiled'].ran == 'generated'\n"
            "print(time.perf_counter() - start)"
        )
        rl.clear_cache()
        cold, *warm = (float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(4))
        figure = f"{cold / median(warm):.1f}× faster: {median(warm):.1f} s against {cold:.1f} s"
        row(work, figure)


def first_panels() -> None:
    program = (
        "import os, threading, resizelab as rl\n"
        "view = rl.explore()\n"
        "while not view._viewer.frame: threading.Event().wait(0.005)\n"
        "os._exit(0)"
    )

    def process(source: str) -> float:
        time.sleep(1)  # for the last one's workers to end
        return seconds(lambda: subprocess.run([sys.executable, "-c", source], check=True))

    pairs = [(process(program), process("import os, torch; os._exit(0)")) for _ in range(7)]
    ratios, (ours, bare) = [a / b for a, b in pairs], map(median, zip(*pairs, strict=True))
    figure = f"{min(ratios):.1f} to {max(ratios):.1f}× `import torch`: {ours:.1f} s against {bare:.1f} s"
    row("a new process to the first panels", figure)


def identify() -> None:
    """Each pipeline as a dump and as a function, against the redraw of `interact` with no browser."""
    import matplotlib

    import pipelines

    def picture(height: int, width: int) -> np.ndarray:
        x = torch.nn.functional.interpolate(rl.pattern("photo", (500, 400)), (height, width), mode="bilinear")
        return x[0].permute(1, 2, 0).round().byte().contiguous().numpy()

    def took(image: np.ndarray, resize: Any, as_function: bool) -> float:
        output, matches = resize if as_function else resize(image), []
        elapsed = seconds(lambda: matches.append(rl.identify(image, output)))
        assert matches[0].found
        return elapsed

    matplotlib.use("agg")
    exec(in_browser.REDRAW, scope := {"case": rl.Case(rl.pattern("photo", (500, 400)), **USUAL)})
    redraw = median(seconds(lambda: scope["figure_for"]("225x224").savefig(io.BytesIO())) for _ in range(7))
    small, every = picture(500, 400), pipelines.every((225, 224))
    every["crop"] = pipelines.on_bgr_and_normalised(
        pipelines.then_centre_crop(pipelines.pillow("BILINEAR", (320, 256)), 224)
    )
    took(small, every["Pillow BOX"], True)  # the workers' start is not counted
    for form, as_function in ("a dump", False), ("a function", True):
        times = [took(small, resize, as_function) / redraw for resize in every.values()]
        figure = f"median {median(times):.1f}, at most {max(times):.1f}× a figure of {redraw:.2f} s"
        row(f"`identify` on a 500×400 photo, from {form}", figure)
    brightened = (255 * (every["Pillow BICUBIC"](small) / 255) ** 0.8).astype(np.uint8)
    in_vain = seconds(lambda: rl.identify(small, brightened)) / redraw
    row("from a dump that nothing fits", f"{in_vain:.1f}× a figure")
    large, larger = picture(1581, 1265), pipelines.every((712, 708))
    names = ["Pillow BICUBIC", "OpenCV AREA, BGR, normalised", "scikit-image", "SciPy", "ONNX cubic asymmetric"]
    growth = [
        took(large, larger[name], form) / took(small, every[name], form) for name in names for form in (False, True)
    ]
    row("the same with 10× the pixels", f"{min(growth):.1f} to {max(growth):.1f}× the time")


def unnamed() -> None:
    """The usual case, with a fault planted in a function."""
    case, interpolate = rl.Case(rl.pattern("photo", (500, 400)), **USUAL), torch.nn.functional.interpolate

    def last_row_copied(x: torch.Tensor, **keywords: Any) -> torch.Tensor:
        y = interpolate(x, **keywords)
        return torch.cat([y[:, :, :-1], y[:, :, -2:-1]], 2)

    named = [
        lambda x, **k: interpolate(x, **k, align_corners=True),
        lambda x, **k: interpolate(x, **k, antialias=True),
        lambda x, **k: interpolate(x[..., 5:-9, 3:], **k).flip(-1),
    ]
    without = [
        last_row_copied,
        lambda x, **k: interpolate(x.flatten().roll(401).view(x.shape), **k),
        lambda x, **k: interpolate(x, **k).abs().sqrt(),
    ]

    def took(function: Any) -> float:
        return median(seconds(lambda: rl.compare(case, runners=[], custom={"mine": function})) for _ in range(3))

    took(interpolate)  # the workers' start is not counted
    quick, slow = (median(map(took, functions)) for functions in (named, without))
    figure = f"{slow / quick:.1f}× the time: {slow:.2f} s against {quick:.2f} s"
    row("an answer with no name, against one with a name", figure)


def small_cases(first: int, count: int = 1200) -> list[rl.Case]:
    """Four modes by 15 input sizes by 20 output sizes. `first` moves the sizes, so that no run meets the last one's."""
    grid = itertools.product(range(first, first + 15), range(2, 2 + count // 60))
    return [
        rl.Case(noise(1, 3, n, n + 1), mode=mode, size=(m, m + 1))
        for n, m in grid
        for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")
    ]


def sweeps() -> None:
    def graded(cases: list[rl.Case], workers: int) -> float:
        return seconds(lambda: rl.sweep(cases, runners=["eager", "decomposed"], workers=workers, progress=False))

    def bare(cases: list[rl.Case]) -> float:
        calls, settings = [], make_settings()
        for case, name in itertools.product(cases, ("eager", "decomposed")):
            exec(settings.runners[name].source(case), scope := {})
            calls.append((scope["resize"], case.input))
        return seconds(lambda: [resize(x) for resize, x in calls])

    graded(small_cases(60, 240), 2), bare(small_cases(60, 240))  # the workers' start is not counted
    for workers in (2, 1):
        pairs = [(graded(cases, workers), bare(cases)) for cases in map(small_cases, (4, 19, 34))]
        ours, theirs = (median(times) for times in zip(*pairs, strict=True))
        figure = f"{ours / theirs:.1f}× a bare loop: {ours:.2f} s against {theirs:.2f} s"
        label = "a graded sweep of 1,200 cases" if workers == 2 else "the same on one worker"
        row(label, figure)
    long = small_cases(4, 2400) + small_cases(19, 2400)
    one, two = graded(long, 1), graded(long, 2)
    row("4,800 cases on two workers", f"{one / two:.2f}× faster: {two:.1f} s against {one:.1f} s")


def verify() -> None:
    """From the call to the printed report, which shrinks and explains the failures."""
    sys.path.append(str(Path(__file__).parents[1] / "tests/verify"))
    import kernel_faults

    def took(function: Any, passes: bool, dtype: str | None = "float32") -> float:
        start = time.perf_counter()
        report = rl.verify(function, mode="bilinear", dtype=dtype, progress=False)
        assert repr(report) and report.passed == passes
        return time.perf_counter() - start

    took(kernel_faults.right, True)  # the workers' start is not counted
    bare = median(seconds(lambda: subprocess.run([sys.executable, "-c", "import torch"], check=True)) for _ in range(5))
    right = median(took(kernel_faults.right, True) for _ in range(3))
    in_five = median(took(kernel_faults.right, True, None) for _ in range(3))
    for work, spent in ("`verify` of a right function, in one dtype", right), ("in all five", in_five):
        figure = f"{spent / bare:.1f}× `import torch`: {spent:.1f} s against {bare:.1f} s"
        row(work, figure)
    wrong = ["two_items_at_most", "drops_its_last_block", "takes_corners_by_default", "backward_ignores_strides"]
    ratios = [took(getattr(kernel_faults, name), False) / right for name in wrong]
    figure = f"{min(ratios):.1f} to {max(ratios):.1f}× a right one"
    row("of four wrong ones, with their reports", figure)


def photo() -> None:
    def viewed(height: int, width: int) -> float:
        """From the call to every verdict and the pixels of every panel. The output shrinks as in the usual case."""
        case = rl.Case(noise(1, 3, height, width), mode="bicubic", size=(height * 225 // 500, width * 224 // 400))
        shown = {}

        def work() -> None:
            shown["result"] = result = rl.compare(case, dynamic=True)
            shown["view"] = ResultView(result._comparison, Selection())
            shown["view"].window(280)

        took = seconds(work)
        zoomed = shown["view"].select(box=(100, 104, 150, 154)).window(280)
        exact = torch.nn.functional.interpolate(case.input, **case.keywords)[0, :, 100:104, 150:154]
        assert np.array_equal(zoomed.panels["eager"]["values"], exact)
        assert all(shown["result"][name].status == "ok" for name in shown["result"])
        return took

    viewed(500, 400)
    small, large = median(viewed(949, 1265) for _ in range(3)), median(viewed(3000, 4000) for _ in range(3))
    with peak_memory() as samples:
        viewed(3000, 4000)
    figure = f"{large / small:.1f}× the time: {large:.1f} s against {small:.2f} s"
    row("1.2 to 12 megapixels, zoom still exact", figure)
    row("12 megapixels, all processes", f"peak {max(samples):.2f} GB")


def lesson() -> None:
    """Lesson 12 in a kernel that is told of 16 cores, as in a container."""
    notebook = notebooks.read(Path(__file__).parents[1] / "notebooks/12_find_a_bug.ipynb")
    pretend = "import os\nos.cpu_count = lambda: 16\nos.sched_getaffinity = lambda _: set(range(16))"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(pretend))
    with tempfile.TemporaryDirectory() as folder:
        nbformat.write(notebook, path := Path(folder, "lesson.ipynb"))
        program = f"from resizelab._instruments.sharing.unattended import Path, execute; execute(Path({str(path)!r}))"
        with subprocess.Popen([sys.executable, "-c", program]) as runner, peak_memory(runner.pid) as samples:
            os.waitid(os.P_PID, runner.pid, os.WEXITED | os.WNOWAIT)  # it has to exist while it is measured
    assert runner.returncode == 0
    row("lesson 12 with 16 cores reported", f"peak {max(samples):.2f} GB")


def leak() -> None:
    view, marks = rl.explore(rl.Case(rl.pattern("photo", (500, 400)), **USUAL), dynamic=True), []
    for k in range(1, 501):
        view._controls.take({"amount": f"{200 + k % 47}x{200 + k % 53}"})
        view.wait()
        marks += [gigabytes()] if k in (50, 500) else []
    growth = marks[1] / marks[0] - 1
    row("500 control changes", f"{growth:+.1%}: {marks[0]:.2f} GB to {marks[1]:.2f} GB")


BENCHMARKS = {"first_compiled": in_browser.first_compiled, "browser": in_browser.run, "binder": in_browser.binder}
BENCHMARKS |= {
    function.__name__: function
    for function in (recompile, restart, first_panels, identify, unnamed, sweeps, verify, photo, lesson, leak)
}
BENCHMARKS |= racing.BENCHMARKS


def run_one(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if name not in racing.BENCHMARKS:  # which time no compile
            os.environ["RESIZELAB_CACHE_DIR"] = folder
        BENCHMARKS[name]()


def run_each(names: list[str]) -> int:
    """Each in a process of its own, with a cold cache. One that fails gets a row that says so, and the rest go on."""
    print(rl.compare(rl.Case(noise(1, 1, 4), size=2), runners=[]).environment)
    print("\n| Work | Measured |\n|---|---|", flush=True)
    took, failed = {}, []
    for name in names:
        start = time.perf_counter()
        if subprocess.run([sys.executable, __file__, "--one", name]).returncode:
            row(f"`{name}`", "FAILED")
            failed.append(name)
        took[name] = round(time.perf_counter() - start)
    print(f"\nSeconds: {took}")
    return 1 if failed else 0


if __name__ == "__main__":
    names = sys.argv[1:]
    if names[:1] == ["--one"]:
        run_one(names[1])
    elif unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"No benchmark is named {', '.join(sorted(unknown))}. Choose from {', '.join(BENCHMARKS)}.")
    else:
        sys.exit(run_each(names or list(BENCHMARKS)))
