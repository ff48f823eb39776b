import io
import pickle
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
import safetensors.numpy
import scipy.sparse

from capsule.data.files.embeddings import read_distances, read_embeddings, split_key
from capsule.errors import InputError, SetupError

VALUES = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
IDS = ["NA", "007", "c", "é", "e"]
FRAME = pl.DataFrame(VALUES, schema=["x", "y", "z"])


def saved(save, *arguments, **options):
    stream = io.BytesIO()
    save(stream, *arguments, **options)
    return stream.getvalue()


def check(found, values=VALUES, ids=None):
    np.testing.assert_array_equal(found.values, values, strict=True)
    assert found.values.flags.c_contiguous
    assert found.ids == ids


@pytest.mark.parametrize(
    ("stored", "widened"), [("f2", "f4"), (">f4", "f4"), ("f8", "f8"), ("i1", "f8"), ("?", "f8")]
)
@pytest.mark.parametrize("order", "CF")
def test_npy(stored, widened, order):
    array = VALUES.astype(stored, order=order)
    check(read_embeddings(saved(np.save, array), "X.NPY"), array.astype(widened))


def test_npy_is_not_copied():
    data = saved(np.save, VALUES)
    assert np.shares_memory(read_embeddings(data, "x.npy").values, np.frombuffer(data, np.uint8))


def test_npz():
    check(read_embeddings(saved(np.savez, VALUES), "x.npz"))
    data = saved(np.savez_compressed, image=VALUES, text=-VALUES, ids=IDS, labels=[1, 1, 2, 2, 2])
    check(read_embeddings(data, "x.npz", "text"), -VALUES, IDS)
    with pytest.raises(InputError, match=r"several arrays. Choose from image, text, as in x.npz:image"):
        read_embeddings(data, "x.npz")
    with pytest.raises(InputError, match=r"no array named 'txt'. Choose from image, text"):
        read_embeddings(data, "x.npz", "txt")


def test_safetensors():
    data = safetensors.numpy.save({"features": VALUES, "ids": np.array([9, 4, 5, 6, 7])})
    check(read_embeddings(data, "x.safetensors"), ids=list("94567"))


def test_torch_and_bfloat16():
    torch = pytest.importorskip("torch")
    from safetensors.torch import save

    def read(content, key=None):
        return read_embeddings(saved(lambda stream: torch.save(content, stream)), "x.pt", key)

    tensor = torch.tensor(VALUES, requires_grad=True)
    narrow = tensor.detach().bfloat16()
    check(read(tensor))
    check(read(narrow), narrow.float().numpy())
    check(read_embeddings(save({"x": narrow}), "x.safetensors"), narrow.float().numpy())
    check(read({"ids": IDS, "epoch": 3, "layers": {"a": -tensor, "b": tensor}}, "layers.b"), ids=IDS)
    with pytest.raises(InputError, match="could run code"):
        read({"x": tensor, "path": Path("a")})


def test_missing_torch_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(SetupError, match=r"pip install 'rosetta-capsule\[encoders\]'"):
        read_embeddings(b"PK", "x.pt")


@pytest.mark.parametrize(
    ("frame", "ids"),
    [
        (FRAME, None),
        (FRAME.with_row_index("n"), None),
        (FRAME.with_columns(gene=pl.Series(IDS)), IDS),
        (FRAME.with_columns(__index_level_0__=pl.Series([4, 2, 0, 1, 3])), list("42013")),
        (pl.DataFrame({"id": IDS, "label": [1, 1, 2, 2, 2], "score": [0.5] * 5, "vector": VALUES}), IDS),
        (pl.DataFrame({"vector": pl.Series(VALUES).arr.to_list()}), None),
    ],
)
def test_parquet(frame, ids):
    check(read_embeddings(saved(frame.write_parquet), "x.parquet"), ids=ids)


def test_parquet_index_named_by_pandas():
    frame = FRAME.with_columns(patient=pl.Series([4, 2, 9, 1, 3]))
    data = saved(frame.write_parquet, metadata={"pandas": '{"index_columns": ["patient"]}'})
    check(read_embeddings(data, "x.parquet"), ids=list("42913"))


def test_parquet_distances_are_reordered():
    frame = pl.DataFrame({"name": ["a", "image"], "image": [3, 0], "a": [0, 3]})
    check(
        read_distances(saved(frame.write_parquet), "d.parquet"), np.array([[0.0, 3], [3, 0]]), ["a", "image"]
    )


def test_h5ad(tmp_path):
    cells = anndata.AnnData(scipy.sparse.csr_matrix(VALUES * 2), obs=pd.DataFrame(index=IDS))
    cells.obsm["X_pca"] = VALUES
    cells.obsm["table"] = pd.DataFrame(-VALUES, IDS, ["c", "b", "a"])
    cells.obsp["dense"] = VALUES @ VALUES.T
    cells.obsp["distances"] = scipy.sparse.csr_matrix(np.eye(5))
    cells.write_h5ad(tmp_path / "cells.h5ad")
    data = (tmp_path / "cells.h5ad").read_bytes()
    for key, values in {"X_pca": VALUES, "obsm/X_pca": VALUES, "table": -VALUES, "X": VALUES * 2}.items():
        check(read_embeddings(data, "cells.h5ad", key), values, IDS)
    check(read_distances(data, "cells.h5ad", "dense"), VALUES @ VALUES.T, IDS)
    with pytest.raises(InputError, match="Choose from X_pca, table"):
        read_embeddings(data, "cells.h5ad")
    with pytest.raises(InputError, match="graph of neighbours"):
        read_distances(data, "cells.h5ad", "distances")


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (saved(np.save, VALUES[0]), "x.npy", r"shape \(3,\)"),
        (saved(np.save, VALUES[None]), "x.npy", "Pool or flatten"),
        (saved(np.save, VALUES[:0]), "x.npy", "no numbers"),
        (saved(np.save, VALUES * 1j), "x.npy", "not real numbers"),
        (saved(np.save, [[1, 2], [3, np.inf]]), "x.npy", "row 2, column 2 .* inf"),
        (saved(np.save, VALUES.astype(object)), "x.npy", "pickled"),
        (saved(np.save, VALUES)[:-4], "x.npy", "cut short"),
        (pickle.dumps(VALUES), "x.npy", "is a pickle"),
        (saved(np.savez, x=VALUES, ids=np.array(IDS, dtype=object)), "x.npz", "x.npz:ids holds pickled"),
        (saved(np.savez, x=VALUES, ids=IDS[:4]), "x.npz", "4 ids for 5 rows"),
        (saved(np.savez, x=VALUES, ids=list("abcda")), "x.npz", "'a' is on row 1 and again on row 5"),
        (saved(scipy.sparse.save_npz, scipy.sparse.csr_matrix(VALUES)), "x.npz", "one dense matrix"),
        (saved(pl.DataFrame({"v": [[1.0, 2], [3.0], [4.0, 5]]}).write_parquet), "x.parquet", "row 2 has 1"),
        (saved(pl.DataFrame({"v": [[1.0, 2], [3.0, None]]}).write_parquet), "x.parquet", "row 2, column 2"),
        (saved(pl.DataFrame({"a": [0.5, None]}).write_parquet), "x.parquet", "row 2, column 'a'"),
        (saved(pl.DataFrame({"a": ["x", "y"]}).write_parquet), "x.parquet", "no numbers"),
        (b"[[1, 2]]", "x.json", "Save them as .npy"),
        *[
            (b"1,2\n3,4\n", f"x.{suffix}", "cannot be read")
            for suffix in ("npz", "parquet", "h5ad", "safetensors")
        ],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(data, name, message):
    with pytest.raises(InputError, match=message):
        read_embeddings(data, name)


def test_a_key_for_a_single_matrix_is_refused():
    with pytest.raises(InputError, match="leave out ':pca'"):
        read_embeddings(saved(np.save, VALUES), "x.npy", "pca")


def test_split_key(tmp_path):
    for name in ("a.npz", "a.npz:x", "run 12:30.npz"):
        (tmp_path / name).touch()
    assert split_key(f"{tmp_path}/a.npz:x") == (tmp_path / "a.npz:x", None)
    assert split_key(f"{tmp_path}/a.npz:y:z") == (tmp_path / "a.npz", "y:z")
    assert split_key(f"{tmp_path}/run 12:30.npz:y") == (tmp_path / "run 12:30.npz", "y")
    assert split_key("absent.h5ad:X_pca") == (Path("absent.h5ad"), "X_pca")
    assert split_key("C:/absent.npy") == (Path("C:/absent.npy"), None)
