import re
import signal
import subprocess
import sys
import threading

import httpx
import psutil
import pytest

from secure_fl.photos.drawn import draw_leaves
from tests.services.stack import until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("cue", "ending"), [("The model is published", signal.SIGINT), ("Watch them", signal.SIGKILL)]
)
def test_the_demo_serves_its_page_and_leaves_no_process(tmp_path, monkeypatch, cue, ending):
    draw_leaves(tmp_path / "photos", 40)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    main = "from services.cli.main import main; main()"
    demo = psutil.Popen(
        [sys.executable, "-c", main, "demo", tmp_path / "photos", "--port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    lines = []
    threading.Thread(target=lambda: lines.extend(demo.stdout), daemon=True).start()
    try:
        until(lambda: cue in "".join(lines) or demo.poll() is not None, 600)
        assert cue in "".join(lines)
        url = re.search(r"http://127\.0\.0\.1:\d+", "".join(lines))[0]
        assert httpx.get(url, trust_env=False, timeout=120).status_code == 200
        members = demo.children(recursive=True)
        assert len(members) == 5
        demo.send_signal(ending)
        demo.wait(120)
    finally:
        if demo.poll() is None:
            demo.kill()

    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(lambda: all(map(ended, members)))
    assert "Traceback" not in "".join(lines)
    if ending == signal.SIGINT:
        assert not list(scratch.glob("secure-fl-demo-*"))
