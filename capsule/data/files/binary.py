"""Matrices in binary formats. Each library is imported only for its own format, and no pickle is run."""

import io
import json
import math
import pickle
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from capsule.data.files.columns import ID_NAME, INDEX_NAME, Columns, is_label_name
from capsule.data.files.source import clean
from capsule.errors import InputError, SetupError

Shapes = Mapping[str, tuple[int, ...]]


def read_npy(data: bytes, name: str, key: str | None) -> Columns:
    stream = io.BytesIO(data)
    shape, fortran_order, dtype = _npy_header(stream)
    _refuse_objects(dtype, name)
    # A view of the bytes, where np.load would copy them.
    flat = np.frombuffer(data, dtype, count=math.prod(shape), offset=stream.tell())
    return Columns(flat.reshape(shape, order="F" if fortran_order else "C"))


def read_npz(data: bytes, name: str, key: str | None) -> Columns:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [member for member in archive.namelist() if member.endswith(".npy")]
        headers = {member.removesuffix(".npy"): _npy_header(archive.open(member)) for member in members}

        def load(entry: str) -> np.ndarray:
            _refuse_objects(headers[entry][2], f"{name}:{entry}")
            return np.lib.format.read_array(archive.open(f"{entry}.npy"), allow_pickle=False)

        return _from_container({entry: header[0] for entry, header in headers.items()}, load, name, key)


def _npy_header(stream: Any) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(stream) == (1, 0):
        return np.lib.format.read_array_header_1_0(stream)
    return np.lib.format.read_array_header_2_0(stream)


def _refuse_objects(dtype: np.dtype, name: str) -> None:
    if dtype.hasobject:
        raise InputError(
            f"{name} holds pickled Python objects, which could run code. Save it again as a plain array: "
            "np.asarray(values, dtype=float), or dtype=str for ids."
        )


def read_safetensors(data: bytes, name: str, key: str | None) -> Columns:
    import safetensors

    tensors = dict(sorted(safetensors.deserialize(data)))

    def load(entry: str) -> np.ndarray:
        kind, content = tensors[entry]["dtype"], tensors[entry]["data"]
        if kind == "BF16":  # NumPy has no bfloat16, which is the upper half of a float32.
            flat = (np.frombuffer(content, "<u2").astype(np.uint32) << 16).view(np.float32)
        elif kind[1:].isdecimal() or kind == "BOOL":
            dtype = "?" if kind == "BOOL" else f"<{kind[0].lower()}{int(kind[1:]) // 8}"
            flat = np.frombuffer(content, dtype)
        else:
            raise InputError(f"{name}:{entry} holds {kind} values. Save it again as float32.")
        return flat.reshape(tensors[entry]["shape"])

    return _from_container({entry: tuple(t["shape"]) for entry, t in tensors.items()}, load, name, key)


def read_torch(data: bytes, name: str, key: str | None) -> Columns:
    try:
        import torch
    except ImportError:
        raise SetupError(
            f"Reading {name} needs torch: pip install 'rosetta-capsule[encoders]'. Or save it as .npy."
        ) from None
    try:
        content = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{name} is damaged, or holds pickled objects other than tensors, which could run code. "
            "Save it again with torch.save(torch.as_tensor(values), ...), or as .npy."
        ) from None

    def to_array(tensor: Any) -> np.ndarray:
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        return (tensor.float() if narrow else tensor).to_dense().numpy(force=True)

    def leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
        if isinstance(value, torch.Tensor):
            yield path or "tensor", value
        elif isinstance(value, list | tuple) and all(isinstance(item, str | int) for item in value):
            yield path, np.array(value)
        elif isinstance(value, dict | list | tuple):
            for part, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from leaves(item, f"{path}.{part}" if path else str(part))

    entries = dict(leaves(content, ""))

    def load(entry: str) -> np.ndarray:
        return to_array(entries[entry]) if torch.is_tensor(entries[entry]) else entries[entry]

    return _from_container({entry: tuple(value.shape) for entry, value in entries.items()}, load, name, key)


def read_h5ad(data: bytes, name: str, key: str | None, slot: str = "obsm") -> Columns:
    import h5py

    with h5py.File(io.BytesIO(data)) as file:
        index = file["obs"][file["obs"].attrs["_index"]]
        ids = _as_text((index["values"] if isinstance(index, h5py.Group) else index)[()])
        entries = dict(file.get(slot, {}))
        if "X" in file and (key == "X" or not entries):
            entries["X"] = file["X"]
        entry = entries[_choose(list(entries), name, key and key.removeprefix(f"{slot}/"))]
        if isinstance(entry, h5py.Dataset):
            values = entry[()]
        elif entry.attrs["encoding-type"] == "dataframe":
            values = np.column_stack([entry[column][()] for column in entry.attrs["column-order"]])
        elif slot == "obsp":
            raise InputError(
                f"{name}{entry.name} is sparse: a graph of neighbours, not all the distances. "
                "Save a dense matrix, or give the features."
            )
        else:
            import scipy.sparse

            matrix = getattr(scipy.sparse, entry.attrs["encoding-type"])
            parts = tuple(entry[part][()] for part in ("data", "indices", "indptr"))
            values = matrix(parts, shape=tuple(entry.attrs["shape"])).toarray()
        return Columns(values, labels=[("obs_names", ids)], notes=[f"from {entry.name.lstrip('/')}"])


def read_parquet(data: bytes, name: str, key: str | None, square: bool = False) -> Columns:
    import polars as pl

    frame = pl.read_parquet(io.BytesIO(data))
    pandas_notes = json.loads(pl.read_parquet_metadata(io.BytesIO(data)).get("pandas", "{}"))
    index = [column for column in pandas_notes.get("index_columns", []) if isinstance(column, str)]
    vectors = [
        column
        for column, dtype in frame.schema.items()
        if isinstance(dtype, pl.List | pl.Array) and dtype.inner != pl.String
    ]
    if vectors or key is not None:
        rows = frame[_choose(vectors, name, key)]
        rows = rows.arr.to_list() if rows.dtype == pl.Array else rows
        lengths = rows.list.len().fill_null(0).to_numpy()
        width = int(np.median(lengths)) if len(lengths) else 0
        for row in np.flatnonzero(lengths != width)[:1]:
            raise InputError(
                f"{name}, row {row + 1} has {lengths[row]} values where others have {width}. "
                "Give every row equally many."
            )
        values, features = rows.list.to_array(width).to_numpy(), None
    else:
        features = [
            column
            for column, dtype in frame.schema.items()
            if (dtype.is_numeric() or dtype == pl.Boolean)
            and column not in index
            and column.lower() != "id"
            and (square or dtype.is_float() or not is_label_name(column))
        ]
        integers = [column for column in features if frame.schema[column].is_integer()]
        if (
            not square
            and len(features) > 1
            and integers == features[:1]
            and frame[integers[0]].is_unique().all()
        ):
            index.append(features.pop(0))
        narrow = all(frame.schema[column] in (pl.Float16, pl.Float32) for column in features)
        values = frame.select(pl.col(features).cast(pl.Float32 if narrow else pl.Float64)).to_numpy(order="c")
    labels = [
        ("index" if column.name in index else column.name, _as_text(column.to_list()))
        for column in frame.drop(features or [])
        if not column.dtype.is_nested()
        and column.dtype != pl.Binary
        and (
            column.name in index
            or not column.dtype.is_numeric()
            or is_label_name(column.name)
            or (column.dtype.is_integer() and column.is_unique().all())
        )
    ]
    return Columns(values, features, labels, is_table=features is not None)


def _choose(choices: Sequence[str], name: str, key: str | None) -> str:
    if key in choices or (key is None and len(choices) == 1):
        return choices[0] if key is None else key
    if not choices:
        raise InputError(
            f"{name} holds no array{'' if key is None else f' named {key!r}'}. "
            "Check the file, or save the matrix as .npy."
        )
    problem = "holds several arrays" if key is None else f"has no array named {key!r}"
    listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    raise InputError(f"{name} {problem}. Choose from {listed}, as in {name}:{choices[0]}")


def _from_container(shapes: Shapes, load: Callable[[str], np.ndarray], name: str, key: str | None) -> Columns:
    """The chosen matrix, with any vector beside it that could name its rows."""
    named = {entry for entry in shapes if ID_NAME.fullmatch(entry) or INDEX_NAME.fullmatch(entry)}
    vectors = {
        e: shape[0] for e, shape in shapes.items() if len(shape) == 1 or (e in named and shape[1:] == (1,))
    }
    matrices = [entry for entry, shape in shapes.items() if len(shape) == 2 and entry not in vectors]
    if not matrices and len(shapes) > 1 and key is None:
        found = ", ".join(f"{entry} {shape}" for entry, shape in list(shapes.items())[:6])
        raise InputError(f"{name} holds no matrix with a row per item, only {found}. Save one dense matrix.")
    values = load(key if key and key in shapes else _choose(matrices or list(shapes), name, key))
    labels, notes = [], []
    for entry, length in vectors.items() if values.ndim == 2 else ():
        if length == len(values):
            vector = load(entry).ravel()
            if entry in named or (vector.dtype.kind in "USiu" and len(np.unique(vector)) == length):
                labels.append((entry, _as_text(vector)))
            else:
                notes.append(f"{entry!r} left out")
        elif entry in ("id", "ids") and len(matrices) == 1:
            raise InputError(f"{name} has {length:,} ids for {len(values):,} rows. Save one id for each row.")
    return Columns(values, labels=labels, notes=notes)


def _as_text(values: np.ndarray | list[Any]) -> list[str]:
    def text(value: Any) -> str:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return value.decode() if isinstance(value, bytes) else "" if value is None else str(value)

    return [clean(text(value)) for value in (values if isinstance(values, list) else values.tolist())]
