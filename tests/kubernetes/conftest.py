"""A whole service on a namespace, with an executor's rights there."""

import pytest

from tests.harness.pools import gates, service

__all__ = ["gates", "service"]


@pytest.fixture(scope="module")
def pool_engine(shared_namespace):
    return shared_namespace
