"""Files as `torch.save` writes them, made without PyTorch."""

import io
import pickle
import struct
import sys
import types
import zipfile
from collections import OrderedDict
from unittest import mock

import numpy as np

STORAGES = {"float32": "FloatStorage", "int64": "LongStorage", "bool": "BoolStorage"}


def stand_in(module, name):
    return type(name, (), {"__module__": module})


TORCH = {name: stand_in("torch", name) for name in STORAGES.values()}
REBUILD = stand_in("torch._utils", "_rebuild_tensor_v2")


class View:
    """A tensor over a flat array, with its layout counted in elements."""

    def __init__(self, storage, shape=None, strides=(1,), offset=0):
        self.storage = np.asarray(storage)
        self.layout = (offset, self.storage.shape if shape is None else shape, strides)

    def __reduce__(self):
        return REBUILD, (self.storage, *self.layout, False, OrderedDict())


def torch_file(value, *, legacy=False, compression=zipfile.ZIP_STORED):
    storages = {}

    class Pickler(pickle.Pickler):
        def persistent_id(self, item):
            if not isinstance(item, np.ndarray):
                return None
            key, _ = storages.setdefault(id(item), (str(len(storages)), item))
            kind = TORCH[STORAGES[item.dtype.name]]
            return ("storage", kind, key, "cuda:0", item.size, *[None] * legacy)

    modules = {
        "torch": types.SimpleNamespace(**TORCH),
        "torch._utils": types.SimpleNamespace(_rebuild_tensor_v2=REBUILD),
    }
    body, file = io.BytesIO(), io.BytesIO()
    with mock.patch.dict(sys.modules, modules):
        Pickler(body, 2).dump(value)
    arrays = dict(storages.values())
    if legacy:
        head = [pickle.dumps(item, 2) for item in (0x1950A86A20F9469CFC6C, 1001, {})]
        data = [struct.pack("<q", array.size) + array.tobytes() for array in arrays.values()]
        return b"".join([*head, body.getvalue(), pickle.dumps(list(arrays), 2), *data])
    with zipfile.ZipFile(file, "w", compression) as archive:
        archive.writestr("model/data.pkl", body.getvalue())
        for key, array in arrays.items():
            archive.writestr(f"model/data/{key}", array.tobytes())
    return file.getvalue()
