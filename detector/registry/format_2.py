"""Migrates the layout of a model of format 2 to today's. Its files are used as they are."""

from typing import Any

_RENAMED = {
    "drops": "unfollow_rate",
    "approaches": "initiation_rate",
    "accepted": "acceptance_rate",
    "approached": "incoming_follow_rate",
    "obliges": "follow_back_rate",
    "advertises": "fraud_rate",
    "adult_pitches": "adult_rate",
    "links": "link_rate",
    "templates": "wording_repetition",
    "few_names": "name_repetition",
    "celebrities": "popular_names/rate",
    "copied": "shared_wordings/rate",
    "voice": "inverse_degree",
    "lean": "neighbour_log_odds",
    "likeness": "vector_score",
    "company": "neighbour_vector_score",
}
_LEARNER_FIELDS = {
    "trees": ["trees"],
    "linear": ["centre", "low", "high", "slopes", "intercept"],
    "kernel": ["centre", "scale", "reach", "landmarks", "slopes", "intercept"],
}


def upgrade(old: dict[str, Any], graph_size: int) -> tuple[dict[str, Any], dict[str, bool]]:
    """Return the two fields of a `Layout`, given the layout of format 2 and the number of the model's accounts."""
    per_account = {}

    def array(name: str, by_account: bool = True) -> str:
        per_account[name] = by_account
        return name

    def arrays(prefix: str, fields: list[str]) -> dict[str, str]:
        return {field.replace("reach", "limit"): array(f"{prefix}-{field}", by_account=False) for field in fields}

    def table(key: str, file: str) -> dict[str, Any]:
        return {"names": [_rename(name) for name in old[key]], "values": array(file)}

    def base_learner(expert: dict[str, Any]) -> dict[str, Any]:
        learner = {"class": expert["kind"], **arrays(expert["files"], _LEARNER_FIELDS[expert["kind"]])}
        return {"learner": learner, "columns": expert["columns"], "share": expert["share"]}

    vectors = {"class": "vectors", "vectors": array("vectors"), "centre": array("vector-centre", by_account=False)}
    lexicons = {name: arrays(name, ["hashes", "sums"]) for name in ("names", "wordings")}
    families = {
        "behaviour": {"class": "behaviour"},
        "circles": {"class": "circles", "rates": table("habits", "habits"), "start": array("start"), **lexicons},
        "neighbours": {"class": "neighbours", "table": table("surroundings", "surroundings")},
        "labels": {"class": "labels"},
        "vectors": vectors,
    }
    models = []
    for fold, member in enumerate(old["members"]):
        labels = table("labels", f"{fold}-labels")  # It holds the columns of both families that use labels.
        fitted = {"labels": {"class": "labels", "table": labels}, "vectors": vectors | {"scores": labels}}
        learners = [base_learner(expert) for expert in member["experts"]]
        models.append({"families": fitted, "learners": learners, "intercept": member["intercept"]})
    columns = [(_family(name), _rename(name)) for name in old["features"]]
    state = {
        "ids": None,
        "folds": array("folds"),
        "vectors": "vectors",
        "stack": {"families": families, "fold_models": models, "columns": columns, "graph_size": graph_size},
        "calibration": old["calibration"],
        "held_out": arrays("held-out", ["scores", "spammer", "share"]),
        "warm_start": None,
    }
    if old.get("steps"):
        state["warm_start"] = {"contexts": array("contexts"), "activity": array("activity"), "steps": old["steps"]}
    return state, per_account


def _rename(feature: str) -> str:
    return "/".join(_RENAMED.get(part, part) for part in feature.split("/"))


def _family(feature: str) -> str:
    """Return the family of a feature of format 2, which only its name shows."""
    if feature.startswith(("cohort/", "targets/", "circle/", "celebrities", "copied")):
        return "circles"
    if "/" not in feature:
        return "behaviour"
    if feature.startswith("direction/") or feature.endswith(("likeness", "company")):
        return "vectors"
    return "labels" if feature.endswith(("spammer", "genuine", "lean")) else "neighbours"
