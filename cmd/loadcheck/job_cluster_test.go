package main_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// kubeCluster is a real control plane on loopback. It has no kubelet: startPod
// and endPod play that part.
type kubeCluster struct {
	t   *testing.T
	dir string
}

func startKubeCluster(t *testing.T) kubeCluster {
	const hint = "micromamba install -c conda-forge etcd kubernetes-server kubernetes-client"
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl"} {
		testkit.Need(t, program, hint)
	}
	k := kubeCluster{t, t.TempDir()}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	k.must(err)
	der, err := x509.MarshalECPrivateKey(key)
	k.must(err)
	k.write("accounts.key", pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
	token := rand.Text()
	k.write("tokens.csv", []byte(token+",admin,admin,system:masters\n"))
	listener := testkit.Listen(t)
	port := listener.Addr().(*net.TCPAddr).Port
	k.write("kubeconfig", fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Config","current-context":"c",
		"clusters":[{"name":"c","cluster":{"server":"https://127.0.0.1:%d","insecure-skip-tls-verify":true}}],
		"users":[{"name":"u","user":{"token":%q}}],"contexts":[{"name":"c","context":{"cluster":"c","user":"u"}}]}`,
		port, token))

	// Sockets in the folder leave only one port for another test to take first.
	k.daemon("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls=unix://etcd:0",
		"--advertise-client-urls=unix://etcd:0",
		"--listen-peer-urls=unix://peer:0")
	listener.Close()
	k.daemon("kube-apiserver", "--etcd-servers=unix://etcd:0", "--cert-dir=certs", "--bind-address=127.0.0.1",
		fmt.Sprint("--secure-port=", port),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--disable-admission-plugins=ServiceAccount", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer=https://127.0.0.1", "--service-account-key-file=accounts.key",
		"--service-account-signing-key-file=accounts.key")
	for _, path := range []string{"/healthz/ping", "/readyz", "/api/v1/namespaces/default"} {
		testkit.Eventually(t, "kube-apiserver's "+path,
			func() bool { return k.command("get", "--raw", path).Run() == nil })
	}
	k.daemon("kube-controller-manager", "--kubeconfig=kubeconfig", "--controllers=job", "--leader-elect=false",
		"--secure-port=0")
	k.kubectl("", "label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
	return k
}

func (k kubeCluster) must(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}

func (k kubeCluster) write(name string, data []byte) string {
	path := filepath.Join(k.dir, name)
	k.must(os.MkdirAll(filepath.Dir(path), 0o700))
	k.must(os.WriteFile(path, data, 0o600))
	return path
}

func (k kubeCluster) daemon(program string, args ...string) {
	var output bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = k.dir, &output, &output
	k.must(cmd.Start())
	k.t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have died, which the output then shows
		_ = cmd.Wait()
		if k.t.Failed() {
			k.t.Logf("%s ended with:\n%s", program, output.Bytes()[max(output.Len()-1500, 0):])
		}
	})
}

func (k kubeCluster) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(k.t.Context(), "kubectl",
		append([]string{"--kubeconfig=kubeconfig", "--cache-dir=cache"}, args...)...)
	cmd.Dir = k.dir
	return cmd
}

// kubectl fails the test on a warning too.
func (k kubeCluster) kubectl(stdin string, args ...string) string {
	k.t.Helper()
	var stderr bytes.Buffer
	cmd := k.command(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil || stderr.Len() > 0 {
		k.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

func kubeGet[T any](k kubeCluster, args ...string) (object T) {
	k.t.Helper()
	k.must(json.Unmarshal([]byte(k.kubectl("", append([]string{"get", "-o", "json"}, args...)...)), &object))
	return object
}

type kubePod struct {
	Metadata struct {
		Name, DeletionTimestamp string
		Labels                  map[string]string
	}
	Spec struct {
		Containers []struct {
			Args       []string
			WorkingDir string
			Env        []struct {
				Name, Value string
				ValueFrom   struct {
					FieldRef     *struct{ FieldPath string }
					SecretKeyRef *struct{ Name, Key string }
				}
			}
		}
		Volumes []struct {
			kubeSource
			Projected struct{ Sources []kubeSource }
		}
	}
}

type kubeSource struct{ ConfigMap, Secret kubeKeys }

type kubeKeys struct {
	Name  string
	Items []struct{ Key, Path string }
}

// pods waits for a Job's pods, and returns them in the order of their indexes.
func (k kubeCluster) pods(job string, want int) (pods []kubePod) {
	k.t.Helper()
	testkit.Eventually(k.t, "the pods of "+job, func() bool {
		pods = kubeGet[struct{ Items []kubePod }](k, "pods", "--selector=batch.kubernetes.io/job-name="+job).Items
		return len(pods) >= want
	})
	return pods
}

func (k kubeCluster) secret(name string) map[string][]byte {
	return kubeGet[struct{ Data map[string][]byte }](k, "secret", name).Data
}

func (k kubeCluster) mountFiles(pod kubePod) {
	for _, volume := range pod.Spec.Volumes {
		for _, source := range append(volume.Projected.Sources, volume.kubeSource) {
			for _, item := range source.Secret.Items {
				k.write(filepath.Join(pod.Metadata.Name, item.Path), k.secret(source.Secret.Name)[item.Key])
			}
			if source.ConfigMap.Name == "" {
				continue
			}
			configMap := kubeGet[struct {
				Data       map[string]string
				BinaryData map[string][]byte
			}](k, "configmap", source.ConfigMap.Name)
			for _, item := range source.ConfigMap.Items {
				k.write(filepath.Join(pod.Metadata.Name, item.Path),
					append(configMap.BinaryData[item.Key], configMap.Data[item.Key]...))
			}
		}
	}
}

// podProcess is a pod's container as a local process.
type podProcess struct {
	*exec.Cmd
	pod    kubePod
	output bytes.Buffer
}

// startPod runs a pod's arguments with only its environment. Local folders
// stand for its mounts.
func (k kubeCluster) startPod(pod kubePod) *podProcess {
	k.mountFiles(pod)
	container, env := pod.Spec.Containers[0], map[string]string{}
	expand := func(text string) string {
		return regexp.MustCompile(`\$\$|\$\([^)]*\)`).ReplaceAllStringFunc(text, func(reference string) string {
			if reference == "$$" {
				return "$"
			} else if value, set := env[reference[2:len(reference)-1]]; set {
				return value
			}
			return reference
		})
	}
	p := &podProcess{Cmd: exec.CommandContext(k.t.Context(), string(bin)), pod: pod}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from.FieldRef != nil:
			env[variable.Name] = pod.Metadata.Labels[strings.Split(from.FieldRef.FieldPath, "'")[1]]
		case from.SecretKeyRef != nil:
			env[variable.Name] = string(k.secret(from.SecretKeyRef.Name)[from.SecretKeyRef.Key])
		default:
			env[variable.Name] = expand(variable.Value)
		}
		p.Env = append(p.Env, variable.Name+"="+env[variable.Name])
	}
	local := strings.NewReplacer("/logs", k.dir, "/files", filepath.Join(k.dir, pod.Metadata.Name))
	for _, arg := range container.Args {
		p.Args = append(p.Args, local.Replace(expand(arg)))
	}
	p.Dir, p.Stdout, p.Stderr = local.Replace(container.WorkingDir), &p.output, &p.output
	k.must(p.Start())
	k.t.Cleanup(func() { _ = p.Wait() }) // an error if endPod has waited already
	return p
}

// endPod waits for the process to end with this code, and tells the cluster.
func (k kubeCluster) endPod(p *podProcess, want int) {
	k.t.Helper()
	_ = p.Wait() // the exit code says all
	if got := p.ProcessState.ExitCode(); got != want {
		k.t.Fatalf("%s: exit %d, want %d\n%s", p.pod.Metadata.Name, got, want, &p.output)
	}
	phase := "Failed"
	if want == 0 {
		phase = "Succeeded"
	}
	k.kubectl("", "patch", "pod", p.pod.Metadata.Name, "--subresource=status", "--patch",
		`{"status":{"phase":"`+phase+`"}}`)
}
