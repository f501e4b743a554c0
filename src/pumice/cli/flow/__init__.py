"""`pumice jobflow` and `pumice jobtemplate`, which have the same verbs."""

from pathlib import Path
from typing import Annotated

import typer

from pumice.api.errors import PumiceError
from pumice.cli.group import group
from pumice.cli.names import one_name
from pumice.cli.options import AllNamespaces, Format, Kubeconfig, Master, Namespace, Output

Name = Annotated[str | None, typer.Argument(metavar="NAME", help="Or use --name.")]
NameFlag = Annotated[str, typer.Option("--name", "-N", metavar="NAME", help="Its name.")]
File = Annotated[
    Path | None, typer.Option("--file", "-f", metavar="FILE", help="YAML or JSON; - is standard input.")
]
FileNamespace = Annotated[
    str, typer.Option("--namespace", "-n", metavar="NAME", help="By default the file's, else default.")
]


def _commands(kind: str, summary: str) -> typer.Typer:
    noun = kind.lower()
    app = group(noun, summary)
    no_name = f"{noun} name must be specified"

    @app.command(help=f"Create the {kind}s in a file.")
    def create(
        file: File = None, namespace: FileNamespace = "", kubeconfig: Kubeconfig = None, master: Master = ""
    ) -> None:
        from pumice.cli.flow.verbs import Verbs

        if not file:
            raise PumiceError("a file must be given with --file")
        Verbs(kind, kubeconfig, master).create(file, namespace)

    @app.command("list", help=f"List {kind}s.")
    def list_all(
        namespace: Namespace = "default",
        all_namespaces: AllNamespaces = False,
        output: Output = None,
        kubeconfig: Kubeconfig = None,
        master: Master = "",
    ) -> None:
        from pumice.cli.flow.verbs import Verbs

        Verbs(kind, kubeconfig, master).list_all("" if all_namespaces else namespace, output)

    @app.command(help=f"Show one {kind}, as `list` does.")
    def get(
        name: Name = None,
        flag: NameFlag = "",
        namespace: Namespace = "default",
        output: Output = None,
        kubeconfig: Kubeconfig = None,
        master: Master = "",
    ) -> None:
        from pumice.cli.flow.verbs import Verbs

        chosen = one_name(name, flag, f"name is mandatory to get the particular {noun} details")
        Verbs(kind, kubeconfig, master).get(chosen, namespace, output)

    @app.command(help=f"Print a {kind} whole. Without a name, print all in the namespace.")
    def describe(
        name: Name = None,
        flag: NameFlag = "",
        namespace: Namespace = "default",
        output: Annotated[Format, typer.Option("--format", "-o", help="How to print it.")] = Format.YAML,
        kubeconfig: Kubeconfig = None,
        master: Master = "",
    ) -> None:
        from pumice.cli.flow.verbs import Verbs

        chosen = one_name(name, flag, no_name) if name or flag else ""
        Verbs(kind, kubeconfig, master).describe(chosen, namespace, output)

    @app.command(help=f"Delete a {kind}, or those in a file.")
    def delete(
        name: Name = None,
        flag: NameFlag = "",
        file: File = None,
        namespace: FileNamespace = "",
        kubeconfig: Kubeconfig = None,
        master: Master = "",
    ) -> None:
        from pumice.cli.flow.verbs import Verbs

        verbs = Verbs(kind, kubeconfig, master)
        if not file:
            verbs.delete(one_name(name, flag, no_name), namespace or "default")
        elif name or flag:
            raise PumiceError("give a name or --file, not both")
        else:
            verbs.delete_from(file, namespace)

    return app


jobflow = _commands("JobFlow", "Create, inspect and delete JobFlows.")
jobtemplate = _commands("JobTemplate", "Create, inspect and delete JobTemplates.")
