"""The keys of a DeschedulerConfiguration."""

from msgspec import field

from pumice.api.kubernetes.selectors import LabelSelector
from pumice.api.meta import Json
from pumice.api.times import parse_duration
from pumice.controllers.migration.settings import Count, PodFilters, Section, check_duration

API_VERSION, KIND = "descheduler/v1alpha2", "DeschedulerConfiguration"


class DefaultEvictorArgs(PodFilters, frozen=True):
    min_replicas: Count = 0
    min_pod_age: str = "0"

    def __post_init__(self) -> None:
        check_duration("minPodAge", self.min_pod_age)


class Named(Section, frozen=True):
    name: str


class PluginSet(Section, frozen=True):
    enabled: tuple[Named, ...] = ()
    disabled: tuple[Named, ...] = ()


class Points(Section, frozen=True):
    deschedule: PluginSet = PluginSet()
    balance: PluginSet = PluginSet()
    evict: PluginSet = PluginSet()
    filter: PluginSet = PluginSet()


class PluginConfig(Named, frozen=True):
    args: Json = field(default_factory=dict)


class ProfileSection(Named, frozen=True):
    node_selector: LabelSelector = LabelSelector()
    plugins: Points = Points()
    plugin_config: tuple[PluginConfig, ...] = ()


class Document(Section, frozen=True):
    api_version: str
    kind: str
    descheduling_interval: str = "0"
    dry_run: bool = False
    node_selector: LabelSelector = LabelSelector()
    max_no_of_pods_to_evict_per_node: Count | None = None
    max_no_of_pods_to_evict_per_namespace: Count | None = None
    max_no_of_pods_to_evict_total: Count | None = None
    profiles: tuple[ProfileSection, ...] = ()
    # The rest is about Koordinator's own process, and has no effect.
    leader_election: Json = field(default_factory=dict)
    client_connection: Json = field(default_factory=dict)
    healthz_bind_address: str = ""
    metrics_bind_address: str = ""
    enable_profiling: bool = False
    enable_contention_profiling: bool = False

    def __post_init__(self) -> None:
        check_duration("deschedulingInterval", self.descheduling_interval)
        if 0 < parse_duration(self.descheduling_interval) < 1:
            raise ValueError("deschedulingInterval must be at least 1s")
        if str(self.leader_election.get("leaderElect")).lower() == "true":
            raise ValueError("leaderElection.leaderElect is not supported: remove it, and run one replica")
        if self.client_connection.get("kubeconfig"):
            raise ValueError("clientConnection.kubeconfig is not supported: remove it, and use --kubeconfig")
