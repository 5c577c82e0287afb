package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Root lends the namespace these ids. With only one, /dev/pts cannot be mounted.
const firstID, idCount = 100000, 65536

const setUp = `set -e
mount --make-rprivate /
mount -t proc proc /proc
mount -t tmpfs tmpfs /run
ip link set lo up
`

// Command returns the command that runs a shell script in the namespaces. It is killed when the thread that started it
// ends. A user other than root needs newuidmap, and a range in /etc/subuid and /etc/subgid.
func Command(script string, args ...string) *exec.Cmd {
	command := append([]string{"/bin/sh", "-c", setUp + script, "sandbox"}, args...)
	if os.Geteuid() != 0 {
		flags := []string{"--map-root-user", "--map-auto", "--net", "--mount", "--pid", "--fork", "--kill-child"}
		cmd := exec.Command("unshare", append(flags, command...)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		return cmd
	}
	const namespaces = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID
	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: firstID, Size: idCount}}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:                 namespaces,
		UidMappings:                ids,
		GidMappings:                ids,
		GidMappingsEnableSetgroups: true,
		Credential:                 &syscall.Credential{}, // become the namespace's root, and give up the real one
		Pdeathsig:                  syscall.SIGKILL,
	}
	return cmd
}

// LendPrograms puts those of the programs that exist in a folder that anyone can read, which the caller must remove.
// They are often in a home that the namespace's ids cannot enter.
func LendPrograms(names ...string) (dir string, err error) {
	if dir, err = os.MkdirTemp("/tmp", "loadcheck-sandbox-"); err != nil {
		return "", err
	}
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		if err := exec.Command("install", "-m", "755", path, filepath.Join(dir, filepath.Base(name))).Run(); err != nil {
			return dir, err
		}
	}
	return dir, os.Chmod(dir, 0o755)
}
