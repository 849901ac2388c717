"""Each way in which a comparison can lie, and the evidence of what really ran."""

import numbers
import sys

import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab._workers import pool
from support import QUICK, after, noise, planted, python

CASE = rl.Case(noise(1, 2, 9, 11), mode="bilinear", size=(6, 14))


def compiled(case=CASE, **keywords):
    return rl.compare(case, runners=["eager", "compiled"], **keywords)


@pytest.mark.parametrize(
    "backend, ran",
    [
        ("eager", "kernel"),
        ("aot_eager", "decomposition"),
        ("aot_eager_decomp_partition", "decomposition"),
        pytest.param("inductor", "generated", marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_what_ran_comes_from_a_warm_call_even_on_a_cache_hit(backend, ran, dynamic):
    for _ in range(2):
        result = compiled(backend=backend, dynamic=dynamic)
        run = result["compiled"]
        assert (run.status, run.ran, bool(run.code)) == ("ok", ran, backend == "inductor")
        assert "interpolate" in run.graph and "fullgraph=True" in run.call and run.seconds > 0
        assert (result.finding("compiled", "eager").verdict == "same-kernel") == (ran == "kernel")


@pytest.mark.slow
def test_the_fiftieth_configuration_compiles_as_truly_as_the_first():
    cases = rl.cases(CASE.input, mode="nearest", size=range(2, 72))
    table = rl.sweep(cases, runners=["compiled"], backend="aot_eager", workers=1, progress=False)
    assert len(table) == 70 and set(table["ran"]) == {"decomposition"}


@pytest.mark.slow
def test_a_compile_that_is_switched_off_is_an_error_and_no_pass(tmp_path):
    done = python(
        "import resizelab as rl\n"
        "result = rl.compare(rl.Case(rl.pattern('noise', (5, 5)), size=3), backend='aot_eager')\n"
        "print(result['compiled'], result.finding('compiled', 'eager').verdict, result['eager'].status)",
        tmp_path,
        TORCHDYNAMO_DISABLE="1",
    )
    assert "status='error'" in done.stdout and "not-compared ok" in done.stdout, done


def test_a_stance_of_the_notebook_or_a_function_does_not_reach_the_compile():
    def sets_stance(x, **keywords):
        torch.compiler.set_stance("force_eager")
        return F.interpolate(x, **keywords)

    with torch.compiler.set_stance("force_eager"):
        result = compiled(CASE.replace(size=(5, 3)), backend="aot_eager", custom={"mine": sets_stance})
    assert result["compiled"].ran == "decomposition"


def test_the_compiled_function_belongs_to_a_module_that_torch_2_11_can_import():
    from resizelab._torch.compiling import Compiled

    assert Compiled("def interpolate(x):\n    return x", "eager", False, {})._function.__module__ in sys.modules


def test_the_witness_catches_the_force_eager_stance():
    from resizelab._torch.compiling import Compiled

    function = Compiled("def interpolate(x):\n    return x + 1", "eager", False, {})
    with torch.compiler.set_stance("force_eager"), pytest.raises(RuntimeError, match="no compiled graph ran"):
        function(torch.ones(1))


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_an_edited_decomposition_is_never_answered_from_a_cache(backend):
    def offset_by(amount):
        return lambda x, size, mode: F.interpolate(x, size=size, mode="nearest-exact") + amount

    nearest = F.interpolate(CASE.input, size=CASE.size, mode="nearest-exact")
    before = compiled(backend=backend)["compiled"].output
    for amount in (1.0, 2.0):
        result = rl.compare(CASE, runners=["decomposed", "compiled"], backend=backend, decomposition=offset_by(amount))
        assert torch.equal(result["compiled"].output, nearest + amount)
        assert torch.equal(result["decomposed"].output, nearest + amount)
    if backend == "inductor":  # only it has a cache on disk, which a new worker answers from
        pool._retire(pool._workers)
    assert torch.equal(compiled(backend=backend)["compiled"].output, before)


def test_static_code_does_not_depend_on_the_shapes_seen_before():
    graphs = [compiled(CASE.replace(input=noise(1, 2, n, 11)), backend="aot_eager", dynamic=None) for n in (5, 6, 7)]
    assert not any("SymInt" in result["compiled"].graph for result in graphs)
    assert "SymInt" in compiled(backend="aot_eager", dynamic=True)["compiled"].graph


@pytest.mark.slow
def test_the_decomposed_backward_is_not_the_kernels():
    result = rl.compare(CASE.replace(requires_grad=True), runners=["eager", "decomposed", "compiled"])
    assert result["eager"].grad_kernels == ("upsample_bilinear2d_backward",) and result["decomposed"].grad_kernels == ()
    assert result.finding("decomposed", "eager", of="grad").verdict in ("rounding", "identical")
    assert result.finding("compiled", of="grad").verdict == "rounding"
    assert "made from the decomposition" in result.finding("compiled", "decomposed").explanation


STRIDED = {
    "x[0][None]": noise(1, 3, 6, 8).contiguous(memory_format=torch.channels_last)[0][None],
    "gaps and an offset": noise(2, 3, 12, 20)[1:, :, 1::2, 3:11],
    "zero": noise(1, 1, 6, 1).expand(2, 3, 6, 8),
    "overlapping": noise(40).as_strided((1, 3, 6, 8), (0, 5, 2, 1)),
}


@pytest.mark.parametrize("x", STRIDED.values(), ids=STRIDED)
def test_strides_survive_every_trip(x):
    def strides(x, **_):
        return torch.tensor(x.stride())

    result = rl.compare(rl.Case(x, mode="bilinear", size=4), backend="aot_eager", custom={"strides": strides})
    direct = F.interpolate(x, mode="bilinear", size=4)
    assert result.case.input.stride() == tuple(result["strides"].output) == x.stride()
    assert result["eager"].output.stride() == direct.stride() and torch.equal(result["eager"].output, direct)
    assert all(result.finding(name).verdict in ("identical", "rounding") for name in ("compiled", "opencv"))


def test_uint8_differences_do_not_wrap():
    case = rl.Case(noise(1, 1, 8, 8, dtype=torch.uint8).clamp(min=9), size=5)
    assert (
        rl.compare(case, runners=["eager"], custom={"low": after(lambda y: y - 1)}).finding("low", "eager").max_abs == 1
    )


def test_a_ramp_hides_a_missing_antialias_where_the_zone_plate_shows_it():
    def error(name):
        case = rl.Case(rl.pattern(name, (64, 64)), mode="bilinear", size=(16, 16), antialias=True)
        finding = rl.compare(case, runners=[], custom={"plain": planted()}).finding("plain")
        assert "antialias" in finding.causes
        return finding.max_abs

    assert error("zone plate") > 20 * error("ramp")


def test_probes_keep_the_shape_that_picked_the_kernel():
    def shape_bound(x, size, mode):
        special = x.shape == (1, 2, 40, 50) and x.stride(1) == 1
        return F.interpolate(x, size=size, mode="nearest-exact" if special else mode)

    x = noise(1, 2, 40, 50).contiguous(memory_format=torch.channels_last)
    result = rl.compare(rl.Case(x, mode="bilinear", size=(9, 31)), runners=[], custom={"mine": shape_bound})
    assert set(result.weights("mine").round(9).ravel()) == {0, 1}
    assert result.shrink("mine").input.shape == x.shape


def test_a_function_that_only_calls_the_kernel_proves_nothing():
    custom = {"bare": F.interpolate, "copied": after(lambda y: y.clone()), "scaled": after(lambda y: y * 1)}
    result = rl.compare(CASE, runners=["eager"], custom=custom)
    assert [result[name].ran for name in custom] == ["kernel", "kernel", "custom"]
    assert {result.finding(name, "eager").verdict for name in custom} == {"same-kernel"}


@pytest.mark.parametrize("case", [CASE.replace(antialias=True), rl.Case(noise(1, 1, 5, 5, 5), mode="area", size=3)])
@pytest.mark.slow
def test_where_there_is_no_decomposition_it_says_so(case):
    result = rl.compare(case, runners=["eager", "decomposed", "compiled"])
    op = torch.ops.aten._upsample_bilinear2d_aa if case.antialias else torch.ops.aten._adaptive_avg_pool3d
    if op.default in torch._decomp.decomposition_table:
        assert (result["decomposed"].status, result["decomposed"].ran) == ("ok", "decomposition")
        return
    assert result["decomposed"].status == "unsupported" and "no decomposition" in result["decomposed"].message
    assert result["compiled"].ran == "kernel" and result.finding("compiled", "eager").verdict == "same-kernel"


def test_a_backend_of_the_users():
    def doubling(graph, _):
        return lambda *inputs: tuple(2 * y for y in graph(*inputs))

    torch._dynamo.register_backend(doubling, name="doubling_for_tests")
    for backend in ("doubling_for_tests", doubling):
        assert compiled(backend=backend).finding("compiled", "eager").blamed == ("compiled",)
    with pytest.raises(ValueError, match="No backend named"):
        compiled(backend="inducter")


@pytest.mark.parametrize(
    "options, words", [({"cpp.simdlength": 1}, "Did you mean 'cpp.simdlen'"), ({"max_autotune": "yes"}, "max_autotune")]
)
def test_a_mistyped_inductor_option_is_named(options, words):
    run = compiled(options=options)["compiled"]
    assert run.status == "error" and words in run.message and len(run.message) < 200 and "cache" not in run.message


@pytest.mark.slow
def test_inductor_options_reach_the_code():
    assert "Vectorized" not in compiled(options={"cpp.simdlen": 1})["compiled"].code


@pytest.mark.parametrize("grad_mode", ["grad", "no_grad", "inference"])
def test_grad_modes(grad_mode):
    def mode(x, **_):
        return torch.tensor([torch.is_grad_enabled(), torch.is_inference_mode_enabled(), x.requires_grad])

    result = compiled(CASE.replace(requires_grad=True, grad_mode=grad_mode), backend="aot_eager", custom={"mode": mode})
    assert result["mode"].output.tolist() == [grad_mode == "grad", grad_mode == "inference", True]
    for name in ("eager", "compiled"):
        assert result[name].requires_grad == (result[name].grad is not None) == (grad_mode == "grad")


@pytest.mark.parametrize("x", [noise(1, 1, 3, 4, 5), noise(1, 1, 4, 5, dtype=torch.bfloat16)])
def test_outside_libraries_decline_rather_than_cast(x):
    result = rl.compare(rl.Case(x, size=3), runners=QUICK)
    for name in ("opencv", "pillow"):
        assert (result[name].status, result[name].output) == ("unsupported", None)
        assert result[name].message in result.finding(name).explanation


def test_an_edit_that_the_compiled_run_never_reached_is_an_error():
    run = compiled(backend="eager", decomposition=planted())["compiled"]
    assert run.status == "error" and "never reached" in run.message


def test_the_forward_and_backward_graphs_have_their_own_headings():
    graph = compiled(CASE.replace(requires_grad=True), backend="aot_eager")["compiled"].graph
    assert [line for line in graph.splitlines() if line.startswith("# ")] == [
        "# Dynamo",
        "# AOT autograd, forward",
        "# AOT autograd, backward",
    ]


def test_what_a_decomposition_prints_is_clean_at_every_compile():
    def prints(x, size, mode):
        print("traced")
        return F.interpolate(x, size=size) * 1

    for size in (4, 5):
        run = compiled(CASE.replace(size=size), backend="aot_eager", decomposition=prints)["compiled"]
        assert set(run.printed.splitlines()) == {"traced"}


def test_the_gradient_that_is_handed_in_has_the_outputs_format():
    def tells(x, **call):
        y = F.interpolate(x, **call)
        y.register_hook(lambda g: print(g.stride() == y.stride()))
        return y

    case = CASE.replace(input=CASE.input.contiguous(memory_format=torch.channels_last), requires_grad=True)
    assert rl.compare(case, runners=[], custom={"mine": tells})["mine"].printed == "True\n"


def test_a_function_that_lacks_a_parameter_is_told_how_it_is_called():
    message = rl.compare(CASE, runners=[], custom={"mine": lambda x: x})["mine"].message
    assert "function(x, size=(6, 14))" in message and "Add size" in message


def test_a_function_with_one_filter_is_not_sent_its_name():
    def smooth(x, size):
        return F.interpolate(x, size, mode="bilinear", antialias=True)

    result = rl.compare(CASE.replace(antialias=True), runners=[], custom={"mine": smooth})
    assert result.finding("mine").verdict == "rounding" and "function(x, size=(6, 14))" in result["mine"].call


def refuses(x, size):
    raise NotImplementedError("whole scales only")


def passes_a_refusal_on(x, size):
    try:
        return numbers.Real.__float__(1)  # a library's own `raise NotImplementedError`
    except NotImplementedError as error:
        raise error


def fails_while_refusing(x, size):
    try:
        return refuses(x, size)
    except NotImplementedError:
        return x[999]


@pytest.mark.parametrize(
    "function, status",
    [
        (refuses, "unsupported"),
        (passes_a_refusal_on, "unsupported"),
        (fails_while_refusing, "error"),
        (lambda x, size: F.interpolate(x, size, mode="trilinear"), "error"),  # torch's Python raises it
        (lambda x, size: F.interpolate(x & x, size), "error"),  # "not implemented for 'Float'"
        (lambda x, size: torch.compile(refuses, backend="eager", fullgraph=True)(x, size), "unsupported"),
    ],
)
def test_only_the_users_own_refusal_declines(function, status):
    result = rl.compare(CASE, runners=["decomposed", "compiled"], backend="aot_eager", decomposition=function)
    assert [result["decomposed"].status, result["compiled"].status] == [status] * 2


def test_a_recompile_is_given_the_guard_that_had_no_graph_yet(monkeypatch):
    from resizelab._torch.compiling import Compiled

    def reasons():
        function = Compiled("def interpolate(x):\n    return x + 1", "eager", True, {})
        found = []
        for x in noise(1, 5, 7), noise(2, 5, 7), noise(3, 5, 14)[..., ::2], noise(3, 6, 9)[:, :5, :7]:
            function(x)
            found.append(function.ran.reason)
        return found

    first, batch, steps, crop = quiet = reasons()
    assert first == "the first call" and "size mismatch at index 0" in batch
    assert "stride mismatch at index 2" in steps and "stride()" in crop
    monkeypatch.setattr("torch._dynamo.guards.is_recompiles_verbose_enabled", lambda: True)
    assert reasons() == quiet
