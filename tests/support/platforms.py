"""Messages as the platforms write them, with the fields that are read and some that are not."""

import json

TWITTER_TIME, ISO_TIME, TIME_US = "Fri May 31 14:30:00 +0000 2024", "2024-05-31T14:30:00.000Z", 1_717_165_800_000_000


def v1_user(id, handle="Ann", **more):
    counts = {"followers_count": 12, "friends_count": 340, "statuses_count": 5, "listed_count": 0}
    looks = {
        "name": handle,
        "description": "Reads and writes.",
        "profile_background_color": "C0DEED",
        "verified": False,
    }
    return {"id": int(id), "id_str": id, "screen_name": handle, "created_at": TWITTER_TIME, **counts, **looks, **more}


def v1_entities(urls=(), mentions=(), hashtags=()):
    return {
        "hashtags": [{"text": tag, "indices": [0, 1]} for tag in hashtags],
        "urls": [{"url": "https://t.co/short", "expanded_url": url, "indices": [0, 1]} for url in urls],
        "user_mentions": [{"screen_name": name, "id_str": "9", "indices": [0, 1]} for name in mentions],
    }


def v1_tweet(account, id, text, **more):
    plain = {"created_at": TWITTER_TIME, "id": int(id), "id_str": id, "text": text, "source": "web", "truncated": False}
    return {**plain, "in_reply_to_status_id": None, "user": v1_user(account), "entities": v1_entities(), **more}


def v2_user(id, handle="Ann"):
    counts = {"followers_count": 12, "following_count": 340, "tweet_count": 5}
    return {"id": id, "username": handle, "name": handle, "created_at": ISO_TIME, "public_metrics": counts}


def v2_tweet(account, id, text, **more):
    counts = {"retweet_count": 0, "reply_count": 0, "like_count": 0, "quote_count": 0}
    plain = {
        "id": id,
        "text": text,
        "author_id": account,
        "created_at": ISO_TIME,
        "lang": "en",
        "public_metrics": counts,
    }
    return {**plain, "edit_history_tweet_ids": [id], **more}


def archive_tweet(id, text, **more):
    plain = {"id": id, "id_str": id, "full_text": text, "created_at": TWITTER_TIME, "retweeted": False}
    return {"tweet": {**plain, "entities": v1_entities(), "favorite_count": "0", **more}}


def archive_file(part, entries):
    return f"window.YTD.{part}.part0 = {json.dumps(entries, indent=2)}"


def twitter7(handle, text, time="2009-06-11 00:00:03"):
    return f"T\t{time}\nU\thttp://twitter.com/{handle}\nW\t{text}\n\n"


def twibot_user(id, tweets, following=(), followers=(), **more):
    profile = {
        "screen_name": "Ann ",
        "followers_count": "12 ",
        "friends_count": "340 ",
        "created_at": f"{TWITTER_TIME} ",
    }
    neighbours = {"following": list(following), "follower": list(followers)} if following or followers else None
    return {"ID": id, "profile": profile, "tweet": tweets, "neighbor": neighbours, "domain": ["Sports"], **more}


def commit(did, collection, rkey, record=None, version=1, time_us=TIME_US):
    """With no record, a delete."""
    body = {
        "rev": "3kabcdefghi2a",
        "operation": "create" if record else "delete",
        "collection": collection,
        "rkey": rkey,
    }
    if record:
        body |= {
            "record": {"$type": collection, "createdAt": "2001-01-01T00:00:00Z", **record},
            "cid": "bafy" + "a" * 55,
        }
    if version == 1:
        return {"did": did, "time_us": time_us, "kind": "commit", "commit": body}
    kind = "network.bsky.jetstream.subscribeEvents#commit"
    return {"$type": "message", "payload": {"$type": kind, "seq": 7, "did": did, "time": ISO_TIME, **body}}


def atproto_label(uri, value, **more):
    return {"ver": 1, "src": "did:plc:labeler", "uri": uri, "val": value, "cts": ISO_TIME, **more}


def mastodon_account(acct, **more):
    user, _, domain = acct.partition("@")
    names = {"id": "1", "username": user, "acct": acct, "url": f"https://{domain or 'home.example'}/@{user}"}
    rest = {"created_at": "2020-01-02T00:00:00.000Z", "followers_count": 12, "following_count": 340, "bot": False}
    return {**names, **rest, "note": "<p>Reads and writes.</p>", "avatar": "https://home.example/a.png", **more}


def status(acct, id, content, **more):
    plain = {"id": id, "created_at": ISO_TIME, "uri": f"https://home.example/statuses/{id}", "visibility": "public"}
    rest = {"content": content, "spoiler_text": "", "reblog": None, "mentions": [], "tags": [], "media_attachments": []}
    return {**plain, "account": mastodon_account(acct), **rest, **more}


def json_lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)
