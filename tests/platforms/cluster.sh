# shellcheck shell=bash
# A Kubernetes cluster of one node, inside the guest. Its pods are joined by veth pairs and a bridge.

readonly node_address=10.77.0.1 cluster=/etc/kubernetes
export KUBECONFIG=$cluster/kubeconfig
# On a slow machine they give up on each other.
readonly again=--property=Restart=on-failure

write_cluster_files() {
  local token is_systemd=false
  [[ $1 != systemd ]] || is_systemd=true
  token=$(openssl rand -hex 16)
  mkdir -p "$cluster" /etc/cni/net.d
  echo "$token,admin,admin,system:masters" >"$cluster/tokens"
  openssl ecparam -name prime256v1 -genkey -noout -out "$cluster/key"
  openssl req -x509 -key "$cluster/key" -subj /CN=node1 -addext "subjectAltName=IP:$node_address" -out "$cluster/certificate"
  install -m 600 /dev/stdin "$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
clusters: [{name: it, cluster: {server: "https://$node_address:6443", certificate-authority: $cluster/certificate}}]
users: [{name: it, user: {token: "$token"}}]
contexts: [{name: it, context: {cluster: it, user: it}}]
current-context: it
YAML
  cat >"$cluster/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: $1
address: $node_address
tlsCertFile: $cluster/certificate
tlsPrivateKeyFile: $cluster/key
makeIPTablesUtilChains: false
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
YAML
  cat >/etc/containerd/config.toml <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/busybox:1"
cni = { bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/net.d" }
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = $is_systemd }
TOML
  cat >/etc/cni/net.d/10-pods.conflist <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}]}
JSON
}

start_control_plane() {
  local client=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
  daemon store "$again" etcd --data-dir /run/etcd
  daemon api "$again" kube-apiserver --etcd-servers http://127.0.0.1:2379 --token-auth-file "$cluster/tokens" \
    --bind-address "$node_address" --advertise-address "$node_address" --service-cluster-ip-range 10.99.0.0/24 \
    --tls-cert-file "$cluster/certificate" --tls-private-key-file "$cluster/key" --service-account-issuer node1 \
    --service-account-key-file "$cluster/key" --service-account-signing-key-file "$cluster/key" \
    --allow-privileged --disable-admission-plugins TaintNodesByCondition --kubelet-preferred-address-types InternalIP
  await api_server get /readyz
  daemon controllers "$again" kube-controller-manager "${client[@]}" --controllers daemonset,serviceaccount,root-ca-cert-publisher
  daemon scheduler "$again" kube-scheduler "${client[@]}"
}

# api_server get PATH: kubectl takes seconds to start on an emulated CPU.
api_server() {
  curl -sSf --cacert "$cluster/certificate" --oauth2-bearer "$(cut -d , -f 1 "$cluster/tokens")" -X "${1^^}" \
    "https://$node_address:6443$2" "${@:3}"
}

# start_cluster DRIVER: with the namespaces shop and batch.
start_cluster() {
  local image name
  write_cluster_files "$1"
  busybox ip address add "$node_address/32" dev lo
  systemctl start containerd
  for image in $(images); do quietly ctr -n k8s.io images import "$image"; done
  start_control_plane
  daemon kubelet "$again" kubelet --config "$cluster/kubelet.yaml" --kubeconfig "$KUBECONFIG" --node-ip "$node_address"
  for name in shop batch; do create /api/v1/namespaces <<<"metadata: {name: $name}"; done
  await expect 'kubelet is posting ready status' api_server get /api/v1/nodes/node1
  await api_server get /api/v1/namespaces/batch/configmaps/kube-root-ca.crt
}

# create PATH: the object whose YAML is the input.
create() {
  quietly api_server post "$1" -H 'Content-Type: application/yaml' --data-binary "$(cat)"
}

# start_pod NAMESPACE/POD/CONTAINER SCRIPT [RESOURCES]: returns once the script has begun. That waits for the
# last step of the kubelet's start of a container, the link to its log, which an emulated CPU takes seconds to reach.
start_pod() {
  local namespace pod container
  IFS=/ read -r namespace pod container <<<"$1"
  create "/api/v1/namespaces/$namespace/pods" <<YAML
metadata: {name: $pod}
spec:
  nodeName: node1
  terminationGracePeriodSeconds: 1
  containers:
    - name: $container
      image: localhost/busybox:1
      args: [sh, -c, $(jq -n --arg script "until [ -L /links/${pod}_* ]; do sleep 0.2; done; echo begun; $2" '$script')]
      resources: {${3:-}}
      volumeMounts: [{name: links, mountPath: /links, readOnly: true}]
  volumes: [{name: links, hostPath: {path: /var/log/containers}}]
YAML
  await pod_says "$1" begun
}

# pod_says NAMESPACE/POD/CONTAINER PATTERN
pod_says() {
  local namespace pod container
  IFS=/ read -r namespace pod container <<<"$1"
  grep -hE -e "$2" "/var/log/pods/${namespace}_${pod}_"*"/$container/"*.log
}
