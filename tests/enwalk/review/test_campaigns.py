import polars as pl

import enwalk
from enwalk.operations.scoring import search_campaigns
from enwalk.review import campaigns
from tests.enwalk.review.test_queue import listed
from tests.support.events import texts


def test_campaigns_are_recovered_and_keep_their_ids(project, tmp_path):
    truth = enwalk.simulate(tmp_path / "again.jsonl", accounts=1500, days=60, spammer_share=0.25)
    before = {each.id for each in project.store.read(campaigns.list_all)}
    project.label([project.store.read(campaigns.list_all)[0].members[0].account], label="genuine")
    search_campaigns(project.store, project.settings)
    found = project.store.read(lambda tx: campaigns.list_all(tx, with_texts=True))
    assert len(before & {each.id for each in found}) >= len(before) - 1

    def pairs(table):
        return set(
            table.join(table, on="campaign")
            .filter(pl.col("account") < pl.col("account_right"))["account", "account_right"]
            .rows()
        )

    ours, true = pairs(campaigns.table(found)), pairs(truth)
    assert len(ours & true) > max(0.9 * len(ours), 0.7 * len(true))
    largest = max(found, key=lambda each: len(each.members))
    members = {member.account for member in largest.members}
    posted = [(account, text.lower()) for (account, _), text in texts(project.store).items() if account in members]
    ties = {tie.sort: tie for tie in largest.ties}
    for tie in (ties["site"], ties["hashtag"]):
        assert len({account for account, text in posted if tie.value in text}) == tie.accounts > len(members) / 4
    assert {tie.value for each in found for tie in each.ties if tie.sort == "text"} <= set(
        texts(project.store).values()
    )
    alerted = members & set(project.alerts(reviewed=True)["account"])
    assert {item.account for item in listed(project.store, "all", campaign=largest.id, limit=2)} == alerted != set()
