// Package clustertest holds only tests, behind the build tag "stacks". They run loadcheck against a Kubernetes cluster of
// one node, in namespaces of its own and with no privileges. Its etcd, API server, controller manager, scheduler,
// kube-proxy, kubelet and containerd are real. It has no cgroups, so it enforces no limits, and it has no DNS.
package clustertest
