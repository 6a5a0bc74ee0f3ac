"""The member's commands, and the coordinator's that they answer, without a run."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from secure_fl.errors import SecureFLError
from secure_fl.federation.charter import Charter
from secure_fl.photos.drawn import draw_leaves
from services.calls import Refused, Unreachable
from services.cli.clinic import _follower
from services.coordinator.runs import Runs
from services.coordinator.views import RunOrder
from services.member import home as member_home
from services.member import news, runner
from services.member.home import MemberHome, Question
from services.member.journal import Entry, Journal
from services.wording import describe
from tests.services.stack import BACKBONE, CROPS, add_model, cli, make_home, new_stack, scored, seat


class Scene:
    def __init__(self, folder, stack):
        self.stack, self.home, self.photos = stack, folder / "member", folder / "photos"
        draw_leaves(self.photos, 2)

    def coordinator(self, *arguments, **options):
        return cli("coordinator", *arguments, "--home", self.stack.home.folder, **options)

    def member(self, *arguments, **options):
        return cli("member", *arguments, "--home", self.home, **options)

    def join(self, code=None, **options):
        code = code or self.coordinator("invite", "Ana [b]").out
        return self.member("join", code, "--photos", self.photos, **options)


@pytest.fixture
def scene(tmp_path):
    with new_stack(tmp_path / "coordinator") as stack:
        yield Scene(tmp_path, stack)


def test_a_member_joins_and_approves_only_the_charter_it_was_told_of(scene):
    assert "Run `secure-fl member join`" in scene.member("status", status=2).err
    assert "Joined as Ana [b]" in scene.join().out
    assert "not issued the charter" in scene.member("approve", status=2).err
    charter = seat(scene.stack.home, "bc")
    assert charter.fingerprint in scene.coordinator("charter").out

    for wrong in ("00", ""):  # the latter is what a script's unset variable gives
        refusal = scene.member("approve", "--fingerprint", wrong, "--yes", status=2)
        assert "Don't approve it" in refusal.err
    assert "Nothing was approved" in scene.member("approve", status=2).err
    assert MemberHome(scene.home).recall(Charter) is None
    scene.member("approve", "--fingerprint", charter.fingerprint.upper().replace(" ", "-"))
    assert MemberHome(scene.home).recall(Charter) == charter
    assert "nothing else waits" in scene.member("approve").out

    issued = scene.coordinator("charter", "--crop", "beans=healthy,Leaf Spot,ferrugem")
    assert "with each other directly, not through the operator" in issued.err
    approval = scene.member("approve", "--yes")
    assert "+ Classes of beans: healthy, Leaf Spot, ferrugem" in approval.out
    assert '--alias "rust=' in approval.err
    assert "6 photos are ready" in scene.member("set", "--alias", "rust=ferrugem").out
    photos = json.loads(scene.member("status", "--json").out)["photos"]
    assert photos["training"] + photos["holdout"] == 6
    assert sum(photos["waiting_for_a_lot"].values()) == photos["training"]
    if os.name == "posix":
        files = [path for path in scene.home.rglob("*") if path.is_file()]
        assert {path.stat().st_mode & 0o777 for path in files} == {0o600}


def test_joining_can_be_tried_again_when_the_answer_is_lost(scene, monkeypatch):
    code, call = scene.coordinator("invite", "a").out, member_home.call

    def lose_answer(*arguments, **options):
        call(*arguments, **options)
        raise Unreachable("cut")

    with monkeypatch.context() as patch:
        patch.setattr(member_home, "call", lose_answer)
        scene.join(code, status=2)
    scene.join(code)
    key = MemberHome(scene.home).identity.public
    assert scene.stack.operator.members()[0].key == key.hex()
    assert "has been used" in scene.join(code, status=2).err
    assert MemberHome(scene.home).identity.public == key


def test_one_home_is_for_one_federation(scene, tmp_path):
    scene.join()
    assert "only follows a model" in scene.join(scene.stack.home.code(), status=2).err
    with new_stack(tmp_path / "other") as other:
        assert "another federation" in scene.join(other.operator.invite("a").code, status=2).err


def test_settings_are_checked_and_shown(scene):
    scene.join()
    for bad in (("--budget", "0"), ("--budget", "nan"), ("--alias", "rust")):
        assert scene.member("set", *bad, status=2).err.count("\n") == 1
    scene.member("set", "--budget", "3", "--require-dp", "--trust-nobody")
    scene.member("set", "--no-trust-nobody")
    scene.member("set", "--alias", "rust=ferrugem")
    shown = scene.member("status").out
    assert "Policy: --budget 3 --require-dp\n" in shown
    assert f"It reads {MemberHome(scene.home).profile.photos}.\nAlias: rust=ferrugem\n" in shown


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ((), "Name the classes"),
        (("--crop", "beans=rust"), "two classes or more"),
        (("--crop", "rust,Rust"), "the same name"),
        (("--crop", "a,b", "--crop", "corn=a,b"), "each needs a name"),
        (("--crop", "a,b", "--healthy", "c"), "not one of the classes"),
        (("--crop", "a,b", "--name", " "), "can't be a name"),
        (("--crop", "a,b", "--key", __file__), "together"),
    ],
)
def test_bad_terms_make_no_coordinator(tmp_path, options, complaint):
    arguments = ("--address", "localhost", "--home", tmp_path / "home", *options)
    assert complaint in cli("coordinator", "init", *arguments, status=2).err
    assert not (tmp_path / "home").exists()


def test_the_records_can_be_kept_while_the_server_is_stopped(tmp_path):
    def coordinator(*arguments, **options):
        return cli("coordinator", *arguments, "--home", tmp_path, **options)

    home = make_home(tmp_path)
    seat(home)
    add_model(home, scored(9))
    add_model(home, scored(8, 0.9))
    assert "is not running" in coordinator("train", status=2).err
    assert "Accuracy 80.0%" in coordinator("status").out
    assert coordinator("members").out.count("chartered") == 3
    assert "Its model, 2, is not published; model 1 is." in coordinator("status").out
    assert "Its model, 1, is published." in coordinator("status", 1).out
    assert json.loads(coordinator("status", "--json").out)["published"] == 1
    coordinator("models", "publish", 2)
    assert "Model 1 is published again" in coordinator("models", "rollback").out
    listed = json.loads(cli("coordinator", "models", "--home", tmp_path, "list", "--json").out)
    assert [(model["id"], model["published"]) for model in listed] == [(2, False), (1, True)]
    assert "From model 2 to model 1" in coordinator("audit").out


def test_an_idle_member_and_the_coordinator_need_no_torch():
    modules = "services.member.runner, services.member.status, services.coordinator.server"
    check = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_a_members_clinic_follows_a_model_that_is_not_shared(scene, tmp_path):
    scene.join()
    seat(scene.stack.home, "bc")
    data = add_model(scene.stack.home, scored(9))
    fetch, _ = _follower(None, scene.home)
    assert fetch(tmp_path / "clinic").read_bytes() == data
    scene.join(scene.coordinator("invite", "Ana [b]", "--rekey").out)
    assert fetch(tmp_path / "after a new key").read_bytes() == data


def test_a_fingerprint_approves_no_plan_and_says_that_one_waits(scene):
    scene.join()
    given = ("--fingerprint", seat(scene.stack.home, "bc").fingerprint)
    scene.member("approve", *given)
    (home := MemberHome(scene.home)).keep(Question(plan=bytes(32), lines=("A run asks.",)))
    assert "A plan waits for your yes" in scene.member("approve", *given, "--yes").out
    assert home.policy.approved == ()


def test_an_emptied_folder_is_no_photos_and_a_missing_one_is_an_error(scene):
    scene.join()
    for photo in scene.photos.rglob("*.jpg"):
        photo.unlink()
    home, said = MemberHome(scene.home), []
    assert home.photos(said.append) == []
    assert said[0].startswith("No usable photos")
    assert "No usable photos" in scene.join(scene.coordinator("invite", "b").out, status=2).err
    shutil.rmtree(scene.photos)
    with pytest.raises(SecureFLError):
        home.photos(said.append)


@pytest.mark.parametrize(
    ("status", "words"), [(404, "is lost"), (500, "broken"), (None, "KeyError")]
)
def test_a_model_that_cannot_be_kept_keeps_no_member_from_a_run(status, words, scene, monkeypatch):
    def fail(*_):
        raise Refused(status, "broken") if status else KeyError()

    scene.join()
    seat(scene.stack.home, "bc")
    scene.member("approve", "--yes")
    add_model(scene.stack.home, scored(9))
    scene.stack.home.model_file(1).unlink()
    with pytest.raises(Refused) as refusal:
        scene.stack.operator.model_file(1)
    assert refusal.value.status == 404
    if status != 404:
        monkeypatch.setattr(news, "download", fail)
    said = []
    member = runner.Runner(MemberHome(scene.home), said.append)
    member._turn()
    assert "Model 1 is not kept" in said[0] and words in said[0]
    assert "Waiting for the operator to start a run" in said[1]

    link = scene.stack.service.link
    scene.stack.on_loop(link.post, {"Ana [b]": b"a request"})
    member._turn()
    assert scene.stack.on_loop(link.take)[0] == "Ana [b]"


@pytest.mark.parametrize("state", ["failed", "cancelled"])
def test_a_member_is_told_of_a_run_that_made_no_model(state, scene):
    scene.join()
    seat(scene.stack.home, "bc")
    scene.member("approve", "--yes")
    runs, said = Runs(scene.stack.home), []
    member = runner.Runner(MemberHome(scene.home), said.append)
    run = runs.start(RunOrder())
    member._turn()
    runs.end(ended := run.replace(state=state, activity="A reason for the operator alone."))
    member._turn()
    assert "other members of run 1" in said[0]
    assert f"Run 1 {ended.standing}, so it made no model" in said[1]
    assert "Waiting for the operator to start a run" in said[2]


@pytest.mark.parametrize(("edition", "words"), [(1, "is new"), (2, "restored"), (3, "restored")])
def test_only_a_later_edition_of_the_charter_is_called_new(edition, words, scene):
    scene.join()
    first = seat(scene.stack.home, "bc")
    seat(scene.stack.home, "d")
    (home := MemberHome(scene.home)).keep(first.replace(edition=edition))
    said = []
    runner.Runner(home, said.append)._turn()
    shown = scene.member("approve", status=2).out
    assert "+ Member: d" in shown
    for text in (said[0], shown):
        assert words in text and ("is new" in text) != ("restored" in text)


def test_the_sheet_stays_with_its_photos(scene, tmp_path):
    scene.join()
    sheet, home = tmp_path / "labels.csv", MemberHome(scene.home)
    rows = [f"{photo},{photo.parent.name}" for photo in scene.photos.rglob("*.jpg")]
    sheet.write_text("\n".join(["photo,label", *rows]))
    scene.member("set", "--labels", sheet)
    assert "dropped" not in scene.member("set", "--photos", scene.photos / "rust/..").out
    assert home.profile.labels == sheet
    other = shutil.copytree(scene.photos, tmp_path / "other")
    assert f"{sheet} is dropped" in scene.member("set", "--photos", other).out
    assert home.profile.labels is None


def test_an_alias_must_lead_into_the_charter(scene):
    scene.join()
    seat(scene.stack.home, "bc")
    scene.member("approve", "--yes")
    refusal = scene.member("set", "--alias", "ferrugem=rsut", "--require-dp", status=2)
    assert "no class or crop 'rsut'. The nearest is 'rust'" in refusal.err
    home = MemberHome(scene.home)
    assert (home.profile.aliases, home.policy.require_dp) == ({}, False)
    scene.member("set", "--alias", "mancha=Leaf Spot", "--alias", "ferrugem=")
    assert home.profile.aliases == {"mancha": "Leaf Spot"}


@pytest.mark.parametrize(("mode", "words"), [("masked", ""), ("encrypted", ", encrypted")])
def test_the_record_says_what_was_encrypted(mode, words, scene):
    scene.join()
    plan = RunOrder(aggregation=mode).plan(CROPS, 3, BACKBONE, None)
    entry = Entry(plan="", date="", description=describe(plan))
    MemberHome(scene.home).keep(Journal().add(entry, "upload", 1, 1))
    assert f"1 × masked vector{words}\n" in scene.member("status").out


def test_a_running_member_makes_each_remark_once(scene):
    scene.join()
    said = []
    member = runner.Runner(MemberHome(scene.home), said.append)
    for name in ("a.jpg", "a.jpg", "b.jpg", "b.jpg"):
        (scene.photos / "rust" / name).write_bytes(b"")
        member._photos()
        member._narrator.turn("A run ends.")
    skipped = [line for line in said if "Skipped" in line]
    assert len(skipped) == 2 and "a.jpg" in skipped[0] and "b.jpg" in skipped[1]


def test_the_operator_is_told_plainly_how_things_stand(tmp_path):
    def coordinator(*arguments, **options):
        return cli("coordinator", *arguments, "--home", tmp_path / "home", **options)

    seat(home := make_home(tmp_path / "home"))
    assert "no model yet" in coordinator("models", "export", tmp_path / "m", status=2).err
    run = Runs(home).start(RunOrder())
    assert run.replace(step=2, steps=27, activity="Training").doing == "Step 3 of 27. Training."
    Runs(home).end(run.replace(state="failed", activity="The disk broke."))
    first, second, *_ = coordinator("status").out.splitlines()[1:]
    assert (first.split(":")[0], second) == ("Run 1 has failed", "The disk broke.")

    coordinator("backup", tmp_path / "backup.zip")
    coordinator("revoke", "a")
    assert "a is already revoked" in coordinator("revoke", "a", status=2).err
    assert [event.action for event in home.audit()].count("revoked") == 1
    restored = cli("coordinator", "restore", tmp_path / "backup.zip", "--home", tmp_path / "new")
    assert "revoked or re-keyed a member since, do it again" in restored.out


def test_the_version_is_shown():
    assert cli("--version").out == f"secure-fl {version('secure-fl')}\n"
    assert "--version" in cli("--help").out
