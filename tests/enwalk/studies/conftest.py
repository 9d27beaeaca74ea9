from tests.support.studies import fake_training, ingested, project  # noqa: F401
