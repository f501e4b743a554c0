from docs import render
from pumice.scheduler.actions import ACTIONS
from pumice.scheduler.config import parse_config
from pumice.scheduler.plugins import PLUGINS
from pumice.scheduler.tiers import SWITCHES


def test_the_reference_is_current():
    assert render.REFERENCE.read_text(encoding="utf-8") == render.reference(), "run `make reference`"


def test_the_page_on_compatibility_marks_every_action_and_plugin():
    page = render.REFERENCE.with_name("compatibility.md").read_text(encoding="utf-8")
    assert [name for name in (*ACTIONS, *PLUGINS) if f"`{name}`" not in page] == []


def test_any_switch_is_accepted_on_any_plugin():
    switches = ", ".join(f"{switch}: true" for switch in SWITCHES)
    config = parse_config(f"actions: allocate\ntiers: [{{plugins: [{{name: proportion, {switches}}}]}}]")
    assert all(config.tiers[0][0].switches.values())
