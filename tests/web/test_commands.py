import multiprocessing
import signal
import socket
import time

import pytest

import crywolf as cw
from benchmarks.serve_team import running
from crywolf.cli import main
from crywolf.cli.team import announcer
from crywolf.web import address, server
from crywolf.web.worker import Worker, WorkerProcess
from tests.web.serving import Caller, ask_about, messages


def soon(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.05)


def test_the_demo_has_cards_and_figures_at_once_and_stops_cleanly(tmp_path, capfd):
    with running("demo", str(tmp_path), "--serve") as (process, said):
        assert said["url"].startswith("http://127.0.0.1:")
        with Caller(*said["rater"].split("/#")) as you, Caller(*said["lead"].split("/#")) as chief:
            (job,) = chief.get("/api/lead/status").json()["jobs"]
            assert (job["state"], job["answered"]) == ("running", 60)
            assert job["advice"]
            assert len(you.cards()) == 3
            assert chief.post("/api/lead/stop", json={"name": "none"}).status_code == 400
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
        assert process.stdout.read() == b""
    assert capfd.readouterr().err == ""


def test_the_demo_leaves_another_project_alone(project, tmp_path, capsys):
    assert main(["demo", str(tmp_path), "--serve", "--port", "0"]) == 2
    assert "not the demo's project" in capsys.readouterr().err
    assert project.team().members == ()


def test_a_port_in_use_is_a_clear_error(project, capsys):
    with socket.create_server((address.LOOPBACK, 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["serve", "--project", project.location, "--port", port]) == 2
    assert f"Port {port} is in use" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--host 0.0.0.0", "--url"),
        ("--port 70000", "no port"),
        ("--url labels.example", "plain address"),
        ("--url http://[oops", "plain address"),
    ],
)
def test_a_bad_address_names_the_fix(project, capsys, words, said):
    assert main(["serve", "--project", project.location, *words.split()]) == 2
    assert said in capsys.readouterr().err


def test_no_secret_is_printed_to_a_log(project, capsys, monkeypatch):
    monkeypatch.setattr(server, "serve", lambda _, ready, **rest: ready(project, address.USUAL_URL))
    assert main(["serve"]) == 0
    out, err = capsys.readouterr()
    assert "#" not in out + err
    assert "crywolf invite --lead" in out


def test_plain_http_on_a_network_is_noted(project, capsys):
    announcer(lambda project: {}, as_json=False)(project, "http://office.example:8000")
    assert "unencrypted" in capsys.readouterr().err


def test_an_address_is_spelt_as_browsers_spell_it():
    assert address.checked_url("HTTPS://Bücher.Example:443/a/") == "https://xn--bcher-kva.example/a"
    assert address.checked_url("http://[::1]:8000") == "http://[::1]:8000"


def test_a_failed_refill_is_shown_to_the_lead_and_tried_again(project, monkeypatch):
    monkeypatch.setattr("crywolf.web.worker._RETRY_SECONDS", 0.05)
    with Worker(project) as worker:
        with monkeypatch.context() as broken:
            broken.setattr(project, "refill", lambda: 1 / 0)
            soon(lambda: worker.ask("status")["trouble"])
        soon(lambda: not worker.ask("status")["trouble"])


def test_the_statistics_process_is_started_again_if_it_dies(project):
    def answers():
        try:
            return worker.ask("status")["items"] == 2
        except cw.StoreError:
            return False

    ask_about(project, messages(2))
    before = set(multiprocessing.active_children())
    with WorkerProcess(project.location) as worker:
        (first,) = set(multiprocessing.active_children()) - before
        first.kill()
        soon(answers)
    assert set(multiprocessing.active_children()) == before
