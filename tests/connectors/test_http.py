import gzip
import io
import logging
import time

import pytest
from stand_ins.base import FAULTS, Reply, StandIn

from regulars import RegularsError
from regulars.connectors import http
from regulars.connectors.http import AccessError, Client, ServiceError, checked_url

KEY = "key/7f3a"


class Echo(StandIn):
    def answer(self, request):
        return Reply({"path": request.path, "key": request.headers["X-Key"]})


@pytest.fixture
def echo(pauses):
    with Echo() as echo:
        yield echo


@pytest.fixture
def client(echo):
    with Client("Echo", f"{echo.url}/api/", secrets=[KEY], headers={"X-Key": KEY}) as client:
        yield client


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried_with_growing_waits_or_as_the_service_asks(echo, client, pauses, fault):
    echo.fail(fault, times=3)
    assert client.call("GET", "a") == {"path": "/api/a", "key": KEY}
    assert pauses == ([2, 2, 2] if fault == "throttled" else [1, 2, 4])


def test_a_timeout_is_retried(echo, monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 0.2)
    echo.fail(lambda *_: time.sleep(0.25))
    with Client("Echo", echo.url) as client:
        assert client.call("GET", "a")["path"] == "/a" and len(echo.requests) > 1


def test_it_gives_up(echo, client):
    echo.fail("unavailable", times=http.ATTEMPTS)
    with pytest.raises(ServiceError, match="answered 502"):
        client.call("GET")
    assert len(echo.requests) == http.ATTEMPTS


def test_credentials_follow_a_redirect_only_on_their_own_host(echo, client):
    echo.fail(lambda *_: Reply(status=301, headers={"Location": "/moved"}))
    assert client.call("GET") == {"path": "/moved", "key": KEY}
    with Echo() as other:
        echo.fail(lambda *_: Reply(status=307, headers={"Location": f"{other.url}/?key={KEY}"}))
        with pytest.raises(ServiceError, match=f"redirects to {other.url}, where"):
            client.call("GET")
        assert other.requests == []


def test_secrets_reach_no_error_and_no_log(echo, client, caplog):
    caplog.set_level(logging.DEBUG)
    echo.fail(lambda *_: Reply({"errors": [{"detail": f"Bad key {KEY}, or key%2F7f3a"}]}, 401))
    with pytest.raises(AccessError, match=r"401 \(Bad key \[hidden\], or \[hidden\]\)"):
        client.call("GET", params={"key": KEY})
    with pytest.raises(ServiceError, match="cannot be sent") as refused:
        client.call("GET", headers={"X-Key": "7f3a\nb"})
    assert "7f3a" not in caplog.text + str(refused.value)


def test_a_packed_answer_is_read_and_a_huge_one_refused(echo, client, monkeypatch):
    monkeypatch.setattr(http, "MOST_BYTES", 100)
    for text in (b"[1]", b" " * 101):
        packed = Reply(gzip.compress(text), headers={"Content-Encoding": "gzip"})
        echo.fail(lambda *_, reply=packed: reply, after=len(echo.faults))
    assert client.call("GET") == [1]
    with pytest.raises(ServiceError, match="too large"):
        client.call("GET")


def test_a_download_that_breaks_starts_again(echo, client):
    echo.fail("cut short")
    client.download(file := io.BytesIO())
    assert file.read() == b'{"path": "/api/", "key": "key/7f3a"}'


@pytest.mark.parametrize(
    "text",
    [
        "http://shop.example",
        "http://127.0.0.1.shop.example",
        "ftp://a.example",
        "https://u:p@a.example",
        "",
        "a b",
    ],
)
def test_an_unsafe_address_is_refused(text):
    with pytest.raises(RegularsError):
        checked_url(text)


def test_https_is_assumed_and_loopback_needs_none():
    given = ["shop.example/de", "http://localhost:81", "http://[::1]"]
    assert [str(checked_url(text)) for text in given] == ["https://shop.example/de", *given[1:]]
