"""Calls to an extender or Prometheus. They share no lane, connection or credential with the API client."""

import asyncio
import io
import os

import aiohttp

from pumice.api.effects import LARGEST_REPLY, Call, NoReply

_MOST_CONNECTIONS = 64


class Calls:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    async def make(self, call: Call) -> bytes | NoReply:
        try:
            async with asyncio.timeout(call.timeout):
                return await self._post(call)
        except TimeoutError:
            return NoReply.late(call)
        except aiohttp.ClientSSLError:
            return NoReply("the TLS handshake failed")
        except aiohttp.ClientConnectorDNSError:
            return NoReply("its name does not resolve")
        except aiohttp.ClientConnectorError as error:
            # Not the error's own text, which may change with each try and so rewrite every waiting pod.
            return NoReply(f"cannot connect ({os.strerror(error.errno) if error.errno else 'no route'})")
        except (aiohttp.ClientError, OSError, ValueError):
            return NoReply("the connection broke, or does not speak HTTP")

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _post(self, call: Call) -> bytes | NoReply:
        self._session = self._session or aiohttp.ClientSession(
            # Servers close idle connections after as little as 2 s, and a POST is never sent twice.
            connector=aiohttp.TCPConnector(limit=_MOST_CONNECTIONS, keepalive_timeout=0.5),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            headers={"Accept-Encoding": "identity", "User-Agent": "pumice"},
            auto_decompress=False,
        )
        async with self._session.post(
            call.url,
            data=io.BytesIO(call.body),
            headers={"Content-Type": call.content_type},
            ssl=call.verify_tls,
            allow_redirects=False,
        ) as response:
            if response.status != 200:
                return NoReply.refused(response.status)
            if not call.read_reply:
                return b""
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > LARGEST_REPLY:
                    return NoReply.too_large()
            return bytes(body)
