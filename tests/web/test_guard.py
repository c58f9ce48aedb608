import pytest

from crywolf.web import lead, rater
from crywolf.web.guard import MOST_DEPTH, MOST_REQUEST_BYTES
from tests.web.serving import Caller, ask_about, messages, serving


def statuses(visitor, router):
    return {
        visitor.request(method, route.path, json={"name": "ann"}).status_code
        for route in router.routes
        for method in route.methods
    }


def test_every_call_needs_the_right_kind_of_link(project, url, caller):
    ann = caller("ann")
    assert statuses(ann, lead.router) == statuses(caller(), rater.router) == {403}
    with Caller(url, "guess") as stranger:
        assert statuses(stranger, lead.router) == statuses(stranger, rater.router) == {401}
    assert ann.get("/api/session").status_code == 200
    assert caller().post("/api/lead/revoke", json={"name": "ann"}).json() == {"revoked": 1}
    assert statuses(ann, rater.router) == {401}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "rebound.example"}, 400),
        ({"Host": "127.0.0.1.rebound.example:8000"}, 400),
        ({"Host": "rebound.example", "X-Forwarded-Host": "localhost"}, 400),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_foreign_hosts_and_other_sites_are_refused(caller, headers, status):
    reply = caller("ann").post("/api/leave", headers=headers)
    assert reply.status_code == status
    assert status == 200 or "--url" in reply.text


def test_a_link_can_be_followed_from_another_site_but_not_framed(caller):
    ann, elsewhere = caller("ann"), {"Sec-Fetch-Site": "cross-site"}
    assert ann.get("/", headers={**elsewhere, "Sec-Fetch-Dest": "document"}).status_code == 200
    assert ann.get("/", headers={**elsewhere, "Sec-Fetch-Dest": "iframe"}).status_code == 403


@pytest.mark.parametrize("host", [{}, {"Host": "labels.example"}], ids=["rewritten", "kept"])
def test_the_public_address_works_behind_a_proxy(project, host):
    public = "https://labels.example/team"
    with serving(project, url=public) as url, Caller(url, project.invite_lead()) as chief:
        headers = {"Origin": "https://labels.example", **host}
        reply = chief.post("/api/lead/invite", json={"name": "ann"}, headers=headers)
    place, token = reply.json()["link"].split("/#")
    assert (place, project.identify(token).rater) == (public, "ann")


def test_every_reply_is_locked_down(caller):
    ann = caller("ann")
    found = [ann.get(path) for path in ("/", "/lead", "/static/rater.js", "/api/session")]
    absent = ("/docs", "/redoc", "/openapi.json", "/static/%2e%2e/app.py", "/report/guess")
    found += map(ann.get, absent)
    assert [reply.status_code for reply in found] == [200] * 4 + [404] * 5
    for headers in (reply.headers for reply in found):
        assert headers["content-security-policy"].startswith("default-src 'none'")
        assert "unsafe" not in headers["content-security-policy"]
        assert (headers["referrer-policy"], headers["cache-control"]) == ("no-referrer", "no-store")
        assert "set-cookie" not in headers


def test_large_and_malformed_requests_are_refused(caller):
    ann = caller("ann")
    ann.headers["Content-Type"] = "application/json"
    large = b" " * (MOST_REQUEST_BYTES + 1)
    many = b'{"answers":[' + b",".join([b'{"key":"k","card":"c"}'] * 51) + b"]}"
    bodies = {large: 413, b"{": 422, b"[]": 422, many: 422, b"[" * 100_000: 400}
    assert [ann.post("/api/answers", content=body).status_code for body in bodies] == list(
        bodies.values()
    )
    assert ann.post("/api/answers", content=iter([large])).status_code == 413
    odd = b'{"answers":[{"key":"\\ud800","card":"\\ud800","label":"ok"}]}'
    assert ann.post("/api/answers", content=odd).status_code in (200, 422)


@pytest.mark.parametrize(("extra", "status"), [(0, 422), (1, 400), (900, 400)])
def test_nesting_is_limited_on_every_route(caller, extra, status):
    body = "[" * (MOST_DEPTH + extra) + "]" * (MOST_DEPTH + extra)
    assert caller("ann").post("/api/answers", content=body).status_code == status
    assert caller().post("/api/lead/invite", content=body).status_code == status


def test_a_duration_too_large_for_a_float_costs_no_answer(project, caller):
    ask_about(project, messages(2))
    ann = caller("ann")
    answer = {"card": ann.cards()[0]["id"], "label": "ok", "seconds": 10**400}
    assert ann.send_answers(answer)["refused"] == {}
    assert project.team().members[0].seconds is None


def test_a_reports_address_works_once(project, caller):
    ask_about(project, messages(2))
    chief = caller()
    made = chief.post("/api/lead/report").json()
    first, second = chief.get(made["url"]), chief.get(made["url"])
    assert (first.text, second.status_code) == (made["page"], 404)
    assert "sandbox" in first.headers["content-security-policy"]
