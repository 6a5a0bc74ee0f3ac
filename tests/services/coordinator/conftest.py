import pytest

from tests.services.stack import new_stack


@pytest.fixture
def stack(tmp_path):
    with new_stack(tmp_path / "coordinator") as running:
        yield running
