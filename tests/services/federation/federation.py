"""A coordinator and members as processes on loopback, set up with the commands people use."""

import json
import multiprocessing
import os
import socket
import threading

from secure_fl.federation.selection import HOLDOUT_KEY
from secure_fl.federation.simulation import holdout_key
from secure_fl.photos.drawn import draw_leaves
from services.calls import Unreachable
from services.coordinator.home import CoordinatorHome
from services.member.home import MemberHome
from tests.services.federation import processes
from tests.services.stack import cli, until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Process:
    """Like a service: if it is killed, it is started again, until `stop`."""

    _lock = threading.Lock()  # starting one process polls the others, and would steal a status

    def __init__(self, folder, arguments, tricks=()):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.log, self.status = folder, "", None
        self._arguments, self._tricks = list(map(str, arguments)), tricks
        self._wanted = True
        with self._lock:
            reader = self._start()
        self._thread = threading.Thread(target=self._supervise, args=(reader,), daemon=True)
        self._thread.start()

    def _start(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(processes.PRELOAD)
        reader, writer = context.Pipe(duplex=False)
        arguments = (self._arguments, dict(os.environ), writer, str(self.folder), self._tricks)
        self.process = context.Process(target=processes.command, args=arguments, daemon=True)
        self.process.start()
        writer.close()
        return reader

    def _supervise(self, reader):
        while True:
            while data := os.read(reader.fileno(), 65536):
                self.log += data.decode(errors="replace")
            with self._lock:
                self.process.join()
                if not self._wanted or self.process.exitcode != -9:
                    self.status = self.process.exitcode
                    return
                reader = self._start()

    def says(self, words):
        until(lambda: words in self.log or self.status is not None)
        assert words in self.log, self.log

    @property
    def kills(self):
        return {mark.name.removeprefix("killed-") for mark in self.folder.glob("killed-*")}

    def stop(self):
        with self._lock:
            self._wanted = False
            self.process.kill()
        self._thread.join()


class Federation:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "coordinator"
        self.port, self.members, self.processes = free_port(), {}, []
        self.server = None

    def coordinator(self, *arguments, **options):
        return cli("coordinator", *arguments, "--home", self.home, **options)

    def member(self, name, *arguments, **options):
        return cli("member", *arguments, "--home", self.folder / name, **options)

    def set_up(self, names="abc", *options, port=None):
        """Members use the photos in `photos/<name>`, or else ten drawn leaves of each class."""
        crops = (
            options if "--crops-from" in options else (*options, "--crop", "healthy,leaf_spot,rust")
        )
        self.coordinator("init", "--address", f"127.0.0.1:{port or self.port}", *crops)
        self.serve()
        for name in names:
            self.join(name)
        self.charter(names)

    def photos(self, name):
        return self.folder / "photos" / name

    def join(self, name, *options):
        if not self.photos(name).exists():
            draw_leaves(self.photos(name), 10, seed=ord(name))
        code = self.coordinator("invite", name, *options).out
        self.member(name, "join", code, "--photos", self.photos(name))
        # A known split, so that no test depends on a lucky one.
        MemberHome(self.folder / name).store[HOLDOUT_KEY] = holdout_key(0)

    def charter(self, names):
        fingerprint = json.loads(self.coordinator("charter", "--json").out)["fingerprint"]
        for name in names:
            self.member(name, "approve", "--fingerprint", fingerprint)

    def serve(self, *tricks):
        if self.server:
            self.server.stop()
        arguments = ["coordinator", "serve", "--port", self.port, "--home", self.home]
        self.server = self._start("server", arguments, tricks)
        self.server.says("Serving at")
        self.operator = CoordinatorHome(self.home).operator()
        self.operator.runs()

    def start(self, names, *tricks):
        for name in names:
            if name in self.members:
                self.members[name].stop()
            arguments = ["member", "run", "--home", self.folder / name]
            self.members[name] = self._start(name, arguments, tricks)

    def train(self, *options):
        """Start a run, and give its number."""
        return json.loads(self.coordinator("train", "--no-wait", "--json", *options).out)["id"]

    def watch(self, run, condition, seconds=300):
        def look():
            try:
                view = self.operator.run(run)
            except Unreachable:
                return None
            if not condition(view):
                assert view.state == "running", view.activity
                return None
            return view

        return until(look, seconds)

    def finish(self, run, seconds=300):
        return self.watch(run, lambda view: view.state == "finished", seconds)

    def status(self, name):
        return json.loads(self.member(name, "status", "--json").out)

    def _start(self, name, arguments, tricks):
        self.processes.append(Process(self.folder / "taps" / name, arguments, tricks))
        return self.processes[-1]
