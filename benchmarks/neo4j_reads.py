"""A snapshot against a row for each edge, and Cypher walks against drawing each step in a query."""

import enwalk
from benchmarks.harness import heading, row, timed

EDGES = "MATCH (a:Account)-[r:FOLLOWS]->(b:Account) RETURN a.id, b.id, r.time"
# The least of -log(u) / weight falls to each follow in proportion to its weight.
STEP = """UNWIND $walkers AS walker MATCH (v:Account {id: walker[0]})
          CALL (v, walker) {
              MATCH (v)-[r:FOLLOWS]-(x) WITH x, r.ct + r.sr + r.fr + r.me AS s
              RETURN x, s ORDER BY -log(1 - rand()) / (walker[1] + s + 1e-9) LIMIT 1
          }
          RETURN collect([x.id, s])"""


def row_per_edge(driver):
    with driver.session() as session:
        return len([tuple(record) for record in session.run(EDGES)])


def step_per_query(driver, starts, length):
    walkers, steps = [[start, 0.0] for start in starts], 0
    for _ in range(length - 1):
        walkers = driver.execute_query(STEP, walkers=walkers).records[0][0]
        steps += len(walkers)
    return steps


def best(work, times):
    return max(count / seconds for seconds, count in (timed(work) for _ in range(times)))


def measure(driver, project):
    starts = project.snapshot().accounts.ids.sample(500, seed=0).to_list()

    def querying():
        return sum(len(walk) - 1 for walk in enwalk.walk(project, via="cypher", accounts=starts, walks=1))

    heading("reading", "baseline", "enwalk", "ratio")
    for name, theirs, ours, times in (
        ("export, edges/s", lambda: row_per_edge(driver), lambda: len(project.snapshot().follower), 4),
        ("500 walks of 80, steps/s", lambda: step_per_query(driver, starts, 80), querying, 2),
    ):
        baseline, rate = best(theirs, times), best(ours, times)
        row(name, f"{baseline:,.0f}", f"{rate:,.0f}", f"{rate / baseline:.1f}×")
