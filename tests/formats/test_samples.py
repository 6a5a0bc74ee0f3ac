"""What an earlier release stored still opens. Never remake a sample: add one, and migrate.

The keys are throwaway and the numbers synthetic. Nothing here depends on today's date.
"""

import json
import shutil
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from cryptography import x509

from secure_fl.federation.charter import Charter
from secure_fl.federation.coordinator import Coordinator
from secure_fl.federation.identity import Identity
from secure_fl.federation.member import Member
from secure_fl.federation.messages import Reply
from secure_fl.federation.policy import Policy
from secure_fl.federation.position import Position
from secure_fl.federation.selection import HOLDOUT_KEY, Selector
from secure_fl.federation.trail import Joined, Trail
from secure_fl.models.model import Model
from secure_fl.privacy.accounting import cost_of
from secure_fl.privacy.ledger import Ledger
from secure_fl.storage import FolderStore
from services.clinic import advice, board, experts
from services.clinic.cases import Cases
from services.clinic.tables import open_database
from services.clinic.training_folder import TrainingFolder
from services.codes import Code
from services.coordinator import tls
from services.coordinator.backup import restore
from services.coordinator.catalogue import Catalogue
from services.coordinator.membership import Membership
from services.coordinator.runs import Runs
from services.member.home import MemberHome, Question
from services.member.journal import Comparison, Journal, Tally
from tests.federation.toy import Toy, photos


@pytest.fixture
def samples(tmp_path):
    """A copy, because opening a database migrates it."""
    return shutil.copytree(Path(__file__).with_name("samples"), tmp_path / "samples")


@pytest.fixture
def coordinator(samples):
    home = restore(samples / "backup.zip", samples / "coordinator")
    yield home
    home.database.close()


@pytest.fixture
def member(samples):
    return MemberHome(samples / "member")


def test_the_coordinators_settings_and_database(coordinator):
    setup, membership = coordinator.setup, Membership(coordinator)
    assert (setup.name, setup.address) == ("Samples", "https://fl.example.org:8443")
    states = {member.name: member.state for member in membership.members()}
    assert states.items() >= dict.fromkeys("abc", "chartered").items()
    charter = membership.charter()
    assert (list(charter.keys), charter.crops) == (["a", "b", "c"], setup.terms.crops)
    (run,) = Runs(coordinator).views()
    assert (run.state, run.model, run.report.holdout.accuracy) == ("finished", 1, 0.9)
    assert [(model.id, model.published) for model in Catalogue(coordinator).models()] == [(1, True)]
    details = [event.detail for event in coordinator.audit()]
    assert f"Edition 1: {charter.fingerprint}" in details


def test_the_coordinators_keys(coordinator):
    assert coordinator.identity.public == Membership(coordinator).charter().coordinator_key
    assert len(coordinator.password) == 32
    root = x509.load_pem_x509_certificate(coordinator.anchor.root.encode())
    stored = coordinator.keys / "server.pem"
    tls.check_pair(stored, stored)
    renewed = tls.make_server((coordinator.keys / "authority.pem").read_bytes(), "fl.example.org")
    for chain in (stored.read_bytes(), renewed):
        x509.load_pem_x509_certificate(chain).verify_directly_issued_by(root)


def test_the_invitation_code(samples, coordinator):
    code = Code.parse((samples / "invitation.txt").read_text())
    assert (code.address, code.pin) == ("https://fl.example.org:8443", coordinator.anchor.pin)
    assert len(code.secret) == 16


def test_the_signed_release(coordinator, member):
    release = Catalogue(coordinator).release(1).verified(member.profile.anchor)
    data = coordinator.model_file(1).read_bytes()
    assert (release.model, release.size, release.sha256) == (1, len(data), sha256(data).hexdigest())
    assert "Samples" in release.card


def test_the_model_file(coordinator):
    model = Model.load(coordinator.model_file(1))
    assert model.crops[0].classes == ("healthy", "leaf_spot", "rust")
    assert (model.recipe, model.epsilon, model.lineage) == ("fine-tune", 1, ("made by hand",))
    assert (model.symptom_cut, model.tuned["sample.bias"].tolist()) == (-0.5, [1, 2])
    features = np.zeros((1, 792))
    features[0, 0] = np.log(9)
    assert np.exp(model.log_chances(features))[0] == pytest.approx([0.3, 0.2, 0.5])
    assert model.guard.distances(features).item() == pytest.approx(2 * np.log(9) ** 2)


def test_a_members_settings_key_and_charter(member):
    profile, charter = member.profile, member.recall(Charter)
    assert (profile.photos, profile.aliases) == (Path("leaves"), {"ferrugem": "rust"})
    assert charter.keys[profile.name] == member.identity.public
    assert charter.fingerprint == "f25b 68fa 1783 5309 1b64 f847 ee7c 34df 0ff4 996d"
    assert member.store.get(HOLDOUT_KEY) == bytes(32)


def test_a_members_policy_and_journal(member):
    policy, question, journal = member.policy, member.recall(Question), member.recall(Journal)
    assert (policy.budget, policy.allow_gradients, policy.approved) == (4, True, (question.plan,))
    (run,) = journal.runs
    assert (run.sent, run.bytes_received) == ({"upload": Tally(messages=1, bytes=500)}, 200)
    comparison = member.recall(Comparison)
    assert (comparison.model, comparison.accuracy, comparison.accuracy_alone) == (1, 0.9, 0.8)


def test_a_members_history_and_ledger(member):
    digests = [photo.digest for photo in photos("m001", 11)]  # it had the first ten
    history = Selector(list, member.store).history.settle(cleared=False)
    assert set(history.used) == {each for lot in history.lots for each in lot} == set(digests[:10])
    assert history.charges.training == pytest.approx(cost := cost_of(1, 1e-5))
    assert Ledger(member.store).spent(photos("m001", 11)) == pytest.approx([cost] * 10 + [0])


def test_a_run_that_was_stopped_while_its_first_sum_opened(samples, member):
    position = Position.from_bytes((samples / "position").read_bytes())
    assert (position.stage, position.members) == ("open", ("m001", "m002", "m003"))
    joined = Joined.from_store(member.store, "run")
    assert joined.plan.settings.recipe == "head"
    assert joined.hello in position.roster
    trail = Trail.from_store(member.store, "run-trail")
    reply = Reply.from_store(member.store, "run-answer")
    assert (trail.plan, trail.answered) == (joined.plan.digest(), reply.request)
    assert (trail.roster, trail.uploaded.step, trail.released) == (position.roster, 0, 0)
    assert reply.answer.commitment == position.commitments["m001"]


def test_an_encrypted_run_that_was_stopped_before_its_last_decryption_ends(samples):
    store = FolderStore(samples / "encrypted")  # the coordinator's and one member's, together
    charter, plan = Charter.from_store(store, "charter"), Joined.from_store(store, "run").plan
    member = Member(Identity(store.get("identity.key")), charter, Policy(), list, store, Toy)
    coordinator = Coordinator(charter, plan, store, recipes=Toy)
    coordinator.receive("m001", member.handle(coordinator.requests()["m001"]))
    sums = json.loads(coordinator.model)
    assert sums["tally 0"][:2] == [3442, 3418]  # from the sealed state
    assert sums["tally 1"][:2] == [1038, 1141]  # from the ciphertext


def test_the_clinics_database(samples):
    database = open_database(samples / "clinic")
    with database.session() as session:
        cases = Cases(session, TrainingFolder(samples), keep=timedelta(days=365_000))
        case = cases.view(cases.by_key("a throwaway key"), large=True)
        assert (case.crop, case.label, case.answer.confidence) == ("bean", "rust", 0.9)
        assert (case.consent.training, case.in_training, case.photos[0].jpeg) == (True, 1, b"large")
        assert [said.text for said in case.messages] == ["What is it?", "Rust."]
        assert [post.text for post in board.topics(cases, 0)[0].posts] == ["Mine too"]
        assert advice.find(session, "bean", "rust", False, "pt").prevention == "Rotação"
        token = experts.sign_in(session, "expert", "a throwaway password")
        assert experts.signed_in(session, token) == "expert"
    database.close()
