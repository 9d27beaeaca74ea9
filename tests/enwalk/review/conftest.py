import pytest


@pytest.fixture
def project(flagged_project):
    return flagged_project
