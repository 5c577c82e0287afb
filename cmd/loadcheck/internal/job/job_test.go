package job

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

func settings() Settings {
	return Settings{Name: "n", Image: "i", Shards: 2, RunAs: DefaultRunAs, Claim: "c", CPU: "1", Memory: "1Gi",
		Secret: "s"}
}

func awkwardText(random *rand.Rand) string {
	pieces := []string{"$", "$$", "(", ")", "$(V)", "a", " ", "\n", "\r", "\t", `"`, `\`, "#", ": ", "---", "yes", "é",
		"\u0085", "\u2028", "\ufeff", "\x1b", "\x7f"}
	var text strings.Builder
	for range random.IntN(8) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

// asKubelet expands an argument where only V is set.
func asKubelet(arg string) string {
	return regexp.MustCompile(`\$\$|\$\(V\)`).ReplaceAllStringFunc(arg, func(reference string) string {
		return map[string]string{"$$": "$", "$(V)": "value"}[reference]
	})
}

func TestPodsGetArgumentsAndFilesByteForByte(t *testing.T) {
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now()
	for range 300 {
		before, after := awkwardText(random), awkwardText(random)
		content := before + []string{"", "\n", "\xff"}[random.IntN(3)]
		manifest, err := settings().Manifest(Run{
			Args: []string{before + "${V}" + after}, StartAt: now.Add(time.Minute), Length: time.Hour,
			Files: Files{Plain: []File{{Key: "k", Path: "p", data: []byte(content)}}, WorkingDir: filesDir},
		}, now)
		var configMap struct {
			Data       map[string]string
			BinaryData map[string]string `yaml:"binaryData"`
		}
		var job struct {
			Spec struct {
				Deadline int `yaml:"activeDeadlineSeconds"`
				Template struct {
					Spec struct{ Containers []struct{ Args []string } }
				}
			}
		}
		decoder := yaml.NewDecoder(strings.NewReader(string(manifest)))
		if err != nil || decoder.Decode(&configMap) != nil || decoder.Decode(&job) != nil {
			t.Fatalf("%v:\n%s", err, manifest)
		}
		binary, _ := base64.StdEncoding.DecodeString(configMap.BinaryData["k"])
		if got := configMap.Data["k"] + string(binary); got != content {
			t.Errorf("the file %q became %q", content, got)
		}
		args := job.Spec.Template.Spec.Containers[0].Args
		if got, want := asKubelet(args[len(args)-1]), before+"value"+after; got != want {
			t.Errorf("the argument %q became %q", want, got)
		}
		if job.Spec.Deadline != 3780 {
			t.Fatalf("got a deadline of %d s, want the wait, the run and two minutes", job.Spec.Deadline)
		}
	}
}

func TestFilesKeepTheirRelativePlaces(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"work/unused", "load/targets.txt", "bodies/a b.json"} {
		path := filepath.Join(dir, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o700) // the write fails if this did
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(dir, "work"))
	files, err := Pack([]Source{
		{Path: "../load/targets.txt"}, {Path: "../bodies/a b.json"}, {Path: "../load/../load/targets.txt"},
		{Path: "../tls/client.key", Secret: true},
	}, true)
	got := files.WorkingDir + " " + files.InPod("../load/targets.txt")
	for _, file := range append(files.Plain, files.Secret...) {
		got += fmt.Sprintf(", %s=%s", file.Key, file.Path)
	}
	const want = "/files/work /files/load/targets.txt, keep=work/.keep, 1-targets.txt=load/targets.txt, " +
		"2-a_b.json=bodies/a b.json, client.key=tls/client.key"
	if err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}
