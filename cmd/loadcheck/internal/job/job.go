// Package job makes a sharded run of a Kubernetes Indexed Job, whose pods each send one shard.
//
// Settings prints the manifests of one whose pods log to a volume, and of a Job that merges those logs. A Runner needs
// no volume: it creates the Job, and steers and reads each Pod through a port-forward.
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

	"github.com/loadcheck/loadcheck/loadgen"
)

const (
	// maxShards is the most shards of one Job.
	maxShards = 1000
	// LogsDir is where pods see the volume claim.
	LogsDir = "/logs"
	// DefaultRunAs is the user and group of the image.
	DefaultRunAs = "65532:65532"
	// With "-merge" or a shard's index, a name must still be a DNS label.
	maxName = 52
	// Time for a shard to write its log, and for clocks to disagree.
	deadlineSlack = 2 * time.Minute
	// Writes are read back after the load. That gets as long as the load took, and this.
	readBackSlack = 30 * time.Minute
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
	RunAs           string // the pods' UID:GID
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

	// keySum is set by a Runner, whose pods wait for its orders and keep their logs for it.
	keySum string
}

// LongestRun returns how long a shard of this load can take.
func LongestRun(load loadgen.Config) time.Duration {
	var longest time.Duration // of one request or journey
	for _, request := range load.Requests {
		var pauses time.Duration
		for _, step := range request.Steps {
			pauses += step.After
		}
		longest = max(longest, pauses+time.Duration(max(1, len(request.Steps)))*(load.MaxLag+load.Timeout))
	}
	length := load.Duration + max(longest, load.Timeout)
	outlastsLoad := func(r loadgen.Request) bool { return r.Verify != nil || r.Assets }
	if slices.ContainsFunc(allRequests(load), outlastsLoad) {
		length += load.Duration + readBackSlack
	}
	return length
}

// allRequests lists everything that a load sends, with journeys as their steps.
func allRequests(load loadgen.Config) (all []loadgen.Request) {
	var add func(loadgen.Request)
	add = func(r loadgen.Request) {
		all = append(all, r)
		for _, step := range r.Steps {
			add(step.Request)
		}
		if r.Verify != nil {
			add(r.Verify.Request)
		}
	}
	for _, request := range load.Requests {
		add(request)
	}
	add(loadgen.Request{URL: load.Against.URL})
	add(loadgen.Request{URL: load.VersionURL, Steps: load.Users.Login})
	for _, stream := range load.Streams {
		add(loadgen.Request{URL: stream.URL, Header: stream.Header, Body: stream.Body})
		for _, message := range stream.Send {
			add(loadgen.Request{Body: []byte(message)})
		}
	}
	return all
}

// Validate reports what Kubernetes would refuse, before it has created a part.
func (s Settings) Validate() error {
	const label = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	const subdomain = label + `(\.` + label + `)*`
	const quantity = `[0-9]+(\.[0-9]+)?`
	const nameRule = "lower-case letters, digits and inner dashes"
	switch {
	case s.Shards < 1 || s.Shards > maxShards:
		return fmt.Errorf("give --shards, from 1 to %d", maxShards)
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
		{"run-as", s.RunAs, `[1-9][0-9]{0,8}:(0|[1-9][0-9]{0,8})`, "UID:GID as numbers, and a user other than root"},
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
	UID, GID    string
	Indexed     bool
	Steered     bool // by a Runner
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
	job, err := s.job(run, now)
	if err != nil {
		return nil, err
	}
	configMap, err := run.Files.configMap(s, "")
	if configMap != nil {
		configMap = append(configMap, "---\n"...)
	}
	return append(configMap, job...), err
}

func (s Settings) job(run Run, now time.Time) ([]byte, error) {
	m := manifest{
		Settings: s, JobName: s.Name, Indexed: true, Steered: run.keySum != "", Files: run.Files,
		StartAt:  run.StartAt.UTC().Format(time.RFC3339Nano),
		Deadline: int64(math.Ceil((run.StartAt.Sub(now) + run.Length + deadlineSlack).Seconds())),
	}
	const index = "$(JOB_COMPLETION_INDEX)" // set by the Job controller
	m.Args = []string{
		fmt.Sprintf("--shard=%s/%d", index, s.Shards), "--start-at=" + m.StartAt, "--run-id=" + escapeDollars(run.ID),
	}
	if m.Steered {
		m.Args = slices.Insert(m.Args, 0, PodCommand, "--", run.keySum)
		m.Deadline += int64(mergeDeadline.Seconds())
	} else {
		m.Args = append(m.Args, "--log="+s.logPath(index))
	}
	variables := slices.Clone(run.Variables)
	for _, arg := range run.Args {
		m.Args = append(m.Args, forKubelet(arg))
		Expand(arg, func(name string) string {
			variables = append(variables, name)
			return ""
		})
	}
	if err := m.resolveVariables(variables); err != nil {
		return nil, err
	}
	return m.render()
}

// MergeManifest returns the YAML of a Job that gives the run's verdict, with
// these flags of the report command.
func (s Settings) MergeManifest(flags []string) ([]byte, error) {
	m := manifest{Settings: s, JobName: s.Name + "-merge", Deadline: int64(mergeDeadline.Seconds())}
	m.Args = []string{"report"}
	for _, flag := range flags {
		m.Args = append(m.Args, escapeDollars(flag))
	}
	for i := range s.Shards {
		m.Args = append(m.Args, s.logPath(strconv.Itoa(i)))
	}
	return m.render()
}

func (s Settings) logPath(shard string) string {
	return LogsDir + "/" + s.Name + "-shard-" + shard + ".jsonl"
}

// resolveVariables decides where each variable comes from.
func (m *manifest) resolveVariables(variables []string) error {
	m.Env = map[string]string{}
	for name, value := range m.Settings.Env {
		m.Env[name] = escapeDollars(value)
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
		return fmt.Errorf("the pods need ${%s}: give --secret NAME for a Secret with that key, or --env %[1]s=VALUE",
			m.FromSecret[0])
	case len(m.Files.Secret) > 0:
		return fmt.Errorf("%s must not go into a ConfigMap: give --secret NAME for a Secret with that key",
			m.Files.Secret[0].Key)
	}
	return nil
}

func (m manifest) render() ([]byte, error) {
	for _, text := range slices.AppendSeq(slices.Clone(m.Args), maps.Values(m.Env)) {
		if !utf8.ValidString(text) {
			return nil, errors.New("a manifest can hold only UTF-8 arguments: put binary data in a file")
		}
	}
	m.MergeFlags = fmt.Sprintf("--name %s --shards %d --image %s --claim %s", m.Name, m.Shards, m.Image, m.Claim)
	m.UID, m.GID, _ = strings.Cut(m.RunAs, ":")
	if m.RunAs != DefaultRunAs {
		m.MergeFlags += " --run-as " + m.RunAs
	}
	if m.Namespace != "" {
		m.MergeFlags += " --namespace " + m.Namespace
		m.KubectlArgs = " --namespace " + m.Namespace
	}
	// Every escape in a Go string of valid UTF-8 means the same in YAML.
	parsed, err := template.New("job").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(jobTemplate)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = parsed.Execute(&out, m)
	return out.Bytes(), err
}

const variablePattern = `\$\{([A-Za-z_][A-Za-z0-9_]*)\}`

// Expand replaces each ${NAME} in an argument.
func Expand(arg string, value func(name string) string) string {
	return regexp.MustCompile(variablePattern).ReplaceAllStringFunc(arg, func(reference string) string {
		return value(reference[2 : len(reference)-1])
	})
}

// escapeDollars protects text from the kubelet, which expands $(NAME) and halves $$.
func escapeDollars(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// forKubelet has the kubelet expand each ${NAME} in an argument, and nothing else.
func forKubelet(arg string) string {
	return regexp.MustCompile(`\$`+variablePattern).ReplaceAllString(escapeDollars(arg), "$$($1)")
}
