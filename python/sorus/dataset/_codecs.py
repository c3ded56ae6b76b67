"""Transforms between files' bytes, PIL images and arrays. Pillow is imported on first use."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from sorus._check import Check
from sorus._tensor import Array
from sorus.errors import error

_MOST_PIXELS = 2**27
# Pillow has others, and hands some of those to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "PPM", "WEBP", "GIF")
_IMPOSTORS = {
    b"version https://git-lfs": "It is a Git LFS pointer, which git lfs pull would replace.",
    b"<": "It looks like a web page, or like XML.",
    b"PK\3\4": "It is a zip archive.",
}


class UndecodableError(RuntimeError):
    """Keeps its parts, so that a pipeline can add which file the bytes came from."""

    _sorus_explained = True

    def __init__(self, cause: str, fix: str, note: str = "") -> None:
        super().__init__(cause, fix, note)

    def explained(self, origin: str = "") -> RuntimeError:
        cause, fix, note = self.args
        return error(RuntimeError, cause, notes=[origin, note], fix=fix)

    def __str__(self) -> str:
        return str(self.explained())


class Decode:
    """Turns the bytes of an image file into RGB pixels: (height, width, 3), or a PIL image.

    Alpha is dropped, 16 bits become 8, and an EXIF orientation is not applied.
    """

    def __init__(self, to_pil: bool = False) -> None:
        self.to_pil = Check("Decode").flag("to_pil", to_pil)

    def __call__(self, data: Array | bytes) -> Any:
        image = _decode(_file_bytes(data))
        return image if self.to_pil else np.array(image)


def _file_bytes(data: object) -> bytes:
    if isinstance(data, bytes | bytearray):
        return bytes(data)
    if not isinstance(data, np.ndarray):
        cause = f"Decode takes the bytes of a file, not a {type(data).__name__}."
        raise error(TypeError, cause, fix='pass np.fromfile(path, "uint8").')
    if data.ndim == 0 and data.dtype.kind == "S":
        return data.tobytes()
    if data.ndim != 1 or data.dtype != np.uint8:
        cause = f"Decode takes the bytes of a file, but got {data.dtype} of shape {data.shape}."
        fix = "if the image is decoded already, as with decode=True, leave Decode out."
        raise error(TypeError, cause, fix=fix)
    return data.tobytes()


def _decode(data: bytes) -> Any:
    from PIL import Image, UnidentifiedImageError

    try:
        image: Image.Image = Image.open(
            io.BytesIO(data), formats=_FORMATS
        )  # reads the header alone
        if image.width * image.height > _MOST_PIXELS:
            size = f"{image.width} by {image.height}"
            raise ValueError(f"its {size} pixels are over the limit of {_MOST_PIXELS}")
        if image.mode == "F" or (image.mode, image.format) == ("I", "TIFF"):
            raise ValueError("signed and 32-bit pixels have no fixed range to turn into 8 bits")
        image.load()
        if image.mode.startswith("I"):  # 16 bits of grey, which `convert` would clip
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image.info.pop("transparency", None)
        return image if image.mode == "RGB" else image.convert("RGB")
    except UnidentifiedImageError:
        notes = [note for start, note in _IMPOSTORS.items() if data.startswith(start)]
        raise UndecodableError(
            f"Decode got {len(data)} bytes that are not an image. They start with {data[:8]!r}.",
            note=notes[0] if notes else f"The formats are {', '.join(_FORMATS)}.",
            fix="replace or remove the file; extensions=[...] keeps other kinds of file out.",
        ) from None
    except Exception as failure:  # a damaged file can raise almost anything
        cause = f"Decode cannot read this image of {len(data)} bytes: {str(failure).rstrip('.')}."
        raise UndecodableError(cause, fix="replace or remove the file.") from None


class ToPIL:
    """Turns (height, width) or (height, width, channels) into a PIL image."""

    def __call__(self, image: Any) -> Any:
        from PIL import Image

        if isinstance(image, Image.Image):
            return image
        array = np.asarray(image)
        plain = array[..., 0] if array.shape[2:] == (1,) else array
        try:
            if plain.ndim in (2, 3):
                return Image.fromarray(plain)
        except TypeError:
            pass
        cause = f"ToPIL cannot make an image of {array.dtype} with shape {array.shape}."
        raise error(TypeError, cause, fix="pass uint8 pixels, with 4 channels at most, last.")
