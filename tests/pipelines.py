"""Resizes as other libraries do them, each from an H×W×C uint8 array. Two are stand-ins, written from their manuals."""

import cv2
import numpy as np
from PIL import Image

SIZE = (75, 68)
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def pillow(name, size=SIZE):
    return lambda image: np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling[name]))


def opencv(name, size=SIZE):
    return lambda image: cv2.resize(image, size[::-1], interpolation=getattr(cv2, f"INTER_{name}"))


def on_bgr_and_normalised(resize):
    return lambda image: ((resize(image[..., ::-1].copy()) / np.float32(255) - MEAN) / STD).transpose(2, 0, 1)


def then_centre_crop(resize, side):
    def cropped(image):
        resized = resize(image)
        top, left = (round((n - side) / 2) for n in resized.shape[:2])
        return resized[top : top + side, left : left + side]

    return cropped


def scikit_image(size=SIZE, **keywords):
    def resize(image):
        import skimage.transform

        return skimage.transform.resize(image, size, **keywords)

    return resize


def scipy_zoom(size=SIZE, **keywords):
    def resize(image):
        import scipy.ndimage

        return scipy.ndimage.zoom(image, (size[0] / image.shape[0], size[1] / image.shape[1], 1), **keywords)

    return resize


def tensorflow_1(size=SIZE):
    """Bilinear in float32 with no half-pixel offset, printed to four decimals."""

    def resize(image):
        y = image.astype(np.float32)
        for axis in (1, 0):
            n = y.shape[axis]
            c = np.arange(size[axis], dtype=np.float32) * np.float32(n / size[axis])
            first, second = (y.take(np.minimum(c.astype(int) + k, n - 1), axis) for k in (0, 1))
            y = first + (second - first) * (c % 1).reshape(-1, *[1] * (2 - axis))
        return np.round(y.astype(np.float64), 4)

    return resize


def matlab(size=SIZE):
    """An antialiased cubic of -0.5, mirrored about the image's edge, and in uint8 after each pass."""

    def resize(image):
        y = image
        for axis in sorted((0, 1), key=lambda axis: size[axis] / image.shape[axis]):
            n, step = y.shape[axis], y.shape[axis] / size[axis]
            pad = int(2 * max(step, 1)) + 2
            centres = (np.arange(size[axis]) + 0.5) * step - 0.5
            t = np.abs(np.arange(-pad, n + pad) - centres[:, None]) / max(step, 1)
            w = np.where(t <= 1, 1.5 * t**3 - 2.5 * t**2 + 1, (-0.5 * t**3 + 2.5 * t**2 - 4 * t + 2) * (t < 2))
            padded = np.moveaxis(y, axis, 0)[np.pad(np.arange(n), pad, "symmetric")]
            y = np.moveaxis(np.tensordot(w / w.sum(1, keepdims=True), padded, 1), 0, axis)
            y = np.floor(y + 0.5).clip(0, 255).astype(np.uint8)
        return y

    return resize


def onnx_runtime(mode, rule, size=SIZE, scales=None, dtype=np.float32, **attributes):
    def resize(image):
        import onnx
        import onnxruntime

        x = image.transpose(2, 0, 1)[None].astype(dtype)
        amount = np.float32([1, 1, *scales]) if scales else np.int64([*x.shape[:2], *size])
        inputs = ["x", "", "amount"] if scales else ["x", "", "", "amount"]
        node = onnx.helper.make_node(
            "Resize", inputs, ["y"], mode=mode, coordinate_transformation_mode=rule, **attributes
        )
        kind = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        ends = [[onnx.helper.make_tensor_value_info(name, kind, None)] for name in "xy"]
        graph = onnx.helper.make_graph([node], "resize", *ends, [onnx.numpy_helper.from_array(amount, "amount")])
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 19)], ir_version=9)
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]

    return resize


PILLOW_FILTERS = ["NEAREST", "BOX", "BILINEAR", "HAMMING", "BICUBIC", "LANCZOS"]
OPENCV_FLAGS = ["NEAREST", "NEAREST_EXACT", "LINEAR", "LINEAR_EXACT", "CUBIC", "AREA", "LANCZOS4"]
ONNX_RULES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


def every(size=SIZE):
    return {
        **{f"Pillow {name}": pillow(name, size) for name in PILLOW_FILTERS},
        **{f"OpenCV {name}": opencv(name, size) for name in OPENCV_FLAGS},
        **{f"OpenCV {name}, BGR, normalised": on_bgr_and_normalised(opencv(name, size)) for name in OPENCV_FLAGS},
        "scikit-image": scikit_image(size),
        "SciPy": scipy_zoom(size),
        "TensorFlow 1": tensorflow_1(size),
        "MATLAB": matlab(size),
        **{
            f"ONNX {mode} {rule}": onnx_runtime(mode, rule, size) for mode in ("linear", "cubic") for rule in ONNX_RULES
        },
    }
