"""Live views of objects in a simulated cluster. Each property reads the API server anew."""

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.scheduling import PodGroup


class Handle:
    def __init__(self, simulation, stored):
        self._simulation = simulation
        self._server = simulation.server
        self.kind = stored.kind
        self.key = stored.object.key
        self.name = stored.object.name
        self.namespace = stored.object.namespace
        self._first_uid = stored.object.uid

    def __repr__(self):
        return f"<{self.kind.api.kind} {self.key} {self.status if self.exists else 'gone'}>"

    @property
    def exists(self):
        return self.key in self._server[self.kind]

    @property
    def manifest(self):
        return self._server[self.kind][self.key].document

    @property
    def object(self):
        return self._server[self.kind][self.key].object

    @property
    def uid(self):
        """Of what has this name now, or else of the object that this handle was made for."""
        return self.object.uid if self.exists else self._first_uid

    @property
    def labels(self):
        return self.object.labels

    @property
    def annotations(self):
        return self.object.annotations

    @property
    def spec(self):
        return self.manifest.get("spec", {})

    @property
    def status(self):
        return self.manifest.get("status", {})

    @property
    def phase(self):
        """A pod's, PodGroup's or Job's phase, or a Queue's state."""
        state = self.status.get("phase") or self.status.get("state", "")
        return state.get("phase", "") if isinstance(state, dict) else state

    @property
    def events(self):
        """Each has `time`, `source`, `reason`, `message` and `warning`."""
        return list(self._simulation.link.events.get(self.uid, ()))

    @property
    def reasons(self):
        return [event.reason for event in self.events]

    @property
    def pods(self):
        """The pods of a Job or PodGroup, or on a node, by name. For a pod, itself."""
        found = (stored for _, stored in sorted(self._server[Pod].items()) if self._has(stored))
        return [Handle(self._simulation, stored) for stored in found]

    def _has(self, stored):
        pod = stored.object
        match self.kind.api.kind:
            case "Pod":
                return pod.key == self.key
            case "Node":
                return stored.document["spec"].get("nodeName") == self.name
            case "PodGroup":
                return pod.namespace == self.namespace and pod.annotations.get(keys.GROUP_NAME) == self.name
        return pod.controller is not None and pod.controller.uid == self.uid

    @property
    def group(self):
        """The PodGroup of a Job or pod, or None."""
        name = self.annotations.get(keys.GROUP_NAME)
        for stored in self._server[PodGroup].values():
            group = stored.object
            if group.namespace == self.namespace and (
                group.name == name or (group.controller and group.controller.uid == self.uid)
            ):
                return Handle(self._simulation, stored)
        return None

    @property
    def node(self):
        """A pod's node, or None."""
        return self.spec.get("nodeName")

    @property
    def nodes(self):
        """The node of each bound pod that has neither finished nor been deleted, in the order of `pods`."""
        return [
            pod.node for pod in self.pods if pod.node and not (pod.object.finished or pod.object.terminating)
        ]

    @property
    def bound(self):
        return len(self.nodes)

    @property
    def running(self):
        return sum(pod.phase == "Running" and not pod.object.terminating for pod in self.pods)

    @property
    def waiting_on(self):
        """The message of the first pod that has PodScheduled=False, or an empty string."""
        return self._unscheduled().get("message", "")

    @property
    def waiting_reason(self):
        return self._unscheduled().get("reason", "")

    def _unscheduled(self):
        conditions = (found for pod in self.pods for found in pod.status.get("conditions", ()))
        return next((c for c in conditions if (c["type"], c["status"]) == ("PodScheduled", "False")), {})
