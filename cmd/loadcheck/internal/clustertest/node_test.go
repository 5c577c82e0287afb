//go:build stacks && linux

package clustertest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
)

const (
	nodeName   = "node"
	cniPlugins = "/usr/lib/cni"
	runtimeAt  = "/run/containerd/containerd.sock"
)

const containerdConfig = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "docker.io/library/pause:1"
  stream_server_address = "127.0.0.1"
  disable_cgroup = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  restrict_oom_score_adj = true
  containerd.snapshotter = "native"
  cni.bin_dir = "` + cniPlugins + `"
  cni.conf_dir = "/run/tmp/cni"
`

const networkConfig = `{"cniVersion": "0.4.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]}}]}`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
localStorageCapacityIsolation: false
address: ` + nodeIP + `
healthzBindAddress: 127.0.0.1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
resolvConf: ""
containerLogMaxSize: 16Ki
containerLogMaxFiles: 2
containerLogMonitorInterval: 3s
containerRuntimeEndpoint: unix://` + runtimeAt + `
`

// startNode starts the runtime, with the images app:v1 to app:v3 and loadcheck:test, and then the kubelet and kube-proxy.
func startNode(t *testing.T) {
	must(os.Mkdir("cni", 0o755))
	for name, text := range map[string]string{
		"containerd.toml": containerdConfig, "cni/10-pods.conflist": networkConfig, "kubelet.yaml": kubeletConfig,
	} {
		must(os.WriteFile(name, []byte(text), 0o600))
	}
	daemon("containerd", "--config=containerd.toml", "--address="+runtimeAt)
	importImage(t, []string{"/app", "-pause"}, "pause:1")
	importImage(t, []string{"/app"}, "app:v1", "app:v2", "app:v3")
	importImage(t, []string{"/loadcheck"}, "loadcheck:test")
	daemon("kubelet", "--config=kubelet.yaml", "--kubeconfig=kubeconfig", "--hostname-override="+nodeName, "--node-ip="+nodeIP)
	// It must leave the kernel's table of connections as it is, since that is the whole machine's.
	daemon("kube-proxy", "--kubeconfig=kubeconfig", "--proxy-mode=iptables", "--hostname-override="+nodeName,
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0",
		"--iptables-localhost-nodeports=false", "--oom-score-adj=0", "--bind-address="+nodeIP,
		"--healthz-bind-address=127.0.0.1:10256", "--metrics-bind-address=127.0.0.1:10249")
	refuseUnrouted(t)
}

// refuseUnrouted resets a connection to a Service that kube-proxy has not sent on to a pod, so that it fails at once, as
// at an ingress. Else it hangs, and leaves a conntrack entry that for two minutes swallows any other from the same port.
func refuseUnrouted(t *testing.T) {
	eventually(t, "kube-proxy's rules, which this one must precede", func() bool {
		rules, _ := exec.Command("iptables", "-w", "-S", "OUTPUT").Output()
		return bytes.Contains(rules, []byte("KUBE-SERVICES"))
	})
	must(exec.Command("iptables", "-w", "-I", "OUTPUT", "-p", "tcp", "-d", serviceRange,
		"-j", "REJECT", "--reject-with", "tcp-reset").Run())
}

// importImage makes an image that holds one program, in the format of docker save.
func importImage(t *testing.T, entrypoint []string, tags ...string) {
	layer, err := exec.Command("tar", "-c", "-C", os.Getenv(programsVariable), entrypoint[0][1:]).Output()
	must(err)
	quoted := func(texts []string) []byte { list, _ := json.Marshal(texts); return list }
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"layer.tar": layer,
		"config.json": fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"Entrypoint": %s},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, quoted(entrypoint), sha256.Sum256(layer)),
		"manifest.json": fmt.Appendf(nil, `[{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": %s}]`, quoted(tags)),
	} {
		must(os.WriteFile(dir+"/"+name, content, 0o600))
	}
	const script = `tar -c -C "$0" . | ctr --address ` + runtimeAt + ` --namespace k8s.io images import --snapshotter native -`
	if out, err := exec.Command("sh", "-c", script, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
