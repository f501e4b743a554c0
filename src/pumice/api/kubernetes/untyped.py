"""Where the kinds are served that Pumice handles only as JSON."""

from pumice.api.meta import Api

CRDS = Api("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False)
EVENTS = Api("v1", "Event", "events")
SERVICE_ACCOUNTS = Api("v1", "ServiceAccount", "serviceaccounts")
