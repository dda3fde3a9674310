apiVersion: v2
name: waitscope
description: Says which pods stall, why, and who is behind it, as Prometheus metrics and flight recordings
type: application
version: 0.1.0
appVersion: 0.1.0
# The first with appArmorProfile.
kubeVersion: ">=1.30.0-0"
