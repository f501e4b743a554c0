"""Types for the parts of objects that Pumice's Structs keep as plain JSON."""

from pumice.api.meta import ObjectMeta, Struct
from pumice.api.pod import PodSpec


class PodTemplate(Struct, frozen=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: PodSpec = PodSpec()
