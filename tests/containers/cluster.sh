# shellcheck shell=bash
# Starts Kubernetes' own programs as a cluster of one node, and gives it the images.

node_address=10.90.0.1
hostname only-node
# A Service's address needs a route before kube-proxy's rules can send it to a pod.
ip link add uplink up type veth peer name nowhere
ip link set nowhere up
ip address add $node_address/24 dev uplink
ip route add default dev uplink

# The kubelet wants these values for the whole machine. It is shown files that have them.
while read -r name value; do
  echo "$value" >"${name##*/}"
  [[ ! -e /proc/sys/$name ]] || mount --bind "${name##*/}" "/proc/sys/$name"
done <<END
kernel/keys/root_maxbytes 25000000
kernel/keys/root_maxkeys 1000000
kernel/panic 10
kernel/panic_on_oops 1
vm/overcommit_memory 1
vm/panic_on_oom 0
END

daemon() { "$@" &>"$1.log" & }
retry() {
  local give_up=$((SECONDS + 120))
  until "$@" &>retry.log; do
    ((SECONDS < give_up)) || { cat retry.log >&2; return 1; }
    sleep 0.5
  done
}

export KUBECONFIG=$WORK/kubeconfig
password=$(openssl rand -hex 20)
echo "$password,tester,1,system:masters" >users.csv
openssl ecparam -genkey -name prime256v1 -noout -out signing.pem
{
  kubectl config set-cluster local --server https://$node_address:6443 --insecure-skip-tls-verify
  kubectl config set-credentials tester --token "$password"
  kubectl config set-context local --cluster local --user tester
  kubectl config use-context local
} >/dev/null

daemon etcd --data-dir /var/lib/etcd
daemon kube-apiserver --advertise-address $node_address --etcd-servers http://localhost:2379 \
  --service-cluster-ip-range 10.92.0.0/24 --cert-dir api --token-auth-file users.csv \
  --service-account-issuer https://only-node --service-account-{,signing-}key-file=signing.pem \
  --disable-admission-plugins ServiceAccount

mkdir pod-network
cat >pod-network/pods.conf <<END
{ "name": "pods", "cniVersion": "0.4.0", "type": "ptp",
  "ipam": { "type": "host-local", "subnet": "10.91.0.0/22", "routes": [{ "dst": "0.0.0.0/0" }] } }
END
cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
cni.bin_dir = "/usr/lib/cni"
cni.conf_dir = "$WORK/pod-network"
disable_apparmor = true
restrict_oom_score_adj = true
sandbox_image = "pause:1"
END
daemon containerd --config containerd.toml
retry ctr version
podman save --quiet --multi-image-archive docker.io/library/{pause,my-site,my-app,my-go}:1 |
  ctr --namespace k8s.io images import - >/dev/null

cat >kubelet.yaml <<END
kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
authentication: { webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
# It is a guest on this machine, and manages none of it.
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: { memory.available: 1Mi }
failSwapOn: false
oomScoreAdj: 0
protectKernelDefaults: true
resolvConf: ""
volumePluginDir: $WORK/plugins
# How often it renews a mounted secret. The default is a minute.
syncFrequency: 10s
END
retry kubectl get --raw /readyz
alone=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
daemon kube-controller-manager "${alone[@]}" --flex-volume-plugin-dir plugins
daemon kube-scheduler "${alone[@]}"
daemon kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --node-ip $node_address
daemon kube-proxy --kubeconfig "$KUBECONFIG" --oom-score-adj 0 \
  --conntrack-{max-per-core,tcp-timeout-established,tcp-timeout-close-wait}=0
retry kubectl wait node/only-node --for condition=Ready
