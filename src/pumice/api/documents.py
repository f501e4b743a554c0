"""YAML and JSON files, as people save them."""

from pathlib import Path
from typing import Any

import yaml

from pumice.api.errors import PumiceError

MOST_VALUES = 2_000_000
"""In one document, with its aliases expanded."""
DEEPEST = 100


class _Loader(yaml.SafeLoader):
    """Timestamps stay text, as they are in JSON."""

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        # JSON is often indented with tabs, which YAML allows between brackets and PyYAML does not.
        while self.flow_level and self.peek() == "\t":
            self.forward()
            super().scan_to_next_token()


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_file(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise PumiceError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > limit:
        raise PumiceError(f"{path} is larger than the limit of {limit // 2**20} MiB")
    return content


def parse_documents(text: str | bytes, source: str) -> list[Any]:
    """The documents that are not empty."""
    try:
        documents = []
        for node in yaml.compose_all(text, _Loader):
            _check(node, {}, 0)
            documents.append(_Loader("").construct_document(node))
        return [document for document in documents if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise PumiceError(f"{source}{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise PumiceError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None
    except LookupError:
        raise PumiceError(f"{source}: not valid YAML: a value does not suit its !!tag") from None
    except RecursionError:
        raise PumiceError(f"{source}: nested more than {DEEPEST} levels deep") from None


def _check(node: yaml.Node, sizes: dict[int, int], depth: int) -> int:
    """Refuse repeated keys and runaway aliases. Returns how many values the node expands to."""
    if depth > DEEPEST:
        raise _problem(f"nested more than {DEEPEST} levels deep", node)
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in sizes:
        children = node.value
        if isinstance(node, yaml.MappingNode):
            children = [part for pair in node.value for part in pair]
            seen = set()
            for key in children[::2]:
                if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                    if key.value in seen:
                        raise _problem(f'the key "{key.value}" appears twice', key)
                    seen.add(key.value)
        sizes[id(node)] = 1 + sum(_check(child, sizes, depth + 1) for child in children)
        if sizes[id(node)] > MOST_VALUES:
            raise _problem(f"its aliases expand to more than {MOST_VALUES:,} values", node)
    return sizes[id(node)]


def _problem(message: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=message, problem_mark=node.start_mark)
