"""The runners that there are: the five built in, and those made from what a user brings."""

from .._case.case import Case
from .._case.tensors import Packed
from . import opencv, pillow, pytorch
from .runner import Compiler, Runner, Shipped, Unsupported

SAVED = " (saved)"  # ends the name of an earlier run
EAGER = Runner("eager", pytorch.write_eager)
OPENCV = Runner("opencv", opencv.write, claims_torch=False)
PILLOW = Runner("pillow", pillow.write, claims_torch=False, caveat=pillow.caveat)


def _absent(function: Shipped | None, argument: str) -> str:
    if function and function.absent:
        return f"A loaded result holds no code. Give it again: result.rerun({argument})."
    return ""


def compiled(compiler: Compiler, decomposition: Shipped | None) -> Runner:
    refusal = _absent(decomposition, "decomposition=...")
    return Runner("compiled", pytorch.write_compiled, function=decomposition, compiler=compiler, refusal=refusal)


def decomposed(decomposition: Shipped | None) -> Runner:
    if decomposition is None:
        return Runner("decomposed", pytorch.write_decomposed, decomposes=True)
    refusal = _absent(decomposition, "decomposition=...")
    return Runner("decomposed", pytorch.write_users, function=decomposition, decomposes=True, refusal=refusal)


def built_in(compiler: Compiler, decomposition: Shipped | None) -> dict[str, Runner]:
    runners = EAGER, compiled(compiler, decomposition), decomposed(decomposition), OPENCV, PILLOW
    return {runner.name: runner for runner in runners}


BUILT_IN_NAMES = tuple(built_in(Compiler(), None))


def keyword_for(claims_torch: bool) -> str:
    """The keyword of `compare` by which such a runner is given."""
    return "custom" if claims_torch else "libraries"


def users(name: str, function: Shipped, claims_torch: bool) -> Runner:
    refusal = _absent(function, f"{keyword_for(claims_torch)}={{{name!r}: ...}}")
    return Runner(name, pytorch.write_users, claims_torch, function, refusal=refusal)


def _no_source(runner: Runner, case: Case) -> str:
    raise Unsupported(runner.refusal)


def recorded(name: str, output: Packed, claims_torch: bool) -> Runner:
    refusal = f"{name!r} is a recorded output, and this needs a new run. Give the function that made it."
    return Runner(name, _no_source, claims_torch, recorded=output, refusal=refusal)


def earlier(name: str, claims_torch: bool) -> Runner:
    refusal = f"{name!r} is an earlier run, kept for comparison. It cannot be run here."
    return Runner(name, _no_source, claims_torch, is_earlier=True, refusal=refusal)
