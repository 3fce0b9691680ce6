"""The one seam to the network. Whichever way a backend is reached, a failure is an OSError."""

import asyncio
import ssl
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

from yarl import URL

from pilotage.core.settings.server import is_loopback
from pilotage.llm.backends import Backend
from pilotage.llm.direct_http import DirectHttp, Unreachable
from pilotage.llm.failures import BackendError, broken, refused
from pilotage.llm.wire import loads

if TYPE_CHECKING:
    from pilotage.llm.session_http import SessionHttp

MOST_REPLY_BYTES = 2**28
_ERROR_BODY_BYTES = 2**16


class HttpReply(Protocol):
    status: int

    @property
    def headers(self) -> Mapping[bytes, bytes]: ...

    async def readany(self) -> bytes:
        """All that has arrived; nothing once the body has ended."""

    def is_eof(self) -> bool: ...

    def set_exception(self, error: Exception, /) -> None:
        """Makes a waiting read fail."""

    def release(self) -> object:
        """Called once. It closes the connection if the body has not ended."""


def unanswered(error: OSError, backend: Backend) -> BackendError:
    name = backend.name
    if isinstance(error, ssl.SSLError):
        return broken(f"{name} failed the TLS check; SSL_CERT_FILE names trusted authorities")
    if isinstance(error, Unreachable):
        # Other addresses are the operator's business, not the caller's.
        is_local = is_loopback(backend.url.host or "")
        where = f" at {backend.url.host_port_subcomponent}" if is_local else ""
        return broken(f"{name} cannot be reached{where}")
    if isinstance(error, TimeoutError):
        message = f"The backend {name} did not answer in time."
        return BackendError(message, status=504, code="backend_timeout")
    return broken(f"{name} broke off the connection")


def oversized() -> BackendError:
    return broken(f"sent a reply of more than {MOST_REPLY_BYTES // 2**20} MiB")


async def read_rest(reply: HttpReply, most: int = MOST_REPLY_BYTES) -> bytes:
    """Stops once it has more than `most` bytes."""
    body = bytearray()
    while len(body) <= most and (data := await reply.readany()):
        body += data
    return bytes(body)


class Transport:
    def __init__(self, connect_seconds: float) -> None:
        self._connect_seconds = connect_seconds
        self._direct = DirectHttp(connect_seconds)
        self._session: SessionHttp | None = None

    async def open(
        self, backend: Backend, url: URL, body: bytes | None, seconds: float
    ) -> HttpReply:
        """A reply of status 200 whose body is yet to be read."""
        client = self._direct if backend.is_direct else self._session or self._new_session()
        async with asyncio.timeout(seconds):
            reply: HttpReply = await client.request(backend, url, body)
            if reply.status == 200:
                return reply
            try:
                said = await read_rest(reply, _ERROR_BODY_BYTES)
                raise refused(reply.status, said, reply.headers)
            finally:
                reply.release()

    async def fetch(self, backend: Backend, url: URL, body: bytes | None, seconds: float) -> Any:
        try:
            async with asyncio.timeout(seconds):
                reply = await self.open(backend, url, body, seconds)
                try:
                    said = await read_rest(reply)
                finally:
                    reply.release()
            if len(said) > MOST_REPLY_BYTES:
                raise oversized()
            return loads(said)
        except OSError as error:
            raise unanswered(error, backend) from None
        except ValueError:
            raise broken(f"{backend.name} did not answer in JSON; check its URL") from None

    async def close(self) -> None:
        self._direct.close()
        session, self._session = self._session, None
        if session:
            await session.close()

    def _new_session(self) -> SessionHttp:
        from pilotage.llm.session_http import SessionHttp  # 9 MB that local backends never need

        self._session = SessionHttp(self._connect_seconds)
        return self._session
