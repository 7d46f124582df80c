"""The HTTP API, over a real socket and a real database."""

import json
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from engine import Engine, ModelChoice, Training
from engine.server import guard
from tests.graphs import candidates, users_data
from tests.serving import TOKEN

HOME = {"head": "p0", "relation": "LIVES_IN"}


def best(response):
    return response.raise_for_status().json()["candidates"][0]


def test_only_the_page_health_and_the_schema_need_no_token(site):
    with httpx.Client(base_url=site.base_url, trust_env=False) as stranger:
        paths = stranger.get("/openapi.json").json()["paths"]
        assert len(paths) > 15
        for path, methods in paths.items():
            for method in methods:
                assert stranger.request(method, path).status_code == (
                    200 if path == "/health" else 401
                )
        assert [stranger.get(path).status_code for path in ("/", "/page/main.js")] == [200, 200]
        assert stranger.get("/page/%2e%2e/app.py").status_code == 401
        assert stranger.get(f"/runs?token={TOKEN}").status_code == 401
        assert stranger.get("/runs", headers={"Authorization": b"Bearer \xff"}).status_code == 401


def test_no_other_site_can_drive_it(site):
    assert site.get("/runs", headers={"Origin": str(site.base_url)}).status_code == 200
    for headers in ({"Origin": "https://example.org"}, {"Origin": "null"}, {"Host": "example.org"}):
        assert site.get("/runs", headers=headers).status_code == 403
    assert "frame-ancestors 'none'" in site.get("/").headers["Content-Security-Policy"]


def test_limits_and_bad_input(company, site):
    def refused(status, word, **body):
        response = site.post("/predict", json=HOME | body)
        return response.status_code == status and word in response.json()["error"]

    assert refused(422, "top", top=101)
    assert refused(422, "did you mean", head="p00")
    assert refused(422, "model", model="/etc/passwd")
    assert refused(422, "no model", model="pyproject.toml")
    assert refused(413, "bytes", head="x" * guard.MAX_BODY)
    assert site.post("/predict", content=(b" " * 65536 for _ in range(17))).status_code == 413
    assert site.post("/ask", json={"question": "Who?", "endpoint": "x"}).status_code == 422
    assert site.post("/schedules", json={"name": "a", "cron": "* * * * *"}).status_code == 409


def test_requests_that_wait_are_batched_and_too_many_are_refused(company, site, monkeypatch):
    sizes, free, predict_many = [], threading.Event(), Engine.predict_many

    def held(engine, queries, **options):
        sizes.append(len(queries))
        free.wait(60)
        return predict_many(engine, queries, **options)

    monkeypatch.setattr(Engine, "predict_many", held)
    monkeypatch.setattr(guard, "MAX_WAITING", 6)
    heads = ["p0", "p10", "nobody", "p20", "p30", "p40"]
    with ThreadPoolExecutor(6) as pool:
        responses = [pool.submit(site.post, "/predict", json=HOME | {"head": h}) for h in heads]
        while site.post("/review/revert", json={}).status_code != 429:
            time.sleep(0.01)
            responses = [
                pool.submit(site.post, "/predict", json=HOME | {"head": head})
                if one.done()
                else one
                for one, head in zip(responses, heads, strict=True)
            ]
        assert site.get("/health").status_code == 200
        free.set()
    assert responses.pop(2).result().status_code == 422
    assert [best(one.result())["name"] for one in responses] == ["c0", "c2", "c4", "c0", "c2"]
    assert (len(sizes) <= 3, sum(sizes)) == (True, 6)


def test_a_new_snapshot_and_a_new_model_are_picked_up_under_load(company, server, site):
    done, before = threading.Event(), best(site.post("/predict", json=HOME))

    def keep_asking():
        statuses = set()
        while not done.wait(0.05):
            statuses.add(site.post("/predict", json=HOME).status_code)
        return statuses

    with ThreadPoolExecutor(2) as pool, Engine(server) as other:
        clients = [pool.submit(keep_asking) for _ in range(2)]
        try:
            other.train(Training(steps=3), model=ModelChoice("structure"))
            assert best(site.post("/predict", json=HOME))["score"] != before["score"]
            other.cypher(
                "MATCH (t {code: 't3'}) CREATE (:Person {id: 77})-[:MEMBER_OF]->(t)", write=True
            )
            assert best(site.post("/predict", json=HOME | {"head": "Person:77"}))["name"] == "c3"
        finally:
            done.set()
    assert [client.result() for client in clients] == [{200}, {200}]


def test_from_a_schedule_to_a_reviewed_fact_and_back(company, site):
    data, schedule = users_data(company), {"name": "all", "cron": "0 0 1 1 *", "yes": True}
    assert site.post("/schedules", json=schedule).status_code == 201
    run = site.post("/schedules/all/run").json()["run"]
    list(company.work())
    assert site.get(f"/runs/{run}").json()["written"] == len(written := candidates(company))

    def listed(**filters):
        return [row["id"] for row in site.get("/candidates", params=filters).json()]

    assert listed(limit=3) + listed(offset=3) == listed()
    assert listed(label="City") == listed(relation="LIVES_IN") != listed()
    (own,) = listed(node="p10", label="City")
    assert (
        site.post("/review/accept", json={"ids": [own], "by": "ada"}).json()[0]["tail"] == "City:c2"
    )
    assert site.post("/explain", json=HOME | {"head": "p10", "tail": "c2"}).json()["exists"]
    assert [one["by"] for one in site.get("/decisions").json()] == ["ada"]
    site.post("/review/revert", json={"ids": [own]}).raise_for_status()
    assert (candidates(company), users_data(company)) == (written, data)
    assert site.post(f"/runs/{run}/undo").json()["removed"] == len(written)
    assert 'route="/runs/{run}/undo",status="200"' in site.get("/metrics").text


def test_schemathesis_finds_nothing(company, site, tmp_path):
    company.complete(yes=True)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    arguments = f"""run {site.base_url}/openapi.json --seed 0 --max-examples 8 --no-color
        --phases fuzzing --request-timeout 100 --suppress-health-check all
        --checks {checks},response_schema_conformance,ignored_auth"""
    program = Path(sys.executable).with_name("schemathesis")
    done = subprocess.run(
        [program, *arguments.split(), "--header", f"Authorization: Bearer {TOKEN}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-6000:]


def test_the_command_listens_on_loopback_and_prints_its_token(company, terminal):
    command = [Path(sys.executable).with_name("engine"), "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = json.loads(process.stdout.readline())
            headers = {"Authorization": f"Bearer {printed['token']}"}
            graph = httpx.get(
                f"{printed['url']}/graph", headers=headers, timeout=60, trust_env=False
            )
            assert graph.json()["labels"] == ["City", "Person", "Team"]
            (own,) = [
                c for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"
            ]
            assert own.laddr.ip == "127.0.0.1"
            assert terminal("serve", "--port", own.laddr.port).refused(1, "--port")
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
