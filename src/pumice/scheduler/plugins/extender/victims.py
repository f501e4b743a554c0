"""`preemptable` and `reclaimable`: the extender sees a finished plan, node by node."""

from collections import defaultdict
from collections.abc import Sequence

from pumice.api.meta import Json
from pumice.runtime.errands import Errand
from pumice.scheduler.eviction.terms import Claim, Rule, Veto
from pumice.scheduler.plugins.extender.arguments import Verb
from pumice.scheduler.plugins.extender.caller import AT_ONCE, Caller, Failed
from pumice.scheduler.plugins.extender.payloads import BOUND, PENDING, RUNNING, Payloads
from pumice.scheduler.plugins.extender.replies import VictimsReply
from pumice.scheduler.plugins.extender.sessions import Sessions
from pumice.scheduler.state.tasks import Task

VERBS = {Rule.PREEMPT: Verb.PREEMPTABLE, Rule.RECLAIM: Verb.RECLAIMABLE}


class Victims:
    def __init__(self, caller: Caller, payloads: Payloads, sessions: Sessions) -> None:
        self._caller = caller
        self._payloads = payloads
        self._sessions = sessions

    def ask(
        self, claim: Claim, evictors: Sequence[Task], victims: Sequence[Task], since: float
    ) -> Errand[dict[Task, Veto] | Failed]:
        """The victims that the extender spares."""
        caller, verb = self._caller, VERBS[claim.rule]
        by_node = defaultdict(list)
        for task in victims:
            by_node[task.node].append(task)
        heirs = {task.node: task for task in evictors}
        asked = [(heirs.get(node, evictors[0]), tasks) for node, tasks in by_node.items()]
        spared: dict[Task, Veto] = {}
        with (yield from self._sessions.join()) as failed:
            if failed:
                return failed
            for start in range(0, len(asked), AT_ONCE):
                part = asked[start : start + AT_ONCE]
                bodies = [self._body(*question) for question in part]
                replies = yield from caller.ask_each(verb, bodies.copy, len(part), VictimsReply, since)
                for (_, tasks), reply in zip(part, replies, strict=True):
                    if isinstance(reply, Failed):
                        if not caller.ignorable:
                            return reply
                    elif reply.status:
                        veto, allowed = Veto(f"t{caller.name[1:]} ({verb})"), reply.uids
                        spared |= {task: veto for task in tasks if task.pod.uid not in allowed}
        return spared

    def _body(self, evictor: Task, evictees: list[Task]) -> Json:
        """As the pods are, and not as the plan would have them."""
        info = self._payloads.task
        return {
            "evictor": info(evictor) | {"Status": PENDING, "NodeName": ""},
            "evictees": [
                info(task) | {"Status": RUNNING if task.pod.status.phase == "Running" else BOUND}
                for task in evictees
            ],
        }
