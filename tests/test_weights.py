"""The weights that a runner really applies."""

import numpy as np
import pytest
import torch

import resizelab as rl
from support import after, noise, planted


@pytest.mark.parametrize("dtype, atol", [(torch.float32, 1e-4), (torch.uint8, 0.008), (torch.bfloat16, 0.01)])
def test_measured_weights_are_the_runners(dtype, atol):
    case = rl.Case(noise(1, 2, 9, 150, dtype=dtype), mode="bicubic", size=(14, 67))
    result = rl.compare(case, runners=["eager"], custom={"mine": planted(a=-0.5)})
    for axis in (-1, 2):
        exact = result.weights("reference", axis)
        assert exact.shape == (case.output_size[axis % 4 - 2], case.input.shape[axis]) and exact.min() < -0.1
        np.testing.assert_allclose(result.weights("eager", axis), exact, atol=atol)
        assert np.abs(result.weights("mine", axis) - exact).max() > 0.03


def test_weights_far_from_where_they_belong():
    case = rl.Case(noise(1, 1, 2, 90), mode="bilinear", size=(2, 70))
    result = rl.compare(case, runners=["pillow"], custom={"flipped": after(lambda y: y.flip(-1))})
    np.testing.assert_allclose(result.weights("flipped"), result.weights("reference")[::-1], atol=1e-4)
    with pytest.raises(ValueError, match="spatial axis"):
        result.weights("pillow", axis=1)
