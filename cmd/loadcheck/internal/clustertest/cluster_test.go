//go:build stacks && linux

package clustertest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// Nothing else is in the namespaces, so every address is free.
const (
	nodeIP       = "10.250.0.1"
	serviceRange = "10.96.0.0/16"
	apiServer    = "https://" + nodeIP + ":6443"
	adminUser    = "admin"
	// readerUser has only the Role that the docs give, and strangerUser has none. Each user's token is its name.
	readerUser, strangerUser = "reader", "stranger"
)

var startOnce sync.Once

// needCluster starts the one cluster of all the tests. It ends with the namespaces.
func needCluster(t *testing.T) {
	t.Helper()
	for _, program := range fromConda {
		testkit.Need(t, program, "micromamba install -c conda-forge etcd kubernetes-server kubernetes-client")
	}
	for _, program := range fromDebian {
		testkit.Need(t, program, "apt-get install containerd containernetworking-plugins iptables iproute2 uidmap")
	}
	startOnce.Do(func() { startCluster(t) })
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// writeKubeconfig makes a file with a context for each user, which reaches a server.
func writeKubeconfig(name, server string) {
	var users, contexts []string
	for _, user := range []string{adminUser, readerUser, strangerUser} {
		users = append(users, fmt.Sprintf(`{"name":%q,"user":{"token":%[1]q}}`, user))
		contexts = append(contexts, fmt.Sprintf(`{"name":%q,"context":{"cluster":"c","user":%[1]q}}`, user))
	}
	must(os.WriteFile(name, fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Config","current-context":%q,
		"clusters":[{"name":"c","cluster":{"server":%q,"insecure-skip-tls-verify":true}}],"users":[%s],"contexts":[%s]}`,
		adminUser, server, strings.Join(users, ","), strings.Join(contexts, ",")), 0o600))
}

func startCluster(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	der, err := x509.MarshalECPrivateKey(key)
	must(err)
	must(os.WriteFile("accounts.key", pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600))
	must(os.WriteFile("tokens.csv", []byte("admin,admin,1,system:masters\nreader,reader,2\nstranger,stranger,3\n"), 0o600))
	writeKubeconfig("kubeconfig", apiServer)
	must(os.Setenv("KUBECONFIG", os.Getenv("HOME")+"/kubeconfig"))

	daemon("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls=http://127.0.0.1:2379",
		"--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380")
	daemon("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=certs", "--bind-address="+nodeIP,
		"--secure-port=6443", "--advertise-address="+nodeIP,
		"--service-cluster-ip-range="+serviceRange, "--disable-admission-plugins=TaintNodesByCondition",
		"--kubelet-preferred-address-types=InternalIP",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--service-account-issuer="+apiServer,
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key")
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
		eventually(t, "the API server's "+path, func() bool { return exec.Command("kubectl", "get", "--raw", path).Run() == nil })
	}
	daemon("kube-controller-manager", "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0",
		"--controllers=deployment,replicaset,statefulset,daemonset,job,endpointslice,garbagecollector,"+
			"serviceaccount,root-ca-cert-publisher,persistentvolume-binder,pvc-protection,pv-protection",
		"--root-ca-file=certs/apiserver.crt")
	daemon("kube-scheduler", "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0")
	startNode(t)
}

func daemon(program string, args ...string) {
	log, err := os.Create(program + ".log")
	must(err)
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	must(cmd.Start())
}

// eventually is patient, since a whole cluster shares the machine. It shows the cluster's last words if it gives up.
func eventually(t *testing.T, what string, ready func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !ready(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			logs, _ := exec.Command("sh", "-c", "kubectl get pods,events; tail -n 5 *.log").CombinedOutput()
			t.Fatalf("gave up waiting for %s\n%s", what, logs)
		}
	}
}

func kubectl(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "kubectl", args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}
