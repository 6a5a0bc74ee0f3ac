"""A bad link on loopback: it cuts connections that carry too much or idle too long."""

import contextlib
import select
import socket
import socketserver
import threading


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port, self.target_port = self.server_address[1], target_port
        self.idle_seconds = self.cut_after = None
        self.cuts = self.idled = self.uploaded = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, near, sent = self.server, self.request, 0
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", proxy.target_port)) as far,
        ):
            while ready := select.select([near, far], [], [], proxy.idle_seconds)[0]:
                if not (data := ready[0].recv(16384)):
                    return
                if ready[0] is near:
                    sent += len(data)
                    proxy.uploaded += len(data)
                    if proxy.cut_after and sent > proxy.cut_after:
                        proxy.cuts += 1
                        return
                (far if ready[0] is near else near).sendall(data)
            proxy.idled += 1
