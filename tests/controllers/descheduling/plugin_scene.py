"""From the YAML of one plugin to the PodMigrationJobs that it makes."""

import textwrap

from pumice.api import keys
from pumice.controllers.descheduler.config import parse_descheduler_config
from pumice.controllers.descheduler.plugins import DESCHEDULER_PLUGINS
from tests.support.cluster import Cluster

# The limits of arbitration are off, so that it is the plugin that decides how many pods move.
_CONFIGURATION = """
apiVersion: descheduler/v1alpha2
kind: DeschedulerConfiguration
deschedulingInterval: 10s
profiles:
- name: test
  plugins:
    {point}:
      enabled: [{{name: {name}}}]
  pluginConfig:
  - name: MigrationController
    args:
      skipEvictionGates:
        [ExpectedReplicas, MaxMigratingPerNode, MaxMigratingPerWorkload, MaxUnavailablePerWorkload]
  - name: {name}
    args:
{arguments}
"""


def configuration(name, arguments):
    arguments = textwrap.indent(textwrap.dedent(arguments), " " * 6)
    return _CONFIGURATION.format(name=name, point=DESCHEDULER_PLUGINS[name].point, arguments=arguments)


def with_plugin(name, arguments="{}"):
    """Pumice is stopped until `picked`."""
    config = parse_descheduler_config(configuration(name, arguments))
    cluster = Cluster(descheduler=config, migration=config.migration, components=("controllers",))
    cluster.stop()
    return cluster


def picked(cluster, rounds=3):
    """The pods with a job. No scheduler places the Reservations, so later rounds see the moves under way."""
    if not cluster.simulation.pumice:
        cluster.advance(2)
        cluster.start()
    cluster.advance(10 * rounds - 1)
    return sorted(job.spec["podRef"]["name"] for job in cluster.list("PodMigrationJob"))


def reasons(cluster):
    return [job.annotations[keys.EVICT_REASON] for job in cluster.list("PodMigrationJob")]
