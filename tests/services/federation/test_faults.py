"""Nothing is lost to crashes, full disks or bad links."""

from collections import defaultdict

import pytest

from benchmarks.proxy import Line, proxy_to
from secure_fl.federation.messages import Reply, parse_request
from tests.services.federation.processes import notes
from tests.services.stack import until

pytestmark = pytest.mark.slow

resource = pytest.importorskip("resource", reason="these tests signal and limit Unix processes")

STAGES = ("upload-0", "open-0", "upload-1", "open-1")


def test_killing_everyone_at_every_stage_changes_nothing(federation):
    federation.set_up()
    federation.serve("kill_coordinator")
    federation.start("abc", "note_replies", "kill_member")
    battered = federation.finish(federation.train())

    points = {f"{stage}-{when}" for stage in ("hello-0", *STAGES) for when in ("during", "after")}
    assert federation.server.kills == points | {"ended"}
    commitments = []
    for member in federation.members.values():
        assert member.kills >= {
            f"{stage}-{when}" for stage in ("invite-0", *STAGES) for when in ("before", "after")
        }
        answers = defaultdict(list)
        for request, reply in notes(member.folder / "replies"):
            parsed = parse_request(request)
            answers[parsed.kind, getattr(parsed, "step", 0)].append(Reply.from_bytes(reply).answer)
        # Each was asked again, and never gave a second upload or a second release.
        assert len(answers) == 5
        for first, *others in answers.values():
            assert first.kind != "refusal" and others and all(each == first for each in others)
        commitments += [answers["upload", step][0].commitment for step in (0, 1)]
    assert len(set(commitments)) == 6

    federation.serve()
    federation.start("abc")
    calm = federation.finish(federation.train())
    operator = federation.operator
    assert operator.model_file(battered.model) == operator.model_file(calm.model)
    assert battered.report.holdout == calm.report.holdout
    assert [event.action for event in operator.audit()].count("run finished") == 2
    until(lambda: not list(federation.home.glob("runs/*")))


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_holds_the_run_and_says_so(federation):
    def limit(process, size):
        resource.prlimit(process.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    federation.set_up()
    federation.start("abc")
    limit(federation.members["a"], 500_000)  # less than an upload
    limit(federation.server, 500_000)
    run = federation.train()
    federation.watch(run, lambda view: "its work failed" in view.waiting.get("a", ""))
    federation.members["a"].says("Check the disk's free space")
    limit(federation.members["a"], resource.RLIM_INFINITY)
    federation.watch(run, lambda view: "Check the disk's free space" in view.activity)
    limit(federation.server, resource.RLIM_INFINITY)
    held = federation.finish(run)

    calm = federation.finish(federation.train())
    assert federation.operator.model_file(held.model) == federation.operator.model_file(calm.model)
    assert not list(federation.folder.rglob(".draft-*"))


def test_a_run_survives_cuts_in_mid_upload_and_work_that_outlasts_a_proxy(federation):
    line = Line(idle_seconds=3, cut_after=400_000)  # no connection carries a whole upload
    with proxy_to(federation.port, line) as proxy:
        federation.set_up(port=proxy.port)
        federation.start("ab")
        federation.start("c", "dawdle")
        run = federation.train("--grace", 15)
        federation.watch(
            run, lambda view: view.waiting == {"c": "it is working"} and view.seconds > 17
        )
        view = federation.finish(run)
    assert view.bytes_received > 3 * 2 * line.cut_after
    assert proxy.cuts >= 6 and proxy.idled
    assert proxy.uploaded < 2 * view.bytes_received


def test_a_member_that_is_away_is_waited_for_or_left_behind_and_rejoins(federation):
    federation.set_up("abcd")
    federation.start("ab")
    run = federation.train("--grace", 10)
    stuck = federation.watch(run, lambda view: "A sum needs 3 members, and 2" in view.activity)
    assert stuck.waiting == {"c": "it is offline", "d": "it is offline"}
    federation.start("c")
    assert federation.finish(run).members == ("a", "b", "c")

    federation.start("d")
    federation.members["d"].says("Model 1 is verified")
    assert federation.finish(federation.train("--epsilon", 4)).members == ("a", "b", "c", "d")


def test_members_carry_on_with_a_coordinator_restored_from_a_backup(federation, tmp_path):
    federation.set_up()
    federation.start("abc")
    first = federation.finish(federation.train())
    federation.coordinator("backup", tmp_path / "backup.zip")
    federation.home = tmp_path / "new server"
    federation.coordinator("restore", tmp_path / "backup.zip")
    federation.serve()
    second = federation.finish(federation.train("--aggregation", "encrypted"))
    assert second.report.rival_accuracy == first.report.holdout.accuracy
    assert [model.published for model in federation.operator.models()] == [True, False]
    federation.members["a"].says("Model 2 is verified")
