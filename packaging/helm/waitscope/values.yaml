image:
  # The name that build/dist/waitscope_*.oci.tar gives itself. If you push it to a registry, put its name there.
  repository: localhost/waitscope
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# With these five off, the pod has only CAP_BPF and CAP_PERFMON, and nothing of the node. Each adds what it says.

# Pods' names in place of their ids. It mounts /var/log/pods and /var/log/containers, read-only.
names: true
# The file and value of a limit, and --cgroup. It mounts /sys/fs/cgroup, read-only.
cgroups: true
# Stalls that have not ended, the chains behind them, and the node's pids. It shares the node's pid namespace.
hostPID: true
# The names of user frames, and with them runtimes' locks and mutexes' holders. It needs hostPID. It adds CAP_SYS_PTRACE
# and CAP_DAC_READ_SEARCH, and lifts AppArmor's default profile, which bars reading processes that have another.
userFrames: true
# Saves the seconds around each stall. It mounts `folder` from the node, writable and at the same path.
flightRecorder:
  enabled: true
  folder: /var/lib/waitscope
  trigger: 100ms
  window: 10s
  maxSize: 1G

# More flags of `waitscope serve`, such as [--syscalls, --max-cgroups=500].
extraArgs: []
# On the pod's own address.
port: 9477

# The limits leave room for `kubectl exec ... -- waitscope why` beside the server.
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {cpu: "1", memory: 512Mi}

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# For the Prometheus Operator. `auto` makes each one if the cluster knows its kind. `labels` are for your Prometheus's
# selectors, such as {release: kube-prometheus-stack}.
podMonitor:
  enabled: auto
  interval: 15s
  labels: {}
prometheusRule:
  enabled: auto
  labels: {}
