"""Tables that only list accounts."""

import pytest

from graphstore.runtime.errors import EnwalkError
from tests.support.events import follows


def pairs(batch):
    return batch.follows["follower", "followed"].rows()


def test_mastodons_export_of_followed_accounts(project, save):
    rows = ["User@One.example,true", "@b@Bücher.example,true", "nodomain,true"]
    file = save("in/following_accounts.csv", "\n".join(["Account address,Show boosts", *rows]))
    save("in/muted_accounts.csv", "Account address,Hide notifications\nloud@one.example,true\n")
    with pytest.raises(EnwalkError, match="--followed-by ACCOUNT"):
        project.ingest(file)
    with pytest.raises(EnwalkError, match="user@domain"):
        project.ingest(file, followed_by="me", format="mastodon")
    assert (project.ingest("in", followed_by="@Me@Home.example").rejected, project.replay().rejected) == (1, 1)
    assert follows(project.store) == [
        ("me@home.example", each) for each in ("b@xn--bcher-kva.example", "user@one.example")
    ]


def test_a_lone_column_of_ids_is_a_list_if_its_owner_is_given(checked_file):
    assert pairs(checked_file("user_id\n1\n2\n", followers_of="Ann")) == [("1", "Ann"), ("2", "Ann")]
