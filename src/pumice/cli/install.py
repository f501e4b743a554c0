"""`pumice install`."""

from typing import Annotated

import typer

from pumice.cli.options import Kubeconfig


def install(
    kubeconfig: Kubeconfig = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print them as YAML. Needs no cluster.")] = False,
) -> None:
    """Install or upgrade Pumice's CRDs and admission policies. Another installer's CRD is left alone."""
    if dry_run:
        import yaml

        from pumice.crds import POLICIES, manifests

        policies = [manifest for policy in POLICIES for manifest in policy.manifests()]
        print(yaml.safe_dump_all(manifests() + policies, sort_keys=False, explicit_start=True), end="")
        return

    import asyncio

    from pumice.kube.client import connect
    from pumice.live.install import install as install_crds

    async def apply() -> None:
        async with connect(kubeconfig) as client:
            outcomes = await install_crds(client)
        width = max(map(len, outcomes))
        for name, outcome in outcomes.items():
            print(f"{name:{width}}  {outcome}")

    asyncio.run(apply())
