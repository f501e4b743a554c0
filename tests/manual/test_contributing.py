import pkgutil
import re
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "CONTRIBUTING.md"


def test_what_the_examples_import_exists():
    imports = re.findall(r"from (\S+) import (.+)", GUIDE.read_text(encoding="utf-8"))
    assert imports
    for module, names in imports:
        for name in names.split(", "):
            assert pkgutil.resolve_name(f"{module}:{name}") is not None
