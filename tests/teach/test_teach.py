"""Exercises give true feedback, and figures follow their controls."""

import pytest
import torch

import resizelab as rl
from resizelab import teach
from resizelab._instruments.teach import lesson
from support import noise

FLOATS = rl.Case(noise(1, 3, 20, 28), mode="bilinear", size=(31, 19), requires_grad=True)
BYTES = FLOATS.replace(input=FLOATS.input.byte(), requires_grad=False)


def by_lerp(x, size):
    for axis, n_out in zip((2, 3), size, strict=True):
        c = ((torch.arange(n_out) + 0.5) * (x.shape[axis] / n_out) - 0.5).clamp(0, x.shape[axis] - 1)
        first, second = (x.float().index_select(axis, i.long()) for i in (c, c.ceil()))
        x = torch.lerp(first, second, c.frac().view(-1, *[1] * (3 - axis)))
    return x


ANSWERS = {
    "right": (FLOATS, lambda y: y, "Right"),
    "rounded": (BYTES, lambda y: y.round().byte(), "Right"),
    "rounded up": (BYTES, lambda y: y.ceil().byte(), "Not yet"),
    "left as floats": (BYTES, lambda y: y.round(), "should return the input's dtype"),
    "a doubled gradient": (FLOATS, lambda y: 2 * y - y.detach(), "Not yet"),
    "no gradient": (FLOATS, lambda y: y.detach(), "no gradient reaches"),
    "another shape": (FLOATS, lambda y: y[..., 1:], "shape"),
    "an error": (FLOATS, lambda y: y[9], "IndexError"),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_an_exercise_is_right_only_if_it_is(name, capsys, monkeypatch):
    case, finish, words = ANSWERS[name]
    shown = []
    monkeypatch.setattr(lesson, "get_ipython", lambda: True)
    monkeypatch.setattr(lesson, "display", shown.append)
    solved = teach.check(lambda x, size, **_: finish(by_lerp(x, size)), case)
    assert solved == (words == "Right") and words in " ".join(capsys.readouterr().out.split())
    assert bool(shown) == (name in ("rounded up", "left as floats", "a doubled gradient"))


@pytest.mark.parametrize(
    "where, edges",
    [
        ((-1, slice(None)), "the last row."),
        ((slice(None), [0, -1]), "the first column, the last column."),
        ((5, 5), ""),
    ],
)
def test_an_answer_that_is_wrong_only_at_an_edge_is_told_which(where, edges, capsys):
    def resize(x, size, **_):
        y = by_lerp(x, size)
        y[..., *where] += 1
        return y

    assert not teach.check(resize, FLOATS.replace(requires_grad=False))
    assert capsys.readouterr().out.partition("left to mend:")[2].strip() == edges


def test_a_live_figure_follows_its_controls():
    seen = []

    def draw(n=2, mode="b", on=False):
        seen.append((n, mode, on))
        return teach.tensors({"x": torch.ones(1, 6 // n)})

    widget = teach.live(draw, n=range(4), mode=["a", "b"], on=False)
    before = widget._image.value
    widget._controls["n"].value = 3
    assert seen == [(2, "b", False), (3, "b", False)] and widget._image.value != before
    widget._controls["n"].value = 0
    assert "by zero" in widget._message.value and widget._drawn[1].startswith("n = 3")


def test_signed_images_show_every_channel_and_one_pixel():
    errors = torch.zeros(1, 3, 900, 700)
    errors[0, 2, 451, 333] = -7
    ax = teach.images({"mine": errors}, signed=True).axes[0]
    assert ax.get_title() == "mine, up to 7" and ax.images[0].get_array().min() == -7
