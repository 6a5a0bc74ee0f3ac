import pytest

from tests.services.federation.federation import Federation


@pytest.fixture
def federation(tmp_path):
    running = Federation(tmp_path)
    yield running
    for process in running.processes:
        process.stop()
        print(f"--- {process.folder.name}\n{process.log}")
    assert not any("Traceback" in process.log for process in running.processes)
