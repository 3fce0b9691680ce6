"""One attempt at one deployment: the body that is sent, and the events that its reply means."""

import asyncio
import re
from contextlib import suppress
from time import monotonic

from pilotage.core.errors import PilotageError
from pilotage.llm.anthropic_reader import AnthropicReader
from pilotage.llm.anthropic_request import anthropic_body
from pilotage.llm.chat_reader import ChatReader, Reader
from pilotage.llm.chat_relay import ChatRelay
from pilotage.llm.events import Event, Usage
from pilotage.llm.failures import BackendError, broken
from pilotage.llm.outgoing import fitted, without_extensions
from pilotage.llm.quirks import Quirks
from pilotage.llm.request import ChatRequest
from pilotage.llm.routes import Deployment
from pilotage.llm.text_filters import StopMatcher, TextToolCalls
from pilotage.llm.tokens import count_request
from pilotage.llm.transport import MOST_REPLY_BYTES, HttpReply, oversized
from pilotage.llm.wire import DataLines, Json, dumps

_STREAM_START = re.compile(rb"\s*[^\s{]")


def _stops_to_match(request: ChatRequest, deployment: Deployment, quirks: Quirks) -> list[str]:
    """None, if they can be left to the backend. Anthropic refuses one that is only white space."""
    given = request.get("stop", [])
    stops: list[str] = [given] if isinstance(given, str) else given
    is_refused = deployment.is_anthropic and not all(stop.strip() for stop in stops)
    return stops if is_refused or (request.exact_stops and not quirks.reports_stop) else []


class Exchange:
    def __init__(
        self,
        request: ChatRequest,
        defaults: Json,
        deployment: Deployment,
        quirks: Quirks,
        streamed: bool,
    ) -> None:
        self._request = request
        fields, names = fitted(request, defaults, quirks)
        self._text_calls = TextToolCalls(names) if names and quirks.text_tool_calls else None
        self._stops = None
        if "stop" in fields and (stops := _stops_to_match(request, deployment, quirks)):
            self._stops = StopMatcher(stops)
            del fields["stop"]
        # A stop that is matched here saves work only if the call can be cut off.
        self._streamed = streamed or self._stops is not None
        options = request.get("stream_options")
        options = options if isinstance(options, dict) else {}
        self._reader: Reader
        self._may_relay = request.verbatim and not (deployment.is_anthropic or self._text_calls)
        if deployment.is_anthropic:
            fields = anthropic_body(ChatRequest("", fields["messages"], fields), deployment)
            self._reader = AnthropicReader(names)
        elif self._may_relay:
            self._reader = ChatRelay(names, bool(options.get("include_usage")))
        else:
            self._reader = ChatReader(names)
        if not (request.verbatim or deployment.is_anthropic):
            fields = without_extensions(ChatRequest("", fields["messages"], fields), quirks)
        if self._streamed:
            fields["stream"] = True
            if not deployment.is_anthropic and "stream_options" not in quirks.omit:
                fields["stream_options"] = options | {"include_usage": True}
        elif not request.verbatim or "stream" in defaults:
            fields.pop("stream", None)
            fields.pop("stream_options", None)
        self.body = dumps({"model": deployment.model, **fields})
        self._lines: DataLines | None = None
        self._whole = bytearray()
        self._pieces = self._received = 0
        self.ended = False
        self.failure: BackendError | None = None
        """Raised by the caller once it has passed on the events that came before."""

    @property
    def was_stopped(self) -> bool:
        return self._stops is not None and self._stops.matched

    def feed(self, data: bytes) -> list[Event]:
        """No data means that the body has ended."""
        events: list[Event] = []
        reader = self._reader
        self._received += len(data)
        try:
            if self._received > MOST_REPLY_BYTES:
                raise oversized()
            if self._lines is not None:
                payloads = self._lines.feed(data or b"\n")
                self._pieces += len(payloads)
                reader.feed(payloads, events)
            else:
                self._begin(data, events)
                reader = self._reader
            if reader.done or not data:
                self.ended = True
                reader.end(events)
        except BackendError as failure:
            self.failure = failure
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            self.failure = broken("sent a reply that cannot be read")
        if self._text_calls:
            events = self._text_calls.feed(events)
        if self._stops:
            events = self._stops.feed(events)
            if self._stops.matched:
                self.ended, self.failure = True, None
        return events

    def usage(self) -> Usage:
        """As reported; else estimated, so that hanging up early does not make tokens free."""
        usage = self._reader.usage
        if usage is None:
            # The backend may have taken a request that cannot be read here.
            with suppress(PilotageError, RecursionError):
                return Usage(count_request(self._request), self._pieces)
            return Usage(len(self.body) // 4, self._pieces)
        usage.output = usage.output or (0 if self.ended else self._pieces)
        return usage

    def _begin(self, data: bytes, events: list[Event]) -> None:
        """The first character tells a JSON body from a stream; backends mislabel both."""
        self._whole += data
        is_whole = _STREAM_START.match(self._whole) is None
        if is_whole and data:
            return
        if is_whole == self._streamed and self._may_relay:
            self._reader = ChatReader(self._reader.names)
        body = bytes(self._whole)
        if is_whole:
            self._pieces = len(body) // 4
            self._reader.whole(body, events)
        else:
            self._lines = DataLines()
            self._reader.feed(self._lines.feed(body), events)


class IdleTimer:
    """Fails a read that waits too long. It costs a read one clock call, and no timer."""

    def __init__(self, reply: HttpReply, seconds: float, shortest: float) -> None:
        self._reply = reply
        self._shortest = shortest
        self.seconds = seconds
        self.waiting_since: float | None = None
        """None while the reader is held up by its own client, which is no fault of the backend."""
        self._handle: asyncio.TimerHandle | None = None
        if not reply.is_eof():
            self._check()

    def _check(self) -> None:
        waited = monotonic() - self.waiting_since if self.waiting_since else 0
        if waited >= self.seconds:
            self._reply.set_exception(TimeoutError())
        else:
            delay = min(self.seconds - waited, self._shortest)
            self._handle = asyncio.get_running_loop().call_later(delay, self._check)

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()
