"""One member of a simulated fine-tune runs in a process of its own, whose peak is measured."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from secure_fl.federation import simulation
from secure_fl.federation.identity import Identity
from secure_fl.federation.member import Member
from secure_fl.federation.order import Order
from secure_fl.federation.selection import HOLDOUT_KEY
from secure_fl.models.backbones import pin
from secure_fl.photos.classes import crops_of
from secure_fl.photos.scan import scan
from secure_fl.storage import FolderStore
from secure_fl.training.standings import Standings
from secure_fl.training.tuning import Tuning

STATUS = Path("/proc/self/status")
HERE = {}


def join(secret, charter, policy, photos, folder):
    store = FolderStore(folder)
    store[HOLDOUT_KEY] = simulation.holdout_key(0)
    HERE["member"] = Member(Identity(secret), charter, policy, lambda: photos, store)


def handle(request):
    return HERE["member"].handle(request), HERE["member"].latest.problem


def waiting():
    return HERE["member"].selector.waiting_for_a_lot()


def peak():
    return int(STATUS.read_text().split("VmHWM:")[1].split()[0]) * 1024


def peak_of_a_member(order, own, others, folder, monkeypatch):
    after = Standings.after

    def last_is_best(self, total, **options):  # so that the tuned model goes through every step
        found = after(self, total, **options)
        return found._replace(shares=-np.arange(len(found.shares), dtype=float))

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:

        def ask(request):
            reply, problem = apart.submit(handle, request).result()
            assert problem is None
            return reply

        def member(identity, charter, policy, photos, *rest):
            if photos() is not own:
                return Member(identity, charter, policy, photos, *rest)
            apart.submit(join, identity.secret, charter, policy, own, folder).result()
            selector = SimpleNamespace(waiting_for_a_lot=lambda: apart.submit(waiting).result())
            latest = SimpleNamespace(problem=None)
            return SimpleNamespace(handle=ask, latest=latest, selector=selector)

        monkeypatch.setattr(Standings, "after", last_is_best)
        monkeypatch.setattr(simulation, "Member", member)
        plan = order.plan(crops_of([*own, *others[0], *others[1]]), 3, pin(order.backbone))
        simulation.simulate(plan, dict(zip("abc", [own, *others], strict=True)))
        return apart.submit(peak).result()


@pytest.mark.slow
@pytest.mark.skipif(not STATUS.exists(), reason="reads Linux's record of the peak")
def test_a_member_tunes_the_whole_of_dinov2_within_4_gb(drawn, tmp_path, monkeypatch):
    photos = sorted(scan(drawn / "train").photos, key=lambda photo: photo.label)
    order = Order(
        backbone="dinov2-small", recipe="fine-tune", tuning=Tuning(rounds=2, local_epochs=1)
    )
    others = [photos[30:37], photos[60:67]]
    found = peak_of_a_member(order, photos[:10], others, tmp_path, monkeypatch)
    print(f"{found / 1e9:.2f} GB")
    assert found < 4e9
