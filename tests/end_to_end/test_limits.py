"""Admission, slow callers, and several serving processes."""

from contextlib import suppress

import httpx
import pytest

from blockalign.api.admission import Budget
from blockalign.errors import OverloadedError
from tests.support.faces import SAMPLE
from tests.support.processes import Server, assert_problem, until

PHOTO = SAMPLE.read_bytes()
HEAD = b"POST /align HTTP/1.1\r\nHost: x\r\nContent-Length: 150000\r\n\r\n"


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {
        "max_requests_in_flight": 2,
        "max_bytes_in_flight": 150_000,
        "max_image_bytes": 200_000,
    }
    with Server(
        tmp_path_factory.mktemp("strict") / "data", worker=False, read_timeout=1, **limits
    ) as s:
        yield s


def refusal(server):
    response = server.http.post("/align", content=PHOTO)
    return response if response.status_code != 200 else None


def test_a_budget_admits_one_large_request_alone():
    budget = Budget(10, "pixels")
    with budget.hold(99), pytest.raises(OverloadedError, match="pixels"), budget.hold(1):
        pass
    with budget.hold(5), budget.hold(5):
        pass


def test_past_the_count_callers_get_503_and_stalled_uploads_give_way(strict):
    asking = HEAD.replace(b"Host", b"Expect: 100-continue\r\nHost")
    with strict.raw(asking) as first, strict.raw(asking) as second:
        assert all(each.recv(99).startswith(b"HTTP/1.1 100") for each in (first, second))
        refused = until(lambda: refusal(strict))
        assert_problem(refused, 503, "overloaded", "requests")
        assert refused.headers["retry-after"] == "1"
        assert strict.http.get("/health").status_code == 200
        assert len(strict.client.align(PHOTO).faces) == 1, "the SDK waits and retries"
        assert first.recv(99).startswith(b"HTTP/1.1 408")


def test_past_the_bytes_callers_get_503(strict):
    with strict.raw(HEAD + bytes(140_000)):
        strict.http.get("/health")
        assert_problem(until(lambda: refusal(strict)), 503, "overloaded", "bytes")
    until(lambda: not refusal(strict))


def test_a_chunked_body_has_the_same_limit(strict):
    assert_problem(strict.http.post("/align", content=[PHOTO] * 9), 413, "too_large")


@pytest.mark.parametrize(
    "start", [b"", b"POST /align HTTP/1.1\r\nX: ", HEAD, HEAD.replace(b"150000", b"999999")]
)
def test_a_trickle_holds_nothing_for_ever(strict, start):
    with strict.raw(start) as connection:
        connection.settimeout(0.2)

        def closed():
            try:
                connection.sendall(b"x" if start else b"")
                with suppress(TimeoutError):
                    return connection.recv(9999) == b""
            except ConnectionError:
                return True

        until(closed, 15)


def test_several_processes_share_activation_and_metrics(tmp_path):
    with Server(tmp_path / "data", worker=False, processes=2) as server:
        until(lambda: server.log.read_text().count("Serving on") == 2)
        server.client.activate("muct")
        # New connections, so that both processes get some.
        with httpx.Client(base_url=server.url, headers={"Connection": "close"}) as http:
            assert {http.post("/align", content=PHOTO).json()["model"] for _ in range(60)} == {
                "muct"
            }

        def counted():
            text = server.http.get("/metrics").text
            return (
                'blockalign_requests_total{method="POST",route="/align",status="200"} 60.0' in text
                and text
            )

        text = until(counted, 10)
        for line in (
            'step_seconds_count{step="detect"} 60.0',
            "faces_sum 60.0",
            "confidence_count 60.0",
        ):
            assert f"blockalign_{line}" in text
    with Server(tmp_path / "data", worker=False) as server:
        assert server.client.health().model == "muct"
