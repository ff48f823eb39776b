"""A checkpoint saved before torch 1.6, which torch now reads only as an unrestricted pickle.

The file is five pickles (a magic number, a version, facts about the machine, the object, the keys of its
storages) and then each storage: a count of elements in 8 bytes, and the elements. Here a pickle can name
only a dict and the plain descriptions below, and tensors are made afterwards, with their bounds checked.
"""

import io
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, NamedTuple

import torch

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C


class Storage(NamedTuple):
    dtype: torch.dtype
    key: str


class StoredTensor(NamedTuple):
    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


ALLOWED_NAMES = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): lambda *fields: StoredTensor(*fields[:4]),
    ("torch._utils", "_rebuild_parameter"): lambda tensor, *_: tensor,
    ("torch", "HalfStorage"): torch.float16,
    ("torch", "FloatStorage"): torch.float32,
    ("torch", "DoubleStorage"): torch.float64,
    ("torch", "LongStorage"): torch.int64,
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, dtypes: dict[str, torch.dtype]) -> None:
        super().__init__(stream)
        self.dtypes = dtypes

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in ALLOWED_NAMES:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed")
        return ALLOWED_NAMES[module, name]

    def persistent_load(self, description: Any) -> Storage:
        _, dtype, key, _device, _count, part = description
        if part is not None:
            raise pickle.UnpicklingError("a storage is a part of another")
        self.dtypes[key] = dtype
        return Storage(dtype, key)


def load(path: Path) -> Any:
    stream, dtypes = io.BytesIO(path.read_bytes()), dict[str, torch.dtype]()
    magic, _, machine, described, keys = (_Unpickler(stream, dtypes).load() for _ in range(5))
    if magic != MAGIC_NUMBER or not machine["little_endian"]:
        raise pickle.UnpicklingError("this is not a little-endian torch checkpoint")
    elements = {}
    for key in keys:
        size = int.from_bytes(stream.read(8), "little") * dtypes[key].itemsize
        if len(data := bytearray(stream.read(size))) != size:
            raise pickle.UnpicklingError("the file is truncated")
        elements[key] = (
            torch.frombuffer(data, dtype=dtypes[key]) if data else torch.empty(0, dtype=dtypes[key])
        )

    def built(value: Any) -> Any:
        if isinstance(value, StoredTensor):
            return elements[value.storage.key].as_strided(value.shape, value.strides, value.offset)
        return {name: built(part) for name, part in value.items()} if isinstance(value, dict) else value

    return built(described)
