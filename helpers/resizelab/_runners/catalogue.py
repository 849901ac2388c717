"""The runners that there are: the five built in, and those made from what a user brings."""

from .._case.tensors import Packed
from . import opencv, pillow, pytorch
from .runner import Compiler, Runner, Shipped
from .runner import keyword_for as keyword_for

SAVED = " (saved)"  # ends the name of an earlier run
EAGER = Runner("eager", pytorch.write_eager)
OPENCV = Runner("opencv", opencv.write, claims_torch=False)
PILLOW = Runner("pillow", pillow.write, claims_torch=False, caveat=pillow.caveat)


def compiled(compiler: Compiler, decomposition: Shipped | None) -> Runner:
    return Runner("compiled", pytorch.write_compiled, function=decomposition, compiler=compiler)


def decomposed(decomposition: Shipped | None) -> Runner:
    write = pytorch.write_users if decomposition else pytorch.write_decomposed
    return Runner("decomposed", write, function=decomposition, decomposes=True)


def built_in(compiler: Compiler, decomposition: Shipped | None) -> dict[str, Runner]:
    runners = EAGER, compiled(compiler, decomposition), decomposed(decomposition), OPENCV, PILLOW
    return {runner.name: runner for runner in runners}


BUILT_IN_NAMES = tuple(built_in(Compiler(), None))


def users(name: str, function: Shipped, claims_torch: bool) -> Runner:
    return Runner(name, pytorch.write_users, claims_torch, function)


def recorded(name: str, output: Packed, claims_torch: bool) -> Runner:
    return Runner(name, pytorch.write_users, claims_torch, recorded=output)


def earlier(name: str, claims_torch: bool) -> Runner:
    return Runner(name, pytorch.write_users, claims_torch, is_earlier=True)
