"""A seeded cluster, and seeded pods that use every filter."""

from random import Random

from tests.support import devices, manifests, storage
from tests.support.storage import ZONE

HOST = "kubernetes.io/hostname"
NODE_LABELS = {ZONE: ["a", "b", "c"], "rack": ["1", "2", "3", "4"], "disk": ["ssd", "hdd"]}
POD_LABELS = {"app": ["web", "db", "cache"], "rev": ["1", "2"]}
NAMESPACE_LABELS = {"team": ["red", "blue"]}
TAINTS = ["team=a:NoSchedule", "team=b:NoSchedule", "spot=yes:NoExecute", "old=yes:PreferNoSchedule"]
TOLERATIONS = [
    {"operator": "Exists"},
    {"key": "team", "operator": "Exists"},
    {"key": "team", "value": "a", "effect": "NoSchedule"},
    {"key": "spot", "operator": "Exists", "effect": "NoExecute"},
    {"key": "spot", "value": "yes", "effect": "NoSchedule"},
    {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
]
CLAIMS = ("plain", "shared", "local", "zonal", "exclusive", "unbound", "late", "no-volume", "missing")
DEVICE_CLAIMS = 12


class Scenario(Random):
    def __init__(self, seed, prefix):
        """`prefix` starts the name of whatever has no namespace."""
        super().__init__(seed)
        self.prefix = prefix
        self.nodes = [f"{prefix}-n{n}" for n in range(self.randint(4, 12))]
        self.namespaces = [f"{prefix}-{name}" for name in "xyz"]

    def cluster(self):
        for name in self.namespaces:
            metadata = {"name": name, "labels": self._labels(NAMESPACE_LABELS)}
            yield {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        for name in self.nodes:
            yield self._node(name)
            if self._chance(0.7):
                yield storage.csi_node(name, self.randint(1, 3))
        yield storage.storage_class(f"{self.prefix}-late", "WaitForFirstConsumer") | self._maybe(
            0.7,
            allowedTopologies=[{"matchLabelExpressions": [{"key": ZONE, "values": self._some("abc", 2)}]}],
        )
        for namespace in self.namespaces:
            yield from self._storage(namespace)
        for n in range(2 * len(self.nodes)):
            yield self._resident(f"resident-{n}")
        yield from self._devices()

    def probe(self, name):
        options = self._common(ports=0.2, claims=0.25)
        affinity = self._maybe(0.25, nodeAffinity=self._node_affinity())
        affinity |= self._maybe(0.2, podAffinity=self._pod_terms())
        affinity |= self._maybe(0.2, podAntiAffinity=self._pod_terms())
        options |= self._maybe(0.5, tolerations=self._some(TOLERATIONS, 2))
        options |= self._maybe(0.15, nodeSelector=self._labels(NODE_LABELS, 0.4))
        keys = self._some([HOST, ZONE, "rack"], 2)
        options |= self._maybe(0.25, topologySpreadConstraints=[self._spread(key) for key in keys])
        # No claim is missing: kube-scheduler would keep that pod out of its queue, and say nothing.
        claims = [f"devices-{n}" for n in range(DEVICE_CLAIMS)] + ["classless"]
        options |= self._maybe(0.4, **devices.uses(*self._some(claims, 2)))
        sizes = {
            "cpu": self.choice([None, "100m", "500m", 1, 2, 6, 20]),
            "memory": self.choice([None, None, "1Gi", "1500M", "12Gi"]),
            "gpu": self.choice([0, 0, 0, 0, 1, 4]),
        }
        pod = self._pod(name, affinity=affinity, **sizes, **options)
        if self._chance(0.15):
            helpers = [self._init_container(f"init-{n}") for n in range(self.randint(1, 2))]
            pod["spec"]["initContainers"] = helpers
        return pod

    def _node(self, name):
        return manifests.node(
            name,
            cpu=self.choice([2, "7500m", 16, 32]),
            memory=self.choice(["4Gi", "16Gi", "64Gi"]),
            gpu=self.choice([0, 2, 8]),
            pods=self.choice([3, 110, 110, 110]),
            labels=self._labels(NODE_LABELS),
            taints=self._some(TAINTS, 1) if self._chance(0.3) else [],
            unschedulable=self._chance(0.1),
        )

    def _storage(self, namespace):
        def claim(name, **options):
            made = storage.claim(f"{namespace}-{name}", **options)
            made["metadata"] |= {"name": name, "namespace": namespace}
            return made

        yield storage.volume(f"{namespace}-local", node=self.choice(self.nodes))
        yield storage.volume(f"{namespace}-zonal", labels={ZONE: "__".join(self._some("abc", 2))})
        yield from (storage.volume(f"{namespace}-{name}") for name in ("plain", "shared", "exclusive"))
        yield from map(claim, ("plain", "shared", "local", "zonal", "no-volume"))
        yield claim("exclusive", mode="ReadWriteOncePod")
        yield claim("unbound", bound=False)
        yield claim("late", bound=False, storageClassName=f"{self.prefix}-late")

    def _devices(self):
        driver, of = f"{self.prefix}.example.com", f"{self.prefix}-gpu"
        own = f'device.attributes["{driver}"]'
        expressions = [
            "true",
            f'{own}.model == "h100"',
            f'device.capacity["{driver}"].memory.compareTo(quantity("50G")) > 0',
            f'cel.bind(d, {own}, d.numa == 0 || d.firmware.isLessThan(semver("1.10.0")))',
        ]

        def some_devices(most):
            choices = {"model": ["a100", "h100"], "numa": [0, 1], "memory": ["40Gi", "80Gi"]}
            choices["version"] = ["1.9.0", "1.10.0"]
            return [devices.device(f"d{n}", **self._labels(choices)) for n in range(self.randint(1, most))]

        def exactly():
            return devices.exactly(self.choice([1, 1, 2, 3, "All"]), self.choice(expressions), of=of)

        yield devices.device_class(of, driver)
        for name in self.nodes[1:]:
            yield devices.resource_slice(name, some_devices(6), driver=driver)
        zone = {
            "nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]}]
        }
        yield devices.resource_slice(
            f"{self.prefix}-zonal", some_devices(2), driver=driver, nodeSelector=zone
        )
        for namespace in self.namespaces:
            yield devices.claim("classless", devices.exactly(of="missing"), namespace=namespace)
            for n in range(DEVICE_CLAIMS):
                requests = [
                    self.choice([exactly(), exactly(), [exactly(), exactly()]]) for _ in self._some("ab", 2)
                ]
                constraints = self._maybe(0.4, constraints=[{"matchAttribute": f"{driver}/numa"}])
                # kube-scheduler stops with an error where `All` breaks a constraint.
                constraints = {} if "'All'" in str(requests) else constraints
                yield devices.claim(f"devices-{n}", *requests, namespace=namespace, **constraints)

    def _resident(self, name):
        options = self._common(ports=0.4, claims=0.3, among=CLAIMS[:5])
        options |= self._maybe(0.12, affinity={"podAntiAffinity": self._pod_terms()})
        sizes = {"cpu": self.choice([None, "250m", 1, 2]), "memory": "1Gi", "gpu": self.choice([0, 0, 1])}
        return self._pod(name, node=self.choice(self.nodes), schedulerName="other", **sizes, **options)

    def _common(self, ports, claims, among=CLAIMS + CLAIMS[:5]):
        volumes = storage.mounts(*dict.fromkeys(self._some(among, 3)))
        return self._maybe(ports, ports=[self._port()]) | self._maybe(claims, volumes=volumes)

    def _pod(self, name, ports=(), **options):
        labels = self._labels(POD_LABELS)
        pod = manifests.pod(name, namespace=self.choice(self.namespaces), labels=labels, **options)
        pod["spec"]["containers"][0]["ports"] = list(ports)
        return pod

    def _init_container(self, name):
        container = {"name": name, "image": "helper", "resources": {"requests": {"cpu": self.choice("148")}}}
        return container | self._maybe(0.5, restartPolicy="Always")

    def _port(self):
        port = {"containerPort": 80, "hostPort": self.choice([80, 443])}
        address = self.choice(["0.0.0.0", "127.0.0.1", "127.0.0.2"])
        return port | self._maybe(0.2, protocol="UDP") | self._maybe(0.4, hostIP=address)

    def _node_affinity(self):
        def term():
            name = {"key": "metadata.name", "operator": self.choice(["In", "In", "NotIn"])}
            fields = [name | {"values": self._some(self.nodes, 1)} for _ in range(self.choice([1, 1, 2]))]
            number = {"key": "rack", "operator": self.choice(["Gt", "Lt"]), "values": [self.choice("23")]}
            expressions = [self._requirement(NODE_LABELS)] + [number] * self._chance(0.2)
            return self._maybe(0.8, matchExpressions=expressions) | self._maybe(0.25, matchFields=fields)

        terms = [term() for _ in range(self.randint(1, 2))]
        return {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}

    def _pod_terms(self):
        def term():
            made = {"topologyKey": self.choice([HOST, HOST, ZONE, "rack"]), "labelSelector": self._selector()}
            made |= self._maybe(0.3, namespaces=self._some(self.namespaces, 2))
            made |= self._maybe(0.3, namespaceSelector={"matchLabels": self._labels(NAMESPACE_LABELS)})
            return made | self._maybe(0.2, **{self.choice(["matchLabelKeys", "mismatchLabelKeys"]): ["rev"]})

        return {"requiredDuringSchedulingIgnoredDuringExecution": [term() for _ in range(self.randint(1, 2))]}

    def _spread(self, key):
        made = {"topologyKey": key, "maxSkew": self.choice([1, 1, 2]), "labelSelector": self._selector()}
        hard = {"whenUnsatisfiable": "DoNotSchedule"} | self._maybe(0.3, minDomains=self.randint(2, 5))
        made |= hard if self._chance(0.85) else {"whenUnsatisfiable": "ScheduleAnyway"}
        for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
            made |= self._maybe(0.4, **{policy: self.choice(["Honor", "Ignore"])})
        return made | self._maybe(0.2, matchLabelKeys=["rev"])

    def _selector(self):
        apps = {"app": POD_LABELS["app"]}
        if self._chance(0.5):
            return {"matchLabels": self._labels(apps, 0.9)}
        return {"matchExpressions": [self._requirement(apps)]}

    def _requirement(self, labels):
        key, operator = (
            self.choice(list(labels)),
            self.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"]),
        )
        values = self._some(labels[key], 2) if operator in ("In", "NotIn") else []
        return {"key": key, "operator": operator, "values": values}

    def _labels(self, choices, chance=0.85):
        return {key: self.choice(values) for key, values in choices.items() if self._chance(chance)}

    def _some(self, choices, most):
        return self.sample(choices, self.randint(1, most))

    def _maybe(self, chance, **fields):
        return fields if self._chance(chance) else {}

    def _chance(self, chance):
        return self.random() < chance
