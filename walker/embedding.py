"""A graph's vectors: trained by either trainer, and written for other tools."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import polars as pl

from graphstore.columns import Array
from graphstore.runtime.progress import OnProgress, ignore_progress
from walker.plans import SkipGramPlan
from walker.skipgram import blocks, trainer
from walker.walks.text import Spelling, as_words
from walker.walks.walker import Walker


@dataclass(frozen=True)
class Embedding:
    ids: list[str]
    vectors: Array
    """float32, a row for each id, not normalised."""

    def keyed_vectors(self) -> Any:
        """The same as gensim's KeyedVectors."""
        from gensim.models import KeyedVectors

        keyed = KeyedVectors(self.vectors.shape[1])
        keyed.add_vectors(self.ids, self.vectors)
        return keyed

    def write_npz(self, file: IO[bytes]) -> None:
        np.savez(file, ids=np.array(self.ids, dtype=str), vectors=self.vectors)

    def write_kv(self, file: IO[bytes]) -> None:
        self.keyed_vectors().save(file)

    def write_txt(self, file: IO[bytes]) -> None:
        file.write(b"%d %d\n" % self.vectors.shape)
        rows = pl.DataFrame(self.vectors, orient="row").insert_column(0, as_words(pl.Series("id", self.ids)))
        rows.write_csv(file, include_header=False, separator=" ", quote_style="never")

    def write_parquet(self, file: IO[bytes]) -> None:
        pl.DataFrame({"id": self.ids, "vector": self.vectors}).write_parquet(file)


WRITERS = {
    ".npz": Embedding.write_npz,
    ".kv": Embedding.write_kv,
    ".txt": Embedding.write_txt,
    ".parquet": Embedding.write_parquet,
}


def embed(ids: pl.Series, walker: Walker, plan: SkipGramPlan, advance: OnProgress = ignore_progress) -> Embedding:
    train = trainer.train if plan.trainer == "numba" else _train_with_gensim
    return Embedding(ids.to_list(), train(walker, plan, advance))


def _train_with_gensim(walker: Walker, plan: SkipGramPlan, advance: OnProgress) -> Array:
    from gensim.models import Word2Vec

    numbers = pl.int_range(walker.nodes, eager=True).cast(pl.String)
    with TemporaryDirectory(prefix="enwalk-") as folder:
        corpus = Path(folder, "walks.txt")
        with corpus.open("wb") as file:
            file.writelines(map(Spelling.of(numbers).lines, walker))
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
