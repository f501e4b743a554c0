"""Filters that depend only on the pod's spec and the Node object."""

from collections.abc import Iterator

import numpy as np

from pumice.api import keys
from pumice.api.kubernetes.node import Taint, tolerated
from pumice.api.kubernetes.pod import PodSpec
from pumice.api.kubernetes.selectors import NodeSelector, NodeSelectorTerm, Requirement, equal_to
from pumice.scheduler.reasons import Refusal, Stage, pre_filter
from pumice.scheduler.state.nodes import Groups, Mask, Nodes

_CORDON = Taint(keys.CORDON_TAINT, effect="NoSchedule")


def cordon(spec: PodSpec, nodes: Nodes) -> Iterator[Refusal]:
    if not tolerated(_CORDON, spec.tolerations):
        cordoned = nodes.grouped("cordon", lambda node: node.spec.unschedulable).where(bool)
        yield Refusal("node(s) were unschedulable", cordoned, Stage.CORDON)


def taints(spec: PodSpec, nodes: Nodes) -> Iterator[Refusal]:
    def repels(found: tuple[Taint, ...] | None) -> bool:
        return any(
            t.effect in ("NoSchedule", "NoExecute") and not tolerated(t, spec.tolerations)
            for t in found or ()
        )

    repelling = nodes.grouped("taints", lambda node: node.spec.taints).where(repels)
    yield Refusal("node(s) had untolerated taint(s)", repelling, Stage.TAINTS)


def node_affinity(spec: PodSpec, nodes: Nodes) -> Iterator[Refusal]:
    matching = nodes.present.copy()
    for requirement in equal_to(spec.node_selector or {}):
        matching &= _meeting(requirement, nodes.label(requirement.key))
    if required := spec.affinity.node_affinity.required:
        matching &= selected(required, nodes)
    yield Refusal("node(s) didn't match Pod's node affinity/selector", ~matching, Stage.NODE_AFFINITY)


def node_names(spec: PodSpec, nodes: Nodes) -> Iterator[Refusal]:
    """If every term names its nodes, kube-scheduler looks at no other, and words that differently."""
    if not (required := spec.affinity.node_affinity.required) or not required.node_selector_terms:
        return
    names: set[str] = set()
    for term in required.node_selector_terms:
        lists = [set(r.values) for r in term.match_fields if (r.key, r.operator) == ("metadata.name", "In")]
        if not lists:
            return
        names |= set.intersection(*lists)
    if not names:
        yield pre_filter("pod affinity terms conflict", nodes)
        return
    named = nodes.grouped("name", lambda node: node.name).among(tuple(names))
    yield Refusal("node(s) didn't satisfy plugin(s) [NodeAffinity]", ~named, Stage.NODE_NAMES)


def selected(selector: NodeSelector, nodes: Nodes) -> Mask:
    matching = np.zeros(len(nodes), np.bool_)
    for term in selector.node_selector_terms:
        matching |= matching_term(term, nodes)
    return matching


def matching_term(term: NodeSelectorTerm, nodes: Nodes) -> Mask:
    """An empty term matches no node."""
    matching = nodes.present & bool(term.match_expressions or term.match_fields)
    for requirement in term.match_expressions:
        matching &= _meeting(requirement, nodes.label(requirement.key))
    for requirement in term.match_fields:
        matching &= _meeting(requirement, nodes.grouped("name", lambda node: node.name))
    return matching


def _meeting(requirement: Requirement, groups: Groups[str]) -> Mask:
    # A label such as the host name has as many values as there are nodes, so look these up.
    if requirement.operator == "In":
        return groups.among(requirement.values)
    if requirement.operator == "NotIn":
        return ~groups.among(requirement.values)
    return groups.where(requirement.accepts)
