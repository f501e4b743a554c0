"""`pumice completion`."""

from enum import StrEnum

from typer._completion_shared import get_completion_script

VARIABLE = "_PUMICE_COMPLETE"
"""The script sets it when the shell asks for completions."""


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"
    POWERSHELL = "powershell"


def completion(shell: Shell) -> None:
    """Print a shell's completion script. To load it: source <(pumice completion bash)"""
    print(get_completion_script(prog_name="pumice", complete_var=VARIABLE, shell=shell.value))
