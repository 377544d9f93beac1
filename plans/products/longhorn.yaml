# yaml-language-server: $schema=../plan.schema.json
format: 1
kind: product
name: longhorn
title: Longhorn
repository: https://charts.longhorn.io
homes: [github.com/longhorn, longhorn.io]
numbered_by: app # Rancher's builds of the chart have numbers of their own, such as 104.2.0+up1.7.1
reviewed_from: 1.5.0
reviewed_to: 1.12.1

route:
  through: minor
  required: true
  why: its manager refuses an upgrade that skips a minor version
  source: &upgrading https://longhorn.io/docs/1.12.0/deploy/upgrade/

no_rollback:
  why: upstream supports no downgrade, and Longhorn itself refuses one
  source: *upgrading

restarts:
  - tell: Each new version of Longhorn replaces the pods of its CSI driver.
    why: Attached volumes stay attached.
    when:
      objects:
        api_version: apps/v1
        kind: [Deployment, DaemonSet]
        namespace: ${release-namespace}
        where: {metadata: {name: {$regex: "^(csi-(attacher|provisioner|resizer|snapshotter)|longhorn-csi-plugin)$"}}}
    source: https://github.com/longhorn/longhorn-manager/blob/master/csi/deployment_util.go
    cases:
      fires: [{object: {metadata: {name: csi-attacher}}}]
      passes: [{object: {metadata: {name: longhorn-ui}}}, {object: {metadata: {name: csi-attacher, namespace: other}}}]
  - tell: These ReadWriteMany volumes may be mounted over a Multus network. Such a mount hangs when the CSI plugin restarts.
    why: Restart their pods afterwards, unless the setting auto-delete-pod-when-volume-detached-unexpectedly does that.
    when:
      objects:
        api_version: longhorn.io/v1beta2
        kind: Volume
        where: {spec: {accessMode: rwx, migratable: {$not: true}}, status: {state: attached}}
      given:
        api_version: longhorn.io/v1beta2
        kind: Setting
        where:
          $or:
            - {metadata: {name: storage-network-for-rwx-volume-enabled}, value: "true"}
            - {metadata: {name: endpoint-network-for-rwx-volume}, value: {$regex: .}}
    source: https://longhorn.io/docs/1.12.1/references/settings/
    cases:
      fires:
        - object:
            - &mounted {spec: {accessMode: rwx}, status: {state: attached}}
            - &network {kind: Setting, metadata: {name: endpoint-network-for-rwx-volume}, value: kube-system/storage}
      passes: [{object: [*mounted, {<<: *network, value: ""}]}]

before:
  - require:
      absent: &volumes
        api_version: longhorn.io/v1beta2
        kind: Volume
        where:
          spec: &v2 {$or: [{dataEngine: v2}, {backendStoreDriver: v2}]}
          status: {state: {$not: {$or: [null, "", detached]}}}
    why: Volumes of the V2 data engine cannot be upgraded while attached. Scale their workloads to 0 first.
    source: *upgrading
    cases:
      fires: [{object: {spec: {dataEngine: v2}, status: {state: attached}}}]
      passes:
        - object: {spec: {dataEngine: v2}, status: {state: detached}}
        - object: {spec: {dataEngine: v1}, status: {state: attached}}
  - require: {absent: {<<: *volumes, where: {status: {robustness: faulted}}}}
    why: These volumes are faulted, and the upgrade may delete their replicas with all data. Salvage or delete them first.
    source: *upgrading
    cases:
      fires: [{object: {status: {robustness: faulted}}}]
      passes: [{object: {status: {robustness: degraded}}}]
  - tell: Longhorn advises against an upgrade while a BackingImage has failed.
    why: Repair or delete these first.
    when:
      objects:
        api_version: longhorn.io/v1beta2
        kind: BackingImage
        where: {status: {diskFileStatusMap: {$some: {state: {$regex: ^failed}}}}}
    source: *upgrading
    cases:
      fires: [{object: {status: {diskFileStatusMap: {a: {state: ready}, b: {state: failed}}}}}]
      passes: [{object: {status: {diskFileStatusMap: {a: {state: ready}}}}}]
  - tell: Only a backup can undo this upgrade. The upgrade leaves each volume on its previous engine image.
    why: Back up the volumes and create a SystemBackup first. Afterwards upgrade the engines, unless that is automatic.
    when: {given: {<<: *volumes, where: {}}}
    source: *upgrading
    cases: {fires: [{object: {}}], passes: [{}]}

versions:
  - version: 1.5.2
    source: https://longhorn.io/docs/archives/1.5.2/deploy/important-notes/
    after:
      - tell: A volume is protected from an unexpected expansion of its replicas only once it has been detached.
        why: After the engine upgrade, scale the workloads of these to 0 and back.
        when: {objects: {<<: *volumes, where: {status: {state: attached}}}}
        cases: {fires: [{object: {status: {state: attached}}}], passes: [{object: {status: {state: detached}}}]}

  - version: 1.6.0
    kubernetes: ">=1.21"
    source: https://longhorn.io/docs/archives/1.6.0/deploy/important-notes/
    before:
      - tell: The StorageClass parameter backendStoreDriver is renamed to dataEngine.
        why: After the upgrade, delete these and create them with dataEngine.
        when:
          objects: {api_version: storage.k8s.io/v1, kind: StorageClass, where: {parameters: {backendStoreDriver: v2}}}
        cases:
          fires: [{object: {parameters: {backendStoreDriver: v2}}}]
          passes: [{object: {parameters: {numberOfReplicas: "3"}}}]
      - tell: The V2 data engine needs 2 GiB of huge pages, and a Linux kernel of 5.19 or later.
        why: Prepare each node first. With 5.15, an I/O error can reboot the node.
        when:
          given: &v2-on {api_version: longhorn.io/v1beta2, kind: Setting, name: v2-data-engine, where: {value: "true"}}
        cases: &if-v2-on {fires: [{object: {value: "true"}}], passes: [{object: {value: "false"}}]}
      - tell: Block devices of Longhorn belong to the group 6 in place of 0.
        why: A pod that uses one of these, and does not run as root, needs 6 in its supplementalGroups.
        when:
          objects:
            api_version: v1
            kind: PersistentVolume
            where: {spec: {volumeMode: Block, csi: {driver: driver.longhorn.io}}}
        source: https://longhorn.io/docs/archives/1.7.0/important-notes/
        cases:
          fires: [{object: {spec: {volumeMode: Block, csi: {driver: driver.longhorn.io}}}}]
          passes: [{object: {spec: {volumeMode: Filesystem, csi: {driver: driver.longhorn.io}}}}]
      - tell: Longhorn's own check stops the upgrade if a volume uses an engine image that is too old.
        why: Upgrade the volumes that use these to the installed version's engine first.
        when:
          objects:
            api_version: longhorn.io/v1beta2
            kind: EngineImage
            where: {spec: {image: {$version: "<1.5"}}, status: {refCount: {$version: ">0"}}}
        cases:
          fires: [{object: {spec: {image: "longhornio/longhorn-engine:v1.3.2"}, status: {refCount: 4}}}]
          passes:
            - object: {spec: {image: "longhornio/longhorn-engine:v1.3.2"}, status: {refCount: 0}}
            - object: {spec: {image: "longhornio/longhorn-engine:v1.5.4"}, status: {refCount: 4}}
    after:
      - tell: While a volume is attached, the pods that Longhorn manages do not get the PriorityClass longhorn-critical.
        why: To give it to them, detach all volumes, and then change the setting priority-class.
        when:
          given: {<<: *volumes, where: {status: {state: attached}}}
          values: {defaultSettings: {priorityClass: null}}
        cases:
          fires: [{object: {status: {state: attached}}}]
          passes: [{object: {status: {state: attached}}, values: {defaultSettings: {priorityClass: ours}}}]

  - version: 1.6.3
    source: https://longhorn.io/docs/archives/1.6.3/deploy/important-notes/
    before:
      - tell: Longhorn refuses to create an XFS volume of less than 300 MiB.
        why: Check the size of new claims for these StorageClasses.
        when:
          objects:
            api_version: storage.k8s.io/v1
            kind: StorageClass
            where: {provisioner: driver.longhorn.io, parameters: {fsType: xfs}}
        cases:
          fires: [{object: {provisioner: driver.longhorn.io, parameters: {fsType: xfs}}}]
          passes: [{object: {provisioner: driver.longhorn.io, parameters: {fsType: ext4}}}]

  - version: 1.7.0
    source: https://longhorn.io/docs/archives/1.7.0/important-notes/
    before:
      - require:
          absent: {api_version: longhorn.io/v1beta2, kind: Engine, where: {metadata: {name: {$regex: "-e-[a-z0-9]{8}$"}}}}
        when: {target: "==1.7.0"}
        why: Longhorn 1.7.0 cannot attach the volumes of these engines, which are from before 1.5.2. Use 1.7.1 or later.
        cases:
          fires: [{object: {metadata: {name: data-e-1a2b3c4d}}, target: 1.7.0}]
          passes:
            - {object: {metadata: {name: data-e-0}}, target: 1.7.0}
            - {object: {metadata: {name: data-e-1a2b3c4d}}, target: 1.7.1}
      - tell: A volume of the V2 data engine cannot be reverted to a snapshot from before Longhorn 1.7.
        why: Back up the snapshots that you may need.
        when: {objects: &v2-volumes {<<: *volumes, where: {spec: *v2}}}
        cases: &if-v2 {fires: [{object: {spec: {dataEngine: v2}}}], passes: [{object: {spec: {dataEngine: v1}}}]}

  - version: 1.7.3
    source: https://longhorn.io/docs/archives/1.7.3/important-notes/
    before:
      - tell: In Longhorn 1.7.3, users other than root get "permission denied" on ReadWriteMany volumes.
        why: Add --set image.longhorn.shareManager.tag=v1.7.3-hotfix-1, and take that out at the next upgrade.
        when:
          target: "==1.7.3"
          objects: &shared {<<: *volumes, where: {spec: {accessMode: rwx, migratable: {$not: true}}}}
          values: {image: {longhorn: {shareManager: {tag: &no-hotfix {$not: {$regex: hotfix}}}}}}
        cases:
          fires: [{object: {spec: {accessMode: rwx}}}]
          passes:
            - object: {spec: {accessMode: rwo}}
            - {object: {spec: {accessMode: rwx}}, values: {image: {longhorn: {shareManager: {tag: v1.7.3-hotfix-1}}}}}

  - version: 1.8.0
    kubernetes: ">=1.25"
    source: https://longhorn.io/docs/archives/1.8.0/important-notes/
    values:
      renames:
        - {old: defaultSettings.backupTarget, new: defaultBackupStore.backupTarget}
        - {old: defaultSettings.backupTargetCredentialSecret, new: defaultBackupStore.backupTargetCredentialSecret}
        - {old: defaultSettings.backupstorePollInterval, new: defaultBackupStore.pollInterval}
    before:
      - require: {kubernetes: ">=1.25"}
        why: Longhorn's CSI snapshotter needs it. Upgrade the cluster first.
        cases: {fires: [{kubernetes: 1.24.9}], passes: [{kubernetes: 1.25.0}]}
      - tell: In Longhorn 1.8.0 and 1.8.1, users other than root get "permission denied" on ReadWriteMany volumes.
        why: Use 1.8.2 or later.
        when: {target: "<1.8.2", objects: *shared}
        source: https://longhorn.io/docs/archives/1.8.2/important-notes/
        cases:
          fires: [{object: {spec: {accessMode: rwx}}, target: 1.8.1}]
          passes: [{object: {spec: {accessMode: rwx}}, target: 1.8.2}]
      - tell: The BackupTarget named default replaces the settings for the backup target, its Secret and its poll interval.
        why: Update any manifest or script that writes these settings.
        when:
          objects: {api_version: longhorn.io/v1beta2, kind: Setting, name: backup-target, where: {value: {$regex: .}}}
        cases: {fires: [{object: {value: "s3://backups@eu-west-1/"}}], passes: [{object: {value: ""}}]}
      - tell: The V2 data engine's default block size for disks changes from 4096 to 512 bytes.
        why: To change an existing disk, back up and delete its volumes, add the erased disk again, and restore them.
        when: {objects: *v2-volumes}
        cases: *if-v2

  - version: 1.8.2
    source: https://longhorn.io/docs/archives/1.8.2/important-notes/
    before:
      - require:
          absent: {api_version: longhorn.io/v1beta2, kind: BackingImage, where: {spec: {dataEngine: v2}}}
        why: >-
          Longhorn 1.8.2 and 1.9 cannot read earlier V2 backing images. Back up and delete their volumes, then delete
          the images. After the upgrade, create the images again and restore the volumes.
        cases: *if-v2

  - version: 1.9.0
    source: https://longhorn.io/docs/archives/1.9.0/important-notes/
    before:
      - tell: In Longhorn 1.9.0, recurring jobs fail.
        why: Use 1.9.1 or later.
        when:
          target: "==1.9.0"
          objects: {api_version: longhorn.io/v1beta2, kind: RecurringJob}
          values: &no-manager-hotfix {image: {longhorn: {manager: {tag: *no-hotfix}}}}
        cases: {fires: [{object: {}, target: 1.9.0}], passes: [{target: 1.9.0}, {object: {}, target: 1.9.1}]}
      - tell: The setting orphan-resource-auto-deletion replaces orphan-auto-deletion. Longhorn converts the live setting.
        why: "In your values, replace defaultSettings.orphanAutoDeletion with orphanResourceAutoDeletion: replica-data."
        when: {values: {defaultSettings: {orphanAutoDeletion: {$or: [true, "true"]}}}}
        cases: {fires: [{values: {defaultSettings: {orphanAutoDeletion: true}}}], passes: [{}]}

  - version: 1.10.0
    source: https://longhorn.io/docs/archives/1.10.0/important-notes/
    before:
      - require:
          absent:
            api_version: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            name: settings.longhorn.io
            where: {status: {storedVersions: {$some: v1beta1}}}
        why: >-
          Longhorn 1.10 removes v1beta1, in which Settings may still be stored, and its admission webhook denies the
          updates that would migrate the read-only ones. Run the migration script from Longhorn's notes first.
        cases:
          fires: [{object: {status: {storedVersions: [v1beta1, v1beta2]}}}]
          passes: [{object: {status: {storedVersions: [v1beta2]}}}]
      - tell: The manager of Longhorn 1.10.0 can crash repeatedly, and then starts no pod for a ReadWriteMany volume.
        why: Use 1.10.2 or later.
        when: {target: "==1.10.0", values: *no-manager-hotfix}
        cases: {fires: [{target: 1.10.0}], passes: [{target: 1.10.2}]}

  - version: 1.10.1
    source: https://longhorn.io/docs/archives/1.10.1/important-notes/
    before:
      - tell: The manager of Longhorn 1.10.1 can crash.
        why: Use 1.10.2 or later.
        when: {target: "==1.10.1", values: *no-manager-hotfix}
        cases:
          fires: [{target: 1.10.1}]
          passes: [&first-hotfix {target: 1.10.1, values: {image: {longhorn: {manager: {tag: v1.10.1-hotfix-1}}}}}]
      - tell: In Longhorn 1.10.1 and its first hotfix, the migration of a block volume can hang.
        why: Use 1.10.2 or later.
        when: {target: "==1.10.1", values: {image: {longhorn: {manager: {tag: {$not: {$regex: "hotfix-[2-9]"}}}}}}}
        cases:
          fires: [{target: 1.10.1}, *first-hotfix]
          passes: [{target: 1.10.1, values: {image: {longhorn: {manager: {tag: v1.10.1-hotfix-2}}}}}]

  - version: 1.10.2
    source: https://longhorn.io/docs/archives/1.10.2/important-notes/
    before:
      - tell: In Longhorn 1.10.2, the upload of a backing image fails behind an HTTP proxy.
        why: If you have one, add --set image.longhorn.backingImageManager.tag=v1.10.2-hotfix-1.
        when:
          target: "==1.10.2"
          given: {api_version: longhorn.io/v1beta2, kind: BackingImage}
          values: {image: {longhorn: {backingImageManager: {tag: *no-hotfix}}}}
        cases: {fires: [{object: {}}], passes: [{}]}

  - version: 1.11.0
    source: https://longhorn.io/docs/1.11.0/important-notes/
    before:
      - tell: In Longhorn 1.11.0, instance managers leak connections and memory.
        why: Use 1.11.1 or later.
        when: {target: "==1.11.0", values: {image: {longhorn: {instanceManager: {tag: *no-hotfix}}}}}
        cases:
          fires: [{target: 1.11.0}, {target: 1.11.0, values: {image: {longhorn: {manager: {tag: v1.11.0-hotfix-1}}}}}]
          passes:
            - target: 1.11.1
            - {target: 1.11.0, values: {image: {longhorn: {instanceManager: {tag: v1.11.0-hotfix-2}}}}}
      - tell: In Longhorn 1.11.0, the manager's webhook can block a node's CNI.
        why: Use 1.11.1 or later.
        when: {target: "==1.11.0", values: *no-manager-hotfix}
        cases: {fires: [{target: 1.11.0}], passes: [{target: 1.11.1}]}
      - tell: Offline replica rebuilding becomes one setting, and is on for both data engines if it was on for either.
        why: Check the setting after the upgrade.
        when:
          objects:
            api_version: longhorn.io/v1beta2
            kind: Setting
            name: offline-replica-rebuilding
            where: {value: {$regex: "^(?=.*true).*false"}}
        cases:
          fires: [{object: {value: '{"v1":"false","v2":"true"}'}}]
          passes: [{object: {value: '{"v1":"false","v2":"false"}'}}]

  - {version: 1.11.3, kubernetes: ">=1.34"} # by its own notes. Those of 1.12 name 1.25 again

  - version: 1.12.0
    kubernetes: ">=1.25"
    source: https://longhorn.io/docs/1.12.0/important-notes/
    before:
      - require: {absent: {<<: *volumes, where: {spec: {dataEngine: v2, backingImage: {$regex: .}}}}}
        why: >-
          Longhorn 1.12 has no V2 backing images, and may fail to attach these volumes. Back up each, delete it, and
          restore it from the backup.
        cases:
          fires: [{object: {spec: {dataEngine: v2, backingImage: ubuntu}}}]
          passes:
            - object: {spec: {dataEngine: v2, backingImage: ""}}
            - object: {spec: {dataEngine: v1, backingImage: ubuntu}}
      - tell: The V2 data engine's default CPU mask changes from one core to two, but the upgrade keeps this setting at one.
        why: >-
          Under heavy I/O, one core can cause timeouts. To use two, set it to 0x3 and guarantee the instance managers
          that much CPU. On ARM64, first move disks from the NVMe driver to AIO, or I/O may hang.
        when:
          objects: {<<: *v2-on, name: data-engine-cpu-mask, where: {value: {$regex: '\b0x1\b'}}}
          given: *v2-on
        cases:
          fires: [{object: [&one-core {value: '{"v2":"0x1"}'}, &enabled {metadata: {name: v2-data-engine}, value: "true"}]}]
          passes: [{object: [{value: '{"v2":"0x1f"}'}, *enabled]}, {object: [*one-core, {<<: *enabled, value: "false"}]}]
      - tell: These encrypted volumes cannot be live-migrated until their engine image is that of 1.12.
        why: Upgrade their engines right after the upgrade.
        when: {objects: {<<: *volumes, where: {spec: {encrypted: true, migratable: true}}}}
        cases:
          fires: [{object: {spec: {encrypted: true, migratable: true}}}]
          passes: [{object: {spec: {encrypted: true, migratable: false}}}]

  - version: 1.12.1
    source: https://longhorn.io/docs/1.12.1/important-notes/
    before:
      - tell: Linked clones from before Longhorn 1.12.1 can only be detached and deleted after the upgrade.
        why: Replace each with a new linked clone of the same source volume.
        when: {objects: {<<: *volumes, where: {spec: {cloneMode: linked-clone}}}}
        cases:
          fires: [{object: {spec: {cloneMode: linked-clone}}}]
          passes: [{object: {spec: {cloneMode: full-copy}}}]
      - tell: The chart adds NetworkPolicies for Longhorn's pods, which can block a Prometheus in another namespace.
        why: Allow your scrapers with a policy of your own, or set networkPolicies.restrictInternalTraffic to false.
        when: {values: {networkPolicies: {restrictInternalTraffic: null}}}
        cases: {fires: [{}], passes: [{values: {networkPolicies: {restrictInternalTraffic: false}}}]}
      - tell: With the Secret longhorn-grpc-tls, every gRPC service of an instance manager requires mutual TLS.
        why: Give a certificate to any client of your own.
        when: {given: {api_version: v1, kind: Secret, name: longhorn-grpc-tls, namespace: "${release-namespace}"}}
        cases: {fires: [{object: {}}], passes: [{}]}
