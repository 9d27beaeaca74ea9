import random
import re
from pathlib import Path

import pytest
from neo4j import GraphDatabase

import enwalk
from tests.support import walk_laws
from tests.support.events import edges, follow, ingest, label, tweet


@pytest.fixture
def stored_edges(on_neo4j):
    rng, names = random.Random(2), "abcdefghij"
    posts = [
        tweet(rng.choice(names[:8]), str(n), rng.choice(["buy now http://x.test", "@x", "@y"]), n % 7)
        for n in range(30)
    ]
    ingest(
        on_neo4j,
        *(follow(*rng.sample(names, 2)) for _ in range(32)),
        follow("a", "end"),
        *posts,
        label("a", "spammer"),
    )
    return edges(on_neo4j)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("options", [{"weights": (3, 1, 0, 2)}, {"method": "deepwalk"}, {"p": 0.25, "q": 3}], ids=str)
def test_cypher_walks_follow_each_law_on_the_stored_dynamics(stored_edges, options, directed):
    w, affinity = walk_laws.weights_and_affinities(stored_edges, (3, 1, 0, 2), directed)
    law = {
        "weights": walk_laws.enwalk(w, affinity),
        "method": walk_laws.deepwalk(w),
        "p": walk_laws.node2vec(w, 0.25, 3),
    }[next(iter(options))]
    with enwalk.Enwalk() as project:
        walks = list(
            enwalk.walk(project, via="cypher", accounts=["a", "c"], walks=3000, length=20, directed=directed, **options)
        )
    assert {walk[0] for walk in walks} == {"a", "c"}
    assert walk_laws.p_value(walks, law, 20) > 0.001


def test_the_documented_queries_run(stored_edges, neo4j_server):
    queries = re.findall(r"```cypher\n(.*?)```", (Path(__file__).parents[3] / "docs" / "neo4j.md").read_text(), re.S)
    assert len(queries) == 5
    with GraphDatabase.driver(neo4j_server.url, auth=("neo4j", neo4j_server.password)) as driver:
        assert all(driver.execute_query(query, account="a").records for query in queries)
        stored = driver.execute_query("MATCH (a)-[r:FOLLOWS]->(b) RETURN a.id, b.id, r.ct, r.sr, r.fr, r.me").records
    assert {(a, b): values for a, b, *values in stored} == stored_edges
