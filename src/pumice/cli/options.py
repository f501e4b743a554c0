"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Kubeconfig = Annotated[
    Path | None,
    typer.Option(
        "--kubeconfig",
        metavar="FILE",
        help="The cluster and credentials. By default $KUBECONFIG, ~/.kube/config, or the pod's own.",
    ),
]
