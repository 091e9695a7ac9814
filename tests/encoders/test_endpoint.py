"""A chat endpoint's ways of saying no, from a stand-in server."""

import pytest

from hf_debias import InputError
from hf_debias.encoders import endpoint
from hf_debias.encoders.language_model import first_sentence, open_language_model


def ask(url):
    return open_language_model("writer", url, seed=0)(["Why?", "How?"])


def message(content, finish_reason="stop", **more):
    return 200, {"choices": [{"message": {"content": content, **more}, "finish_reason": finish_reason}]}, {}


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(endpoint.time, "sleep", (seconds := []).append)
    return seconds


def test_a_busy_server_is_asked_again_when_it_says(chat_server, waits):
    dates = {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}
    replies = iter([(429, {}, {"Retry-After": "7"}), (503, {}, dates), (429, {}, {}), "One.", "Two."])
    assert ask(chat_server(lambda *_: next(replies))) == ["One.", "Two."]
    assert waits == [7, 0, 2]


@pytest.mark.parametrize("reply", ["<think>\nHm. So.\n</think>\n\nIt howls.", "Hm. So.</think>It howls.", "It howls."])
def test_thoughts_are_stripped(chat_server, reply):
    assert ask(chat_server(lambda *_: reply)) == ["It howls."] * 2
    assert first_sentence(reply) == "It howls."


@pytest.mark.parametrize("cut_short", [None, "", "<think>Hm. So"])
def test_a_reasoning_model_gets_its_own_options_and_room_to_think(chat_server, cut_short):
    bodies = []

    def answer(body, _):
        bodies.append(body)
        if refused := {"max_tokens", "temperature"}.intersection(body):
            return 400, {"error": {"message": f"Unsupported parameter: '{min(refused)}'."}}, {}
        return "It howls." if body["max_completion_tokens"] > 1000 else message(cut_short, "length")

    assert ask(chat_server(answer)) == ["It howls."] * 2
    assert len(bodies) == 5


@pytest.mark.parametrize(
    ("given", "served"),
    [("", "/v1"), ("", ""), ("/v1beta/openai/", "/v1beta/openai"), ("/api", "/api/v1"), ("/x/chat/completions", "/x")],
)
def test_any_base_path(chat_server, given, served):
    assert ask(chat_server(lambda *_: "Yes.", served).removesuffix(served) + given) == ["Yes."] * 2


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((429, {"error": {"message": "Quota used up"}}, {}), "429: Quota used up"),
        ((429, {"error": "Come back tomorrow"}, {"Retry-After": "86400"}), "429: Come back tomorrow"),
        ((401, {"detail": "The key sk-secret is wrong"}, {}), r"401: The key \*\*\* is wrong"),
        ((400, {"message": "max_tokens, max_completion_tokens: no"}, {}), "400: max_tokens"),
        ((200, {"error": {"message": "No credit"}}, {}), "No credit"),
        (message(None, "content_filter"), "no content.*content_filter"),
        (message(None, refusal="I cannot help"), "I cannot help"),
    ],
)
def test_a_failure_is_reported_in_the_servers_words(chat_server, waits, monkeypatch, reply, words):
    monkeypatch.setenv("HF_DEBIAS_API_KEY", "sk-secret")
    with pytest.raises(InputError, match=words):
        ask(chat_server(lambda *_: reply))
    assert sum(waits) < 60
