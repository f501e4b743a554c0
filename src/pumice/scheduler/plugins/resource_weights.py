"""Arguments that list resources in one key, and weigh them in others."""

from collections.abc import Mapping


def listed(names: str) -> list[str]:
    return list(filter(None, map(str.strip, names.split(","))))


def resource_weights(
    cpu: float, memory: float, others: str, weights: Mapping[str, float]
) -> dict[str, float]:
    return {"cpu": cpu, "memory": memory} | {name: weights.get(name, 1) for name in listed(others)}


def check_weighed(key: str, given: Mapping[str, float], in_effect: Mapping[str, float]) -> None:
    for name in given.keys() - in_effect.keys():
        raise ValueError(f"{key}.{name} has no effect unless {key} lists {name}")
