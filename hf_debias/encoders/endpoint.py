"""A language model behind a chat completion endpoint.

The Hub's client is not used: it puts /v1 into every path, retries nothing, and drops most servers' reasons.
"""

import os
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from huggingface_hub import get_token
from huggingface_hub.utils import httpx

from hf_debias.errors import InputError, first_line
from hf_debias.terminal import one_line

_TIMEOUT_SECONDS = 120
_TRIES, _LONGEST_WAIT = 6, 120
_BUSY = (408, 429, 500, 502, 503, 504, 529)
_NO_SUCH_PATH = (404, 405)
_TOKENS_TO_THINK = 4096
_HUGGING_FACE_DOMAINS = (".huggingface.co", ".huggingface.cloud")
_CHECK = "Check its URL, the model's name and the key in HF_DEBIAS_API_KEY."
_THOUGHTS = re.compile(r"(?is)^.*</think(?:ing)?>|<think(?:ing)?>.*")  # a template may open them, or a limit cut them


def check_endpoint(endpoint: str | None) -> None:
    """Refuse what is not a web address."""
    if endpoint is not None and not re.match(r"https?://(\w|\[[\da-f:]+\])", endpoint):
        raise InputError("--endpoint must be the URL of a chat completion server, such as http://localhost:8000/v1.")


def without_thoughts(reply: str) -> str:
    """What a reasoning model says after its `<think>` block."""
    return _THOUGHTS.sub("", reply).strip()


class Endpoint:
    """Asks with these `options`, and keeps what it learns of the server: its path, and which options it takes."""

    def __init__(self, url: str, **options: Any) -> None:
        address = urlsplit(url)
        base = address.path.rstrip("/")
        paths = [f"{base}/chat/completions", f"{base}/v1/chat/completions"]
        if base.endswith(("/chat/completions", "/v1")):
            paths = paths[:1] if base.endswith("/v1") else [base]
        self._urls = [address._replace(path=path).geturl() for path in (paths if base else reversed(paths))]
        self._host = address.hostname
        takes_hub_token = address.scheme == "https" and str(self._host).endswith(_HUGGING_FACE_DOMAINS)
        self._key = os.environ.get("HF_DEBIAS_API_KEY") or (get_token() if takes_hub_token else None)
        self._options = {name: value for name, value in options.items() if value is not None}

    def ask(self, question: str) -> str:
        """The reply, without any thoughts."""
        response = self._accepted([{"role": "user", "content": question}])
        try:
            choice = response.json()["choices"][0]
            content, refusal = choice["message"].get("content"), choice["message"].get("refusal")
            parts = [part.get("text", "") for part in content] if isinstance(content, list) else [content or ""]
            reply, reason = without_thoughts("".join(parts)), choice.get("finish_reason")
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise self._failure(_words(response), _CHECK) from error
        if reply or (content == "" and reason != "length"):
            return reply
        limit = next((name for name in self._options if name.startswith("max_")), None)
        if limit and self._options[limit] < _TOKENS_TO_THINK and not refusal:  # thinking counts towards the limit
            self._options[limit] = _TOKENS_TO_THINK
            return self.ask(question)
        raise self._failure(refusal or f"no content, and the finish_reason {reason!r}", "Choose another model.")

    def _accepted(self, messages: list[dict[str, str]]) -> Any:
        faults = []
        for url in self._urls:
            response = self._post(url, messages)
            while response.status_code in (400, 422) and self._adapt(_words(response)):
                response = self._post(url, messages)
            if response.is_success:
                self._urls = [url]
                return response
            faults.append(f"{response.status_code}: {_words(response)}")
            if response.status_code not in _NO_SUCH_PATH:
                advice = "Try again later." if response.status_code in _BUSY else _CHECK
                raise self._failure(faults[-1], advice)
        raise self._failure("; ".join(dict.fromkeys(faults)), _CHECK)

    def _adapt(self, complaint: str) -> bool:
        """Do without an option that the server names, if it names one. Some take the limit under a newer name."""
        named = [name for name in self._options if name != "model" and name in complaint]
        for name in named:
            value = self._options.pop(name)
            if name == "max_tokens":
                self._options["max_completion_tokens"] = value
        return bool(named)

    def _post(self, url: str, messages: list[dict[str, str]]) -> Any:
        headers, body = {"Authorization": f"Bearer {self._key or 'none'}"}, {"messages": messages, **self._options}
        for attempt in range(1, _TRIES + 1):
            try:
                response = httpx.post(url, json=body, headers=headers, timeout=_TIMEOUT_SECONDS, follow_redirects=True)
            except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
                raise self._failure(first_line(error), _CHECK) from error
            if response.status_code not in _BUSY or attempt == _TRIES:
                break
            if (wait := _wait(response.headers.get("Retry-After", ""), 2 ** (attempt - 2))) > _LONGEST_WAIT:
                break
            time.sleep(wait)
        return response

    def _failure(self, reason: str, advice: str) -> InputError:
        reason = re.sub(rf"\b{re.escape(self._key.strip())}\b", "***", reason) if self._key else reason
        return InputError(f"The endpoint at {self._host} gave no answer ({one_line(reason, 500)}). {advice}")


def _wait(retry_after: str, otherwise: float) -> float:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    with suppress(ValueError):
        return max(0, float(retry_after))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return otherwise


def _words(response: Any) -> str:
    """The server's own words, from wherever its kind puts them."""
    try:
        found = response.json()
    except ValueError:
        return re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", " ", response.text).strip() or response.reason_phrase
    for key in ("error", "detail", "message"):
        found = found.get(key) or found if isinstance(found, dict) else found
    return str(found)
