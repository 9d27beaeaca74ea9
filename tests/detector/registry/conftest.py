import pytest


@pytest.fixture
def project(watched_project):
    return watched_project
