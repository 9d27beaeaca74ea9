import networkx as nx
import numpy as np
import polars as pl
from gensim.models import KeyedVectors

import enwalk


def test_every_output_holds_the_same_ids_and_vectors(tmp_path):
    graph = nx.path_graph(["007", "NA", "a b"])
    for ending in ("npz", "kv", "txt", "parquet"):
        vectors = enwalk.embed(graph, tmp_path / f"v.{ending}", dimensions=3, threads=1).vectors.tolist()
    npz, table = np.load(tmp_path / "v.npz"), pl.read_parquet(tmp_path / "v.parquet")
    kv, text = KeyedVectors.load(str(tmp_path / "v.kv")), KeyedVectors.load_word2vec_format(str(tmp_path / "v.txt"))
    assert npz["ids"].tolist() == table["id"].to_list() == kv.index_to_key == ["007", "NA", "a b"]
    assert text.index_to_key == ["007", "NA", '"a\\u0020b"']
    assert (
        npz["vectors"].tolist() == table["vector"].to_list() == kv.vectors.tolist() == text.vectors.tolist() == vectors
    )
