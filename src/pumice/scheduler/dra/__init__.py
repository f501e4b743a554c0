"""Dynamic resource allocation: finds devices for ResourceClaims, and writes that before the Bindings."""
