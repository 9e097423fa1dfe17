"""`regulars serve` as a process of its own."""

import os
import re
import subprocess
import sys
import threading
from contextlib import suppress
from itertools import count

import httpx
import pytest

from regulars import Shop
from regulars.cli.keys import login_link

KEY = "a-key-that-is-long-enough"
HEADERS = {"Authorization": f"Bearer {KEY}"}


@pytest.fixture
def server(live_shop):
    command = [sys.executable, "-m", "regulars", "serve", "--shop", live_shop, "--port", "0"]
    environment = {**os.environ, "REGULARS_SECRET_KEY": KEY}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        process.url = re.search(r"(http://127\.0\.0\.1:\d+)/login\?token=\w+", process.stdout.readline())[1]
        httpx.get(f"{process.url}/health", timeout=120)
        yield process
        process.kill()


def test_kill_9_loses_no_acknowledged_posting(server, live_shop):
    acknowledged, numbers, enough = [], count(), threading.Event()

    def post():
        with httpx.Client(base_url=server.url, headers=HEADERS) as client, suppress(httpx.TransportError):
            for number in numbers:
                order = {
                    "order_id": number,
                    "customer_id": "kim",
                    "lines": [{"product_id": "P", "unit_price": 1}],
                }
                if client.post("/v1/orders", json=order).status_code == 200:
                    acknowledged.append(str(number))
                if len(acknowledged) > 100:
                    enough.set()

    posters = [threading.Thread(target=post) for _ in range(4)]
    for poster in posters:
        poster.start()
    assert enough.wait(60)
    server.kill()
    assert login_link(Shop(live_shop), None).startswith(f"{server.url}/login")  # as `keys link` prints it
    for poster in posters:
        poster.join()
    assert set(acknowledged) <= {
        order["order_id"] for order in Shop(live_shop).customer_data("kim")["posted"]
    }


def test_schemathesis_finds_no_server_error(server, tmp_path):
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--seed=1"]
    options = [
        "--checks=not_a_server_error,response_schema_conformance",
        "--phases=fuzzing",
        "--max-examples=15",
    ]
    header = f"--header=Authorization: Bearer {KEY}"
    result = subprocess.run([*command, *options, header], capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
