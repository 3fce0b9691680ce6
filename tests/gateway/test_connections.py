"""Silences, timeouts, failover and clients that leave."""

import asyncio
import json
import socket
import sys
from urllib.parse import urlsplit

import httpx
import pytest
import yaml

from pilotage.app import create_app
from pilotage.core.errors import PilotageError
from pilotage.core.settings import load_settings
from pilotage.llm.backends import Backend
from pilotage.llm.router import Router
from pilotage.llm.transport import Transport
from tests.gateway.backend import Failure, Turn, Writes, chunk, frame, scripted_backend
from tests.gateway.clients import ERRORS, HELLO, Sdks, chat, responses
from tests.servers import pilotage_server, wait_until

each_path = pytest.mark.parametrize("path", ["chat/completions", "messages", "responses"])
BODY = {"model": "m", "messages": HELLO, "input": "Hello", "max_tokens": 9}


@pytest.fixture(scope="module")
def impatient(shared_backend, tmp_path_factory):
    limits = {"first_byte_timeout_seconds": 1, "idle_timeout_seconds": 0.7}
    settings = {"backends": [shared_backend.url], "keep_alive_seconds": 0.05, **limits}
    with pilotage_server(tmp_path_factory.mktemp("data"), **settings) as url:
        yield Sdks(url)


def serving(tmp_path, models, **section):
    section |= {"default_model": next(iter(models)), "models": models}
    (tmp_path / "models.yaml").write_text(yaml.safe_dump({"chat": section}))
    return pilotage_server(tmp_path / "data", model_config_path=tmp_path / "models.yaml")


@each_path
@pytest.mark.parametrize(
    ("stream", "reply"),
    [(False, Turn(delay=50)), (True, Turn(delay=50)), (True, Writes([chunk(content="Hi"), 50]))],
    ids=["not streamed", "before the first token", "in mid-stream"],
)
def test_the_backend_call_ends_when_the_client_leaves(sdk, backend, path, stream, reply):
    backend.will(reply)
    address, body = urlsplit(sdk.url), json.dumps(BODY | {"stream": stream})
    with socket.create_connection((address.hostname, address.port)) as client:
        head = f"POST /v1/{path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {len(body)}"
        client.sendall(f"{head}\r\n\r\n{body}".encode())
        wait_until(lambda: client.recv(1) if isinstance(reply, Writes) else backend.requests)
    wait_until(lambda: backend.abandoned, 20)


@each_path
def test_keep_alives_fill_a_silence(impatient, backend, path):
    backend.will(Writes([0.25, chunk(content="One"), 0.25, chunk("stop", content="Two")]))
    text = httpx.post(f"{impatient.url}/v1/{path}", json=BODY | {"stream": True}).text
    assert text.index(": keep-alive\n\n") < text.index("One") < text.rindex(": keep-alive\n\n")


@each_path
def test_tool_arguments_are_passed_on_as_they_trickle_in(impatient, backend, path):
    call = {"index": 0, "id": "a", "function": {"name": "write", "arguments": '{"text": "One'}}
    rest = {"index": 0, "function": {"arguments": 'Two"}'}}
    backend.will(Writes([chunk(tool_calls=[call]), 0.25, chunk("stop", tool_calls=[rest])]))
    text = httpx.post(f"{impatient.url}/v1/{path}", json=BODY | {"stream": True}).text
    assert text.index("One") < text.rindex(": keep-alive\n\n") < text.index("Two")


def test_a_backend_that_hangs_times_out(impatient, backend):
    backend.will(Turn(delay=50), Writes([chunk(content="Hi"), 50, frame("[DONE]")]))
    for streamed in (False, True):
        with pytest.raises(ERRORS, match="did not answer in time"):
            chat(impatient, streamed, "m", HELLO)
    wait_until(lambda: backend.abandoned == 2)


@pytest.mark.parametrize(
    ("path", "start"),
    [("chat/completions", "data: "), ("chat/completions", '{"id": "'), ("embeddings", '{"id": "')],
)
def test_a_reply_that_never_ends_is_cut_off(sdk, backend, path, start):
    endless = Writes([start, *[b"a" * 2**20] * 257, 50])
    backend.will(endless, endless)
    reply = httpx.post(f"{sdk.url}/v1/{path}", json=BODY, timeout=40)
    assert (reply.status_code, "more than 256 MiB" in reply.text) == (502, True)
    wait_until(lambda: backend.abandoned == 2)


def test_the_models_files_timeouts_hold(tmp_path, backend):
    backend.will(Turn(delay=50), Writes([chunk(content="Hi"), 50]))
    timeouts = {"request_seconds": 0.5, "stream_seconds": 0.1}
    with serving(
        tmp_path, {"m": {"api_base": backend.url, "model": "m"}}, timeouts=timeouts
    ) as url:
        for streamed in (False, True):
            with pytest.raises(ERRORS, match="did not answer in time"):
                chat(Sdks(url), streamed, "m", HELLO)


@pytest.mark.skipif(sys.platform != "linux", reason="a full queue drops connections on Linux")
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_connecting_is_given_up_after_its_timeout(scheme):
    async def call(port):
        backend = Backend("b", f"{scheme}://127.0.0.1:{port}")
        transport = Transport(connect_seconds=0.05)
        with pytest.raises(PilotageError, match="cannot be reached"):
            await transport.fetch(backend, backend.url, None, 20)
        await transport.close()

    with socket.create_server(("127.0.0.1", 0), backlog=0) as full:
        address = full.getsockname()
        with socket.create_connection(address):
            asyncio.run(call(address[1]))


def test_a_passing_fault_is_retried_before_the_first_byte(sdk, backend, streamed):
    backend.will(Failure(503), Turn("Second try"))
    assert chat(sdk, streamed, "m", HELLO).text == "Second try"


def test_a_failing_deployment_rests_while_others_and_fallbacks_answer(tmp_path, backend):
    def at(model):
        return {"api_base": backend.url, "model": model}

    models = {
        "main": {"deployments": [at("a"), at("b")], "aliases": ["best"], "fallbacks": ["spare"]},
        "spare": at("c") | {"default_params": {"temperature": 0.5}},
    }
    with serving(tmp_path, models, routing={"strategy": "ordered"}) as url:
        backend.will(Failure(429), Turn(), Turn(), Failure(429), Failure(401))
        for _ in range(3):
            chat(Sdks(url), False, "best", HELLO)
    assert "".join(request["model"] for request in backend.requests) == "abbbac"
    assert backend.requests[-1]["temperature"] == 0.5


def test_attempts_failovers_and_fallbacks_end_at_their_limits(tmp_path, backend):
    def at(*names):
        return {"deployments": [{"api_base": backend.url, "model": name} for name in names]}

    models = {"m": at("a", "b", "c") | {"fallbacks": ["x", "y"]}, "x": at("x"), "y": at("y")}
    retry = {"max_deployment_failovers": 1, "max_model_fallbacks": 1}
    backend.answer = lambda body: Failure(503)
    with serving(tmp_path, models, routing={"strategy": "ordered"}, retry=retry) as url:
        assert httpx.post(f"{url}/v1/chat/completions", json=BODY).status_code == 503
    assert "".join(request["model"] for request in backend.requests) == "aabbxx"


def test_embedding_and_reranking_move_on_to_the_next_deployment(tmp_path, backend):
    deployments = [{"api_base": backend.url, "model": name} for name in "ab"]
    section = {"default_model": "m", "models": {"m": {"deployments": deployments}}}
    section |= {"routing": {"strategy": "ordered"}, "retry": {"same_deployment_attempts": 1}}
    (tmp_path / "models.yaml").write_text(yaml.safe_dump({"embed": section, "rerank": section}))

    async def calls():
        router = Router(load_settings(model_config_path=tmp_path / "models.yaml"))
        async with router.running():
            backend.will(Failure(503))
            assert await router.embed("m", ["a b", "c"], dimensions=1) == [[2], [1]]
            backend.will({"error": "Out of memory"})
            assert await router.rerank("m", "c", ["a b", "c"]) == [0, 1]
            backend.will({"data": [{"embedding": [None]}]})
            with pytest.raises(PilotageError, match="one embedding for each text"):
                await router.embed("m", ["a"])

    asyncio.run(calls())
    assert "".join(request["model"] for request in backend.requests) == "ababb"


@pytest.mark.parametrize("rate", [{"rpm": 1}, {"tpm": 15}], ids=str)
def test_a_deployments_own_rate_is_kept(tmp_path, backend, rate):
    with serving(tmp_path, {"m": {"api_base": backend.url, "model": "m"} | rate}) as url:
        replies = [httpx.post(f"{url}/v1/chat/completions", json=BODY) for _ in range(2)]
    assert [reply.status_code for reply in replies] == [200, 429]
    assert len(backend.requests) == 1


def test_a_client_that_leaves_frees_its_slot(tmp_path, backend):
    model = {"api_base": backend.url, "model": "m", "max_parallel_requests": 1}
    backend.will(Writes([chunk(content="Hi"), 50]))
    with serving(tmp_path, {"m": model}) as url:
        with httpx.stream("POST", f"{url}/v1/messages", json=BODY | {"stream": True}):
            with pytest.raises(httpx.ReadTimeout):
                httpx.post(f"{url}/v1/messages", json=BODY, timeout=0.3)
            assert len(backend.requests) == 1
        assert chat(Sdks(url), False, "m", HELLO).text == "Hello"


def test_one_callers_bad_value_changes_nothing_for_others(sdk, backend):
    backend.will(Failure(400, "reasoning_effort must be one of low, high"))
    for effort in ("max", "low"):
        responses(sdk, False, "m", HELLO, reasoning={"effort": effort})
    assert [body.get("reasoning_effort") for body in backend.requests] == ["max", None, "low"]


def test_quirks_are_learned_from_refusals(tmp_path, backend):
    def fussy(body):
        if "max_tokens" in body:
            return Failure(
                400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."
            )
        if "reasoning_effort" in body:
            return Failure(400, '"m" does not support thinking')
        if any(message["role"] == "system" for message in body["messages"][1:]):
            return Failure(500, "System message must be at the beginning.")
        return Turn("Fine")

    backend.answer = fussy
    history = [*HELLO, {"role": "developer", "content": "Be brief"}]
    with pilotage_server(tmp_path, backends=[backend.url]) as url:
        for _ in range(2):
            responses(Sdks(url), True, "m", history, max_tokens=9, reasoning={"effort": "low"})
    assert len(backend.requests) == 5
    assert backend.requests[-1]["max_completion_tokens"] == 9


def test_a_backend_that_never_answers_holds_up_no_other(tmp_path, backend):
    with socket.create_server(("127.0.0.1", 0)) as mute, scripted_backend(["m", "n"]) as other:
        urls = [f"http://127.0.0.1:{mute.getsockname()[1]}", backend.url, other.url]
        with pilotage_server(tmp_path, backends=urls, model_filter="id.regex=[mn]$") as url:
            assert chat(Sdks(url), False, "n", HELLO).text == "Hello"
            assert [model.id for model in Sdks(url).openai.models.list()] == ["m", "n"]


def test_an_unreachable_backend_is_reported_as_such(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pilotage_server(tmp_path, backends=[address]) as url:
            reply = httpx.post(f"{url}/v1/chat/completions", json=BODY)
    assert reply.status_code == 502
    assert "cannot be reached" in reply.json()["error"]["message"]


def test_named_backends_get_their_own_keys_and_fixed_models(tmp_path, backend, monkeypatch):
    for name, value in {
        "URL_A": backend.url,
        "MODELS_A": "open",
        "URL_B": backend.url,
        "MODELS_B": "locked",
        "KEY_B": "key-of-b",
    }.items():
        monkeypatch.setenv(f"HARBOR_BOOST_OPENAI_{name}", value)
    with pilotage_server(tmp_path) as url:
        for model in ("open", "locked"):
            chat(Sdks(url), False, model, HELLO)
    keys = [call.headers.get("authorization") for call in backend.calls]
    assert keys == [None, "Bearer key-of-b"]


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        ({"provider": "bedrock", "model": "x"}, "OpenAI-compatible endpoint"),
        ({"provider": "openai", "model": "${UNSET_MODEL_NAME}"}, "UNSET_MODEL_NAME is not set"),
        ({"provider": "openai", "model": "x", "wieght": 2}, "wieght"),
        ({"provider": "vllm", "model": "x"}, "needs a URL"),
    ],
)
def test_a_fault_in_the_models_file_stops_the_start(tmp_path, model, complaint):
    with pytest.raises(PilotageError, match=complaint), serving(tmp_path, {"m": model}):
        pass


def test_keys_that_cannot_be_paired_stop_the_start(tmp_path):
    urls = "http://127.0.0.1:1/v1;http://127.0.0.1:2/v1"
    with pytest.raises(PilotageError, match="differ in length"):
        create_app(load_settings(data_dir=tmp_path, openai_urls=urls, openai_keys="only-one"))
