# yaml-language-server: $schema=plan.schema.json
format: 1
kind: release
name: kueue-v0.14.0
version: 1.0.0
description: Upgrade Kueue to v0.14.0, which takes Topology from v1alpha1 to v1beta1

release:
  product: kueue
  version: 0.14.0
  previous: 0.13.0
  chart: oci://registry.k8s.io/kueue/charts/kueue

before:
  - tell: >-
      Kueue v0.14 refuses a number as the value of kueue.x-k8s.io/podset-group-name, and marks pods for a
      ProvisioningRequest only with the annotations under autoscaling.x-k8s.io.
    why: Check your job templates, and any provisioner of your own.

after:
  - tell: >-
      Kueue's eviction metrics now have the reason Deactivated, with the detail in the label underlying_cause.
      Adjust alerts and dashboards that match the earlier reasons.

notes:
  never:
    - Never delete the Topology CRD. `llmaz-migrate upgrade` carries the objects across, with their UIDs.
