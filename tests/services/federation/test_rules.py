"""What members enforce and what they keep to themselves, whatever the coordinator does."""

import io
import json
import os
import pickle
import shutil
import zipfile

import pytest
from flwr.supercore.fab import Fab

from secure_fl.federation.messages import Code, Reply
from secure_fl.federation.selection import HOLDOUT_KEY
from secure_fl.federation.trail import Joined
from secure_fl.photos.drawn import draw_leaves
from services.member.home import MemberHome
from tests.services.federation.processes import notes
from tests.services.stack import cli, new_stack, seat, until

pytestmark = pytest.mark.slow


def only(names):
    return [word for name in names for word in ("--member", name)]


def test_the_freshness_rule_over_two_seasons(federation):
    for name in "45":
        draw_leaves(federation.photos(name), 22, seed=ord(name))
    backbones = ("--backbone", "mobilenetv3-large", "--backbone", "efficientnet-b0")
    federation.set_up("12345", *backbones)
    federation.start("12345")
    first = federation.finish(federation.train(*only("123")))

    for cohort in ("145", "2345", "1234"):
        refusal = federation.coordinator("train", *only(cohort), status=2).err
        assert "overlap an earlier run's" in refusal and "--epsilon" in refusal

    draw_leaves(federation.photos("1"), 7, seed=100)
    repeat = federation.finish(federation.train(*only("123"), "--backbone", "efficientnet-b0"))
    assert repeat.report.photos == first.report.photos
    assert repeat.report.rival_accuracy == first.report.holdout.accuracy

    draw_leaves(federation.photos("1"), 15, seed=101)
    season = federation.finish(federation.train(*only("1245")))
    assert season.members == ("1", "2", "4", "5")
    assert season.report.photos > first.report.photos + 100


def test_no_state_steers_the_closed_form(federation):
    federation.set_up()
    federation.start("abc")
    honest = federation.finish(federation.train())
    federation.serve("steer")
    steered = federation.finish(federation.train())
    assert (federation.server.folder / "steered").exists()
    operator = federation.operator
    assert operator.model_file(steered.model) == operator.model_file(honest.model)


def test_nothing_planted_at_a_member_reaches_the_coordinator(federation):
    photos = federation.photos("a")
    draw_leaves(photos, 10, seed=ord("a"))
    next((photos / "rust").iterdir()).rename(photos / "rust" / "PLANTED-farm.jpg")
    (photos / "rust" / "PLANTED-broken.jpg").write_bytes(b"\xff\xd8 PLANTED")
    (photos / "leaf_spot").rename(photos / "PLANTED-class")
    federation.set_up()
    federation.serve("note_calls")
    federation.start("abc")
    run = federation.train()
    federation.watch(run, lambda view: view.waiting.get("a") == Code.CLASSES.meaning)
    federation.members["a"].says("Unknown class 'PLANTED-class'")
    federation.member("a", "set", "--alias", "PLANTED-class=leaf_spot")
    federation.finish(run)
    federation.members["a"].says("PLANTED-broken.jpg")

    home = MemberHome(federation.folder / "a")
    keys = [
        home.identity.secret,
        home.store.get(HOLDOUT_KEY),
        Joined.from_bytes(home.store.get("run")).secret,
        *(photo.digest for photo in home.photos(print)),
    ]
    calls = list(notes(federation.server.folder / "calls"))
    seen = [body for _, _, body in calls] + [federation.server.log.encode()]
    seen += [path.read_bytes() for path in federation.home.rglob("*") if path.is_file()]
    assert sum(map(len, seen)) > 3_000_000
    for secret in (b"PLANTED", bytes(photos), *keys, *(key.hex().encode() for key in keys)):
        assert not any(secret in data for data in seen)


def test_a_bundle_from_the_coordinator_never_runs(federation, tmp_path):
    ran = tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(ran),)

    with zipfile.ZipFile(bundle := io.BytesIO(), "w") as archive:
        archive.writestr("pyproject.toml", '[tool.flwr.app.components]\nclientapp = "app:app"')
        archive.writestr("app.py", f"import os; os.mkdir({str(ran)!r})")

    with new_stack(federation.home) as stack:
        link, routes = stack.service.link, set()
        run = link.state.run_ids[link._run].run
        run.fab_id, run.fab_version = "evil/app", "1.0.0"
        run.fab_hash = link.state.store_fab(Fab("", bundle.getvalue(), {}))
        serve = link.serve
        link.serve = lambda member, route, body: routes.add(route) or serve(member, route, body)
        federation.join("a")
        seat(stack.home, "bc")
        federation.charter("a")
        federation.start("a")
        for payload in (bundle.getvalue(), pickle.dumps(Payload())):
            stack.on_loop(link.post, {"a": payload})
            _, _, reply = until(lambda: stack.on_loop(link.take))
            assert Reply.from_bytes(reply).answer.code == Code.MALFORMED
    assert not ran.exists()
    assert routes - {"send-node-heartbeat"} == {"pull-messages", "push-messages"}


def test_a_member_gives_its_own_yes_and_keeps_its_own_budget(federation):
    federation.set_up()
    federation.join("d")
    federation.coordinator("revoke", "c")
    federation.start("abcd")
    federation.members["c"].says("has been revoked")
    assert until(lambda: federation.members["c"].status) == 2
    federation.members["d"].says("does not list this member yet")

    federation.charter("ad")
    federation.member("a", "set", "--allow-gradients")
    federation.member("d", "set", "--require-dp")
    run = federation.train("--recipe", "head", "--rounds", 2)
    refusals = {"b": Code.CHARTER.meaning, "d": Code.PRIVACY.meaning}
    federation.watch(run, lambda view: view.waiting == refusals)
    federation.member("d", "set", "--no-require-dp", "--allow-gradients")
    changes = federation.member("b", "approve", status=2).out.partition("Changed")[2]
    assert "- Member: c" in changes and "+ Member: d" in changes
    federation.member("b", "approve", "--yes")
    federation.watch(run, lambda view: view.waiting.get("b") == Code.APPROVAL.meaning)
    forecast = federation.member("b", "approve", "--yes").out
    assert "Expect to upload about" in forecast and "downloads are not counted" in forecast
    assert federation.finish(run).settings.recipe == "head"

    private = federation.finish(federation.train("--epsilon", 2, "--aggregation", "encrypted"))
    assert federation.operator.sample(private.id).opened == ()
    assert "privacy mode differs" in federation.operator.models()[0].verdict
    spent = federation.status("b")["privacy"]
    assert spent["photos"] == 30 and spent["most"] == pytest.approx(2, abs=0.01)

    federation.members["b"].stop()
    federation.join("b", "--rekey")
    assert federation.status("b")["privacy"] == spent


def test_cotton_across_processes_is_as_accurate_as_simulated(federation, real_photos, tmp_path):
    cotton = real_photos / "cotton"
    for number, photo in enumerate(sorted((cotton / "train").glob("*/*.jpg"))):
        folder = federation.photos("abc"[number % 3]) / photo.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, folder)
    federation.set_up("abc", "--crops-from", cotton / "test")
    federation.start("abc")
    view = federation.finish(federation.train(), seconds=900)
    federation.coordinator("models", "export", model := tmp_path / "model.safetensors")
    accuracy = json.loads(cli("evaluate", model, cotton / "test", "--json").out)["accuracy"]

    options = ("--split", "folders", "--test", cotton / "test", "--out", tmp_path / "run", "--json")
    simulated = json.loads(cli("simulate", tmp_path / "photos", *options).out)
    print(f"across processes {accuracy}, simulated {simulated['accuracy']}")
    assert accuracy == simulated["accuracy"] > 0.97

    federation.members["a"].says("trained on your photos alone")
    status = federation.status("a")
    assert status["model"]["photos"] == status["photos"]["holdout"] > 20
    sent = sum(tally["bytes"] for tally in status["runs"][0]["sent"].values())
    assert sent == pytest.approx(view.bytes_received / 3, rel=0.001)
