"""Key pairs for the ssh plugin."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

# One thread of its own: a burst of Jobs must neither take every core nor hold up name lookups.
_GENERATOR = ThreadPoolExecutor(1, "ssh-keys")


async def new_key_pair() -> tuple[str, str]:
    """The private key in PKCS#1, and the public key as a line of `authorized_keys`."""
    return await asyncio.get_running_loop().run_in_executor(_GENERATOR, _generate)


def _generate() -> tuple[str, str]:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    return private.decode(), f"{public.decode()}\n"
