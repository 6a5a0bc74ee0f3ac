from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from threading import get_ident

import pytest
import torch

from secure_fl.models.parallel import ahead, side_by_side


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


def test_a_gpu_is_driven_from_the_readers_thread(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert set(side_by_side(lambda _: get_ident(), range(5), 224)) == {get_ident()}


def test_results_keep_their_order_and_few_are_made_early():
    items = count()
    assert list(islice(ahead(lambda n: n * n, items), 50)) == [n * n for n in range(50)]
    assert next(items) < 70


@pytest.mark.parametrize(("size", "threads"), [(224, 1), (299, 2), (528, 4)])
def test_workers_share_out_the_cores_and_give_them_back(four_cores, size, threads):
    assert set(side_by_side(lambda _: torch.get_num_threads(), range(20), size)) == {threads}
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 4
