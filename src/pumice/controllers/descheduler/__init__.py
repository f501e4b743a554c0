"""The descheduler: rounds in which plugins pick pods to migrate."""
