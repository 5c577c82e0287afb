// Package job writes the Kubernetes manifests of a sharded run: an Indexed Job
// whose pods each send one shard, and a Job that merges their logs.
package job

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"
	"unicode/utf8"
)

const (
	// MaxShards is the most shards of one Job.
	MaxShards = 1000
	// LogsDir is where pods see the volume claim.
	LogsDir = "/logs"
	// With "-merge" or a shard's index, a name must still be a DNS label.
	maxName = 52
	// Time for a shard to write its log, and for clocks to disagree.
	deadlineSlack = 2 * time.Minute
	mergeDeadline = 6 * time.Hour
)

//go:embed job.yaml.tmpl
var jobTemplate string

// Settings are what a run's Job and its merge have in common.
type Settings struct {
	Name, Namespace string
	Image           string
	Shards          int
	Claim           string // the PersistentVolumeClaim for the logs
	CPU, Memory     string // what each pod requests
	// Secret holds each variable that Env does not, and each secret file.
	Secret string
	Env    map[string]string
}

// Run is the load that the shards share.
type Run struct {
	// Args are the run's flags and URL. A ${NAME} in them is a variable.
	Args      []string
	Variables []string // the others that it needs
	Files     Files
	ID        string
	StartAt   time.Time
	// Length is the longest that it can take from StartAt.
	Length time.Duration
}

// Validate reports what Kubernetes would refuse, before it has created a part.
func (s Settings) Validate() error {
	const label = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	const subdomain, quantity = label + `(\.` + label + `)*`, `[0-9]+(\.[0-9]+)?`
	const nameRule = "lower-case letters, digits and inner dashes"
	switch {
	case s.Shards < 1 || s.Shards > MaxShards:
		return fmt.Errorf("give --shards, from 1 to %d", MaxShards)
	case s.Image == "":
		return errors.New("give --image: an image whose entrypoint is loadcheck")
	case len(s.Name) > maxName:
		return fmt.Errorf("--name is longer than %d characters", maxName)
	}
	for _, rule := range []struct{ flag, value, pattern, want string }{
		{"name", s.Name, label, nameRule},
		{"namespace", s.Namespace, "|" + label, nameRule},
		{"claim", s.Claim, subdomain, nameRule},
		{"secret", s.Secret, "|" + subdomain, "the name of a Secret, of " + nameRule},
		{"image", s.Image, `[!-~]+`, "no spaces"},
		{"cpu", s.CPU, quantity + `m?`, "cores, such as 2 or 500m"},
		{"memory", s.Memory, quantity + `[MG]i?`, "a size such as 256Mi or 1Gi"},
	} {
		if !regexp.MustCompile(`^(` + rule.pattern + `)$`).MatchString(rule.value) {
			return fmt.Errorf("--%s: want %s", rule.flag, rule.want)
		}
	}
	return nil
}

// manifest is what the template shows.
type manifest struct {
	Settings
	JobName     string
	Indexed     bool
	Deadline    int64
	Args        []string
	Env         map[string]string
	FromSecret  []string
	Files       Files
	StartAt     string
	MergeFlags  string
	KubectlArgs string
}

// Manifest returns the YAML of a run: its Job, after a ConfigMap if it has files.
func (s Settings) Manifest(run Run, now time.Time) ([]byte, error) {
	m := manifest{
		Settings: s, JobName: s.Name, Indexed: true, Files: run.Files, StartAt: run.StartAt.UTC().Format(time.RFC3339Nano),
		Deadline: int64(math.Ceil((run.StartAt.Sub(now) + run.Length + deadlineSlack).Seconds())),
	}
	const index = "$(JOB_COMPLETION_INDEX)" // set by the Job controller
	m.Args = []string{
		fmt.Sprintf("--shard=%s/%d", index, s.Shards), "--start-at=" + m.StartAt,
		"--run-id=" + literal(run.ID), "--log=" + s.logPath(index),
	}
	variables := slices.Clone(run.Variables)
	for _, arg := range run.Args {
		m.Args = append(m.Args, forKubelet(arg))
		Expand(arg, func(name string) string {
			variables = append(variables, name)
			return ""
		})
	}
	if err := m.supply(variables); err != nil {
		return nil, err
	}
	configMap, err := run.Files.configMap(s)
	if err != nil {
		return nil, err
	}
	return m.render(configMap)
}

// MergeManifest returns the YAML of a Job that gives the run's verdict, with
// these flags of the report command.
func (s Settings) MergeManifest(flags []string) ([]byte, error) {
	m := manifest{Settings: s, JobName: s.Name + "-merge", Deadline: int64(mergeDeadline.Seconds()), Args: []string{"report"}}
	for _, flag := range flags {
		m.Args = append(m.Args, literal(flag))
	}
	for i := range s.Shards {
		m.Args = append(m.Args, s.logPath(strconv.Itoa(i)))
	}
	return m.render(nil)
}

func (s Settings) logPath(shard string) string {
	return LogsDir + "/" + s.Name + "-shard-" + shard + ".jsonl"
}

// supply decides where each variable comes from.
func (m *manifest) supply(variables []string) error {
	m.Env = map[string]string{}
	for name, value := range m.Settings.Env {
		m.Env[name] = literal(value)
	}
	slices.Sort(variables)
	m.FromSecret = slices.DeleteFunc(slices.Compact(variables), func(name string) bool {
		_, given := m.Env[name]
		return given
	})
	switch {
	case m.Secret != "":
		return nil
	case len(m.FromSecret) > 0:
		return fmt.Errorf("the pods need ${%s}: give --secret NAME for a Secret with that key, or --env %[1]s=VALUE", m.FromSecret[0])
	case len(m.Files.Secret) > 0:
		return fmt.Errorf("%s must not go into a ConfigMap: give --secret NAME for a Secret with that key", m.Files.Secret[0].Key)
	}
	return nil
}

func (m manifest) render(configMap []byte) ([]byte, error) {
	for _, text := range slices.AppendSeq(slices.Clone(m.Args), maps.Values(m.Env)) {
		if !utf8.ValidString(text) {
			return nil, errors.New("a manifest can hold only UTF-8 arguments: put binary data in a file")
		}
	}
	m.MergeFlags = fmt.Sprintf("--name %s --shards %d --image %s --claim %s", m.Name, m.Shards, m.Image, m.Claim)
	if m.Namespace != "" {
		m.MergeFlags += " --namespace " + m.Namespace
		m.KubectlArgs = " --namespace " + m.Namespace
	}
	// Every escape in a Go string of valid UTF-8 means the same in YAML.
	parsed, err := template.New("job").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(jobTemplate)
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(configMap)
	err = parsed.Execute(out, m)
	return out.Bytes(), err
}

const variablePattern = `\$\{([A-Za-z_][A-Za-z0-9_]*)\}`

// Expand replaces each ${NAME} in an argument.
func Expand(arg string, value func(name string) string) string {
	return regexp.MustCompile(variablePattern).ReplaceAllStringFunc(arg, func(reference string) string {
		return value(reference[2 : len(reference)-1])
	})
}

// literal protects text from the kubelet, which expands $(NAME) and halves $$.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// forKubelet has the kubelet expand each ${NAME} in an argument, and nothing else.
func forKubelet(arg string) string {
	return regexp.MustCompile(`\$`+variablePattern).ReplaceAllString(literal(arg), "$$($1)")
}
