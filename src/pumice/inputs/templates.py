"""Types for the parts of objects that Pumice's Structs keep as plain JSON."""

from pumice.api.kubernetes.pod import PodSpec
from pumice.api.meta import ObjectMeta, Struct


class PodTemplate(Struct, frozen=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: PodSpec = PodSpec()
