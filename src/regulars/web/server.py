"""Opens the listening socket, and configures Uvicorn."""

import socket

import uvicorn

from regulars.errors import RegularsError
from regulars.messages import Option
from regulars.web.app import Application
from regulars.web.state import ServerState


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        # With the protocol named, the event loop turns off Nagle's delay on each connection.
        bound = socket.create_server((host, port), family=family, backlog=2048)
        return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())
    except OSError as error:
        raise RegularsError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another ", Option("port"), "."
        ) from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = "127.0.0.1" if host == "0.0.0.0" else "::1" if host == "::" else host
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def make_server(state: ServerState) -> uvicorn.Server:
    config = uvicorn.Config(
        Application(state),
        access_log=False,  # addresses hold customers' ids and login tokens
        log_level="warning",
        server_header=False,
        ws="none",
        lifespan="on",
        timeout_keep_alive=75,  # longer than a proxy's usual 60 s, so that the proxy closes first
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)
