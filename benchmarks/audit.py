"""Times writes from the API server's audit log. A watch would cost each contender a different amount."""

import json
from datetime import datetime
from pathlib import Path

_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {
            "level": "Metadata",
            "verbs": ["create"],
            "resources": [{"resources": ["pods/binding", "events"]}, {"group": "events.k8s.io"}],
        }
    ],
}


class AuditLog:
    def __init__(self, folder: Path) -> None:
        self.binds: list[float] = []
        self.events: list[float] = []
        policy, self._log = folder / "policy.json", folder / "audit.log"
        policy.write_text(json.dumps(_POLICY))
        self.apiserver_flags = [f"--audit-policy-file={policy}", f"--audit-log-path={self._log}"]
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
