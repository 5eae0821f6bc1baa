"""A TLS front and an HTTP proxy on loopback. Both lead only to the one port that they are given."""

import contextlib
import select
import socket
import socketserver
import ssl
import threading


def _pipe(client, port):
    with socket.create_connection(("127.0.0.1", port)) as server, contextlib.suppress(OSError):
        while True:
            for side in select.select([client, server], [], [])[0]:
                if not (data := side.recv(2**16)):
                    return
                (server if side is client else client).sendall(data)


@contextlib.contextmanager
def _serving(handle):
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda client, *_: handle(client))
    server.daemon_threads = True
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def tls_front(port, certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)

    def handle(client):
        with contextlib.suppress(OSError), context.wrap_socket(client, server_side=True) as secure:
            _pipe(secure, port)

    return _serving(handle)


def proxy_to(port, requests):
    """`requests` gets the head of each CONNECT."""

    def handle(client):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (data := client.recv(4096)):
            head += data
        requests.append(head.decode())
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        _pipe(client, port)

    return _serving(handle)
