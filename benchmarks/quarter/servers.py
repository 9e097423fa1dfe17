"""Regulars and the shop's own site, both on this machine.

Jobs and a large shop's pages run in this process, so that they share its clock when that is moved.
"""

import threading
import time
from contextlib import contextmanager
from unittest.mock import patch

import httpx
from stand_ins.base import Reply, StandIn

from regulars.jobs.scheduler import Scheduler
from regulars.jobs.worker import run_job
from regulars.web.server import address_of, listen, make_server
from regulars.web.state import ServerState


class Site(StandIn):
    """The shop's own pages, into which the owner pastes the snippets."""

    def __init__(self):
        super().__init__()
        self.snippets = {}

    def answer(self, request):
        id = request.query.get("id", "")
        if request.path == "/picture":
            picture = f'<svg xmlns="http://www.w3.org/2000/svg" style="background: hsl({id}0 30% 70%)"/>'
            return Reply(picture.encode(), headers={"Content-Type": "image/svg+xml"})
        snippet = self.snippets.get(request.path, "").replace("PRODUCT_ID", id)
        page = f'<h1>Shop</h1><script>regularsQueue = [["consent", true]]</script>{snippet}'
        return Reply(page.encode(), headers={"Content-Type": "text/html"})


@contextmanager
def serving(folder):
    state, listener = ServerState(folder), listen("127.0.0.1", 0)
    server, address = make_server(state), address_of(listener)
    thread = threading.Thread(target=server.run, args=([listener],))
    with (
        patch.object(Scheduler, "_run_worker", lambda self, id: run_job(folder, id)),
        patch.object(ServerState, "_start_analysis_if_large", lambda self: None),
    ):
        thread.start()
        try:
            yield state, address
        finally:
            server.should_exit = True
            thread.join()


def wait_until_idle(state):
    """The server looks for work every two seconds."""
    idle_since = time.monotonic()
    while time.monotonic() - idle_since < 3:
        time.sleep(0.1)
        if state.jobs.oldest_unfinished():
            idle_since = time.monotonic()


def api_client(state, owner):
    """As the shop's own server calls Regulars."""
    secret = {"Authorization": f"Bearer {state.shop.create_key('secret').token}"}
    return httpx.Client(base_url=owner.page.evaluate("location.origin"), headers=secret)
