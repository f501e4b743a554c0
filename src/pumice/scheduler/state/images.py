"""The container images that nodes hold. They change often, so they end no other cached answer."""

from pumice.api.kubernetes.node import Image


class Images:
    def __init__(self) -> None:
        self.holders: dict[str, dict[int, int]] = {}
        """By name, the image's size on each row that has it."""
        self.epoch = 0

    def replace(self, row: int, old: tuple[Image, ...], new: tuple[Image, ...]) -> None:
        if old == new:
            return
        self.epoch += 1
        for name in {name for image in old for name in image.names or ()}:
            del self.holders[name][row]
            if not self.holders[name]:
                del self.holders[name]
        for image in new:
            for name in image.names or ():
                self.holders.setdefault(name, {})[row] = image.size_bytes
