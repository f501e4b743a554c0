"""Turns a kubeconfig context into what a request needs: a TLS context and headers."""

import asyncio
import math
import ssl
import tempfile
import time
from base64 import b64encode
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path

import msgspec

from pumice.api.errors import PumiceError
from pumice.api.meta import Json, Struct
from pumice.kube.kubeconfig import Context

_REREAD_FILES_AFTER = 60.0
_PLUGIN_TIMEOUT = 120.0


@dataclass(frozen=True, slots=True)
class Credentials:
    tls: ssl.SSLContext
    headers: tuple[tuple[str, str], ...]
    renew_at: float


class _PluginReply(Struct, frozen=True):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


async def load_credentials(context: Context) -> Credentials:
    """Read the files and run the plugin afresh. Call it again at `renew_at`, or after a 401."""
    cluster, user = context.cluster, context.user
    if user.auth_provider:
        raise PumiceError("The kubeconfig uses an auth-provider. Pumice needs an exec plugin in its place.")
    token = _content(user.token_file).decode(errors="replace").strip() or user.token.strip()
    certificate = user.client_certificate_data or _content(user.client_certificate)
    key = user.client_key_data or _content(user.client_key)
    renew_at = time.time() + _REREAD_FILES_AFTER
    if user.exec and not (token or certificate):
        reply = await _run_plugin(user.exec)
        token, certificate, key = (
            reply.token,
            reply.client_certificate_data.encode(),
            reply.client_key_data.encode(),
        )
        lifetime = (
            reply.expiration_timestamp.timestamp() - time.time() if reply.expiration_timestamp else math.inf
        )
        renew_at = time.time() + max(1, 0.9 * lifetime)

    headers = [("Impersonate-Group", group) for group in user.as_groups]
    if user.impersonate:
        headers.append(("Impersonate-User", user.impersonate))
    if token:
        headers.append(("Authorization", f"Bearer {token}"))
    elif user.username:
        headers.append(
            ("Authorization", "Basic " + b64encode(f"{user.username}:{user.password}".encode()).decode())
        )
    if not all(value.isprintable() for _, value in headers):
        raise PumiceError(
            "The kubeconfig's token or user name has a line break or a control character in it."
        )
    authority = cluster.certificate_authority_data or _content(cluster.certificate_authority)
    tls = _tls(authority, certificate, key, not cluster.insecure_skip_tls_verify)
    return Credentials(tls, tuple(headers), renew_at)


def _content(path: str) -> bytes:
    try:
        content = Path(path).read_bytes() if path else b""
    except OSError as error:
        raise PumiceError(f"Cannot read the credentials in {path}: {error.strerror}.") from None
    # A file that is being rewritten must not turn into anonymous requests, or trust in the system's CAs.
    if path and not content.strip():
        raise PumiceError(f"Cannot read the credentials in {path}: the file is empty.")
    return content


# Connections are pooled by TLS context, so equal certificates must give the same one.
@lru_cache(maxsize=4)
def _tls(authority: bytes, certificate: bytes, key: bytes, verify: bool) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if not verify:
            tls.check_hostname = False
            tls.verify_mode = ssl.CERT_NONE
        elif authority:
            tls.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
        else:
            tls.load_default_certs()
    except (ssl.SSLError, ValueError):
        raise PumiceError("The kubeconfig's certificate authority is not a PEM certificate.") from None
    if certificate or key:
        # The ssl module reads a key only from a file.
        with tempfile.NamedTemporaryFile() as file:
            file.write(certificate + b"\n" + key)
            file.flush()
            try:
                tls.load_cert_chain(file.name, password="")
            except ssl.SSLError:
                raise PumiceError("The kubeconfig's client certificate and key are not a PEM pair.") from None
    return tls


async def _run_plugin(plugin: Json) -> _PluginReply:
    # Imported here, so that only those who use a plugin pay its second and its 40 MB.
    from kubernetes_asyncio.config import ConfigException
    from kubernetes_asyncio.config.exec_provider import ExecProvider
    from kubernetes_asyncio.config.kube_config import ConfigNode

    try:
        async with asyncio.timeout(_PLUGIN_TIMEOUT):
            return msgspec.convert(await ExecProvider(ConfigNode("exec", plugin)).run(), _PluginReply)
    except (ConfigException, OSError, TypeError, msgspec.ValidationError) as error:
        why = str(error) or f"no answer within {_PLUGIN_TIMEOUT:.0f} s"
        raise PumiceError(f"The credential plugin {plugin.get('command')} failed: {why}") from None
