import os
from pathlib import Path

import pytest
from hypothesis import settings

from secure_fl.photos.drawn import draw_leaves

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Tests, and the processes they start, never touch the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SECURE_FL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_photos():
    """A folder of `<set>/{train,test}/<class>/` photos."""
    if not os.environ.get("SECURE_FL_PHOTOS"):
        pytest.skip("SECURE_FL_PHOTOS is not set")
    return Path(os.environ["SECURE_FL_PHOTOS"]).resolve()


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """`train/` and `test/` folders of drawn leaves, shared so that their features are cached."""
    root = tmp_path_factory.mktemp("drawn")
    draw_leaves(root / "train", 30, seed=0)
    draw_leaves(root / "test", 6, seed=1)
    return root
