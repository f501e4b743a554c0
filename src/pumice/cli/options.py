"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    JSON = "json"
    YAML = "yaml"


Kubeconfig = Annotated[
    Path | None,
    typer.Option(
        "--kubeconfig",
        "-k",
        metavar="FILE",
        help="The cluster and credentials. By default $KUBECONFIG, ~/.kube/config, or the pod's own.",
    ),
]
Master = Annotated[
    str, typer.Option("--master", "-s", metavar="URL", help="The API server, in place of the kubeconfig's.")
]
Namespace = Annotated[str, typer.Option("--namespace", "-n", metavar="NAME", help="The namespace.")]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Look in every namespace.")]
InQueue = Annotated[str, typer.Option("--queue", "-q", metavar="NAME", help="Only those in this queue.")]
Output = Annotated[Format | None, typer.Option("--output", "-o", help="Print data for a program to read.")]
