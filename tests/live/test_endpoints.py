"""The endpoints over TLS."""

import ssl

import aiohttp
import uvloop
from prometheus_client import CollectorRegistry

from pumice.live.endpoints import Listener, endpoints, listen, load_tls
from pumice.local.pki import Authority


def test_a_rotated_certificate_is_served_once_its_key_has_come_too(tmp_path):
    old, new = Authority(), Authority()
    first, second = old.server(), new.server()
    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    certificate.write_bytes(first.certificate)
    key.write_bytes(first.key)

    async def rotate():
        listener = Listener(listen("127.0.0.1:0"), load_tls(certificate, key))
        url = f"https://127.0.0.1:{listener.socket.getsockname()[1]}/healthz"
        async with endpoints([listener], bool, float, CollectorRegistry()), aiohttp.ClientSession() as http:
            for file, content, signer in ((certificate, second.certificate, old), (key, second.key, new)):
                file.write_bytes(content)
                trust = ssl.create_default_context(cadata=signer.certificate.decode())
                assert (await http.get(url, ssl=trust)).status == 200

    uvloop.run(rotate())
