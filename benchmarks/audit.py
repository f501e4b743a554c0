"""Times writes from the API server's audit log. A watch would cost each contender a different amount."""

import json
from datetime import datetime
from pathlib import Path

from pumice.api.meta import Json

_BINDS_AND_EVENTS = {
    "verbs": ["create"],
    "resources": [{"resources": ["pods/binding", "events"]}, {"group": "events.k8s.io"}],
}


def audit_flags(log: Path, rule: Json) -> list[str]:
    """Have the API server log the requests that match. The policy is written beside the log."""
    policy = {
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "Metadata", **rule}],
    }
    path = log.with_name("policy.json")
    path.write_text(json.dumps(policy))
    return [f"--audit-policy-file={path}", f"--audit-log-path={log}"]


class AuditLog:
    def __init__(self, folder: Path) -> None:
        self.binds: list[float] = []
        self.events: list[float] = []
        self._log = folder / "audit.log"
        self.apiserver_flags = audit_flags(self._log, _BINDS_AND_EVENTS)
        self._read = 0

    def catch_up(self) -> None:
        with self._log.open("rb") as log:
            log.seek(self._read)
            *lines, _ = log.read().split(b"\n")
        for line in lines:
            self._read += len(line) + 1
            entry = json.loads(line)
            if entry["responseStatus"]["code"] == 201:
                times = self.binds if entry["objectRef"]["resource"] == "pods" else self.events
                times.append(datetime.fromisoformat(entry["stageTimestamp"]).timestamp())
