"""Embeds a graph with either trainer, and writes the vectors for other tools."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import polars as pl

from graphstore.columns import Array
from graphstore.runtime.errors import require
from graphstore.runtime.progress import OnProgress, ignore_progress
from walker.plans import SkipGramPlan
from walker.skipgram import blocks, trainer
from walker.walks.text import WalkFormatter, as_words
from walker.walks.walker import Walker


@dataclass(frozen=True)
class Embedding:
    """An embedding holds a vector for each node of a graph.

    Attributes:
        ids: The nodes' ids.
        vectors: A float32 array with a row for each id, in the same order. The rows are not normalised.
    """

    ids: list[str]
    vectors: Array

    def keyed_vectors(self) -> Any:
        """Return the vectors as gensim's `KeyedVectors`, which can find the nodes most similar to one."""
        from gensim.models import KeyedVectors  # noqa: PLC0415

        keyed = KeyedVectors(self.vectors.shape[1])
        keyed.add_vectors(self.ids, self.vectors)
        return keyed

    def write(self, file: IO[bytes], suffix: str) -> None:
        """Write the vectors to a binary file, in the format of the suffix ".npz", ".kv", ".txt" or ".parquet"."""
        check_suffix(suffix)
        if suffix == ".npz":
            np.savez(file, ids=np.array(self.ids, dtype=str), vectors=self.vectors)
        elif suffix == ".kv":
            self.keyed_vectors().save(file)
        elif suffix == ".txt":
            file.write(b"%d %d\n" % self.vectors.shape)
            rows = pl.DataFrame(self.vectors, orient="row").insert_column(0, as_words(pl.Series("id", self.ids)))
            rows.write_csv(file, include_header=False, separator=" ", quote_style="never")
        else:
            pl.DataFrame({"id": self.ids, "vector": self.vectors}).write_parquet(file)


def check_suffix(suffix: str) -> None:
    """Refuse a suffix that names no format in which vectors can be written."""
    require(suffix in (".npz", ".kv", ".txt", ".parquet"), "The output's ending", ".npz, .kv, .txt or .parquet", suffix)


def embed(ids: pl.Series, walker: Walker, plan: SkipGramPlan, advance: OnProgress = ignore_progress) -> Embedding:
    """Train a vector for each of the ids, calling `advance` with each number of walks that has been trained on."""
    train = trainer.train if plan.trainer == "numba" else _train_with_gensim
    return Embedding(ids.to_list(), train(walker, plan, advance))


def _train_with_gensim(walker: Walker, plan: SkipGramPlan, advance: OnProgress) -> Array:
    """Train with gensim's Word2Vec, the reference, on a temporary file of the walks."""
    from gensim.models import Word2Vec  # noqa: PLC0415

    numbers = pl.int_range(walker.node_count, eager=True).cast(pl.String)
    with TemporaryDirectory(prefix="enwalk-") as folder:
        corpus = Path(folder, "walks.txt")
        with corpus.open("wb") as file:
            file.writelines(map(WalkFormatter(numbers).lines, walker))
        model = Word2Vec(
            corpus_file=str(corpus),
            vector_size=plan.dimensions,
            window=plan.window,
            sg=1,
            negative=blocks.NEGATIVES_PER_PAIR,
            sample=trainer.SUBSAMPLE,
            min_count=1,
            epochs=1,
            seed=walker.plan.seed % 2**32,
            workers=walker.plan.threads,
        )
    advance(len(walker))
    vectors: Array = model.wv[numbers.to_list()]
    return vectors
