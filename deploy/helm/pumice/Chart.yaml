apiVersion: v2
name: pumice
description: A batch and gang scheduler for shared GPU clusters, in place of Volcano
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
