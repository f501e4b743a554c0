"""Builders of resource.k8s.io manifests."""

DRIVER = "gpu.example.com"


def _object(kind, name, spec, **metadata):
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }


def selectors(*expressions):
    return [{"cel": {"expression": text}} for text in expressions]


def device_class(name="gpu", driver=DRIVER, **spec):
    return _object("DeviceClass", name, {"selectors": selectors(f'device.driver == "{driver}"'), **spec})


def device(name, *, model="a100", numa=0, memory="40Gi", version="1.2.3", **fields):
    attributes = {"model": {"string": model}, "numa": {"int": numa}, "firmware": {"version": version}}
    return {"name": name, "attributes": attributes, "capacity": {"memory": {"value": memory}}, **fields}


def resource_slice(name, devices, *, driver=DRIVER, pool=None, generation=1, of=1, **reach):
    """On the node of that name, unless `reach` says. A count stands for devices on two NUMA nodes in turn."""
    if isinstance(devices, int):
        devices = [device(f"d{n}", numa=n % 2) for n in range(devices)]
    pool = {"name": pool or name, "generation": generation, "resourceSliceCount": of}
    spec = {"driver": driver, "pool": pool, "devices": devices, **(reach or {"nodeName": name})}
    return _object("ResourceSlice", name, spec)


def exactly(count=1, *expressions, of="gpu", **fields):
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    return {"deviceClassName": of, "selectors": selectors(*expressions), **amount, **fields}


def claim(name, *requests, namespace="default", **devices):
    """A request is made by `exactly`, or is a list of such, for `firstAvailable`."""
    made = [
        {"name": f"r{n}", "firstAvailable": [{"name": f"s{m}", **each} for m, each in enumerate(request)]}
        if isinstance(request, list)
        else {"name": f"r{n}", "exactly": request}
        for n, request in enumerate(requests or [exactly()])
    ]
    return _object("ResourceClaim", name, {"devices": {"requests": made, **devices}}, namespace=namespace)


def uses(*claims):
    return {"resourceClaims": [{"name": f"c{n}", "resourceClaimName": name} for n, name in enumerate(claims)]}


def allocated(manifest):
    """Such as `["node-0/d0"]`."""
    results = manifest.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])
    return [f"{result['pool']}/{result['device']}" for result in results]
