package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/job"
	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
)

type jobCommand struct {
	command
	job.Settings
	startIn     time.Duration
	secretFiles []string
	merge       bool
}

func newJob() *command {
	j := &jobCommand{startIn: time.Minute, Settings: job.Settings{
		Claim: "loadcheck-logs", RunAs: job.DefaultRunAs, CPU: "1", Memory: "512Mi", Env: map[string]string{},
	}}
	j.command = command{
		Command: cobra.Command{
			Use:   "job [flags] -- RUN-FLAGS URL",
			Short: "Print a Kubernetes Job for a sharded run",
			Long: `Each pod sends one shard, from a start time that is fixed now, and logs to a
volume claim. Files that the run reads go into a ConfigMap, and a ${NAME} comes
from --env or --secret. With --merge, the flags after -- are those of report.`,
			Example: `  loadcheck job --shards 4 --image "$IMAGE" --name "$RUN" \
    -- --rps 2000 --dur 5m "$URL" | kubectl create -f -
  loadcheck job --shards 4 --image "$IMAGE" --name "$RUN" --merge |
    kubectl create -f -`,
		},
		options:       jobOptions(j),
		run:           j.printManifest,
		runFlagAdvice: "so it goes after --",
	}
	return &j.command
}

func jobOptions(j *jobCommand) option.Table {
	s := &j.Settings
	return option.Table{{Title: "The Job", Options: []*option.Option{
		option.New("shards", option.Whole(&s.Shards), "split the run over `N` pods"),
		option.New("image", option.Text(&s.Image), "an `IMAGE` whose entrypoint is loadcheck"),
		option.New("name", option.Text(&s.Name),
			"the `NAME` of the Job and its logs, new for each run; made up unless given"),
		{
			Name: "namespace", Short: "n", Value: option.Text(&s.Namespace),
			Usage: "create it in this `NAMESPACE`, not kubectl's current one",
		},
		option.New("start-in", option.Duration(&j.startIn),
			"begin the load this `TIME` from now; every pod must be running by then"),
		option.New("claim", option.Text(&s.Claim), "write the logs to the ReadWriteMany volume claim of this `NAME`"),
		option.New("run-as", option.Text(&s.RunAs),
			"run the pods as this `UID:GID`, which must be able to write to the claim"),
		option.New("cpu", option.Text(&s.CPU), "request this many `CORES` for each pod"),
		option.New("memory", option.Text(&s.Memory),
			"request this `SIZE` of memory for each pod, and limit it to that"),
		option.New("merge", option.Toggle(&j.merge), "print instead the Job that merges the logs of the run --name"),
	}}, {Title: "Variables and credentials", Options: []*option.Option{
		option.New("env", &option.Value{Set: j.addEnv, Repeats: true},
			"set a variable that is no secret, as `NAME=VALUE`; repeatable"),
		option.New("secret", option.Text(&s.Secret),
			"take every other variable from its key in the Secret of this `NAME`"),
		option.New("secret-file", option.Many(&j.secretFiles, parse.Path).AsFile(),
			"take this `FILE` of the run from the Secret too, by its base name; repeatable"),
	}}}
}

func (j *jobCommand) addEnv(text string) error {
	name, value, _ := strings.Cut(text, "=")
	if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name) || value == "" {
		return errors.New("write NAME=VALUE, with neither empty")
	}
	j.Env[name] = value
	return nil
}

func (j *jobCommand) printManifest(_ context.Context, in invocation) (int, error) {
	if j.merge && j.Name == "" {
		return exitError, errors.New("--merge needs the --name of the run")
	}
	now := time.Now()
	madeUp := "loadcheck-" + now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
	j.Name = cmp.Or(j.Name, madeUp)
	if err := j.Validate(); err != nil {
		return exitError, err
	}
	write := j.runManifest
	if j.merge {
		write = j.mergeManifest
	}
	manifest, err := write(in.args, now)
	if err == nil {
		_, err = in.stdout.Write(manifest)
	}
	return exitPass, err
}

func (j *jobCommand) mergeManifest(args []string, _ time.Time) ([]byte, error) {
	report := newReport()
	if err := cmp.Or(report.parseFlags(args), report.setOptions(args, nil)); err != nil {
		return nil, fmt.Errorf("after --, --merge takes the flags of report: %w", err)
	}
	if report.Flags().NArg() > 0 {
		return nil, errors.New("after --, --merge takes only flags: it finds the logs by --name and --shards")
	}
	for flag, path := range report.outputPaths {
		if path != "-" && !strings.HasPrefix(path, job.LogsDir+"/") {
			return nil, fmt.Errorf("--%s: only the volume outlives the pod, so give - or a path in %s/",
				flag, job.LogsDir)
		}
	}
	return j.MergeManifest(args)
}

func (j *jobCommand) runManifest(args []string, now time.Time) ([]byte, error) {
	r := newRun(nil)
	if err := cmp.Or(r.parseFlags(args), refuseFlags(r.given)); err != nil {
		return nil, err
	}
	plan, err := j.checkRun(r, args)
	if err != nil {
		return nil, err
	}
	run := job.Run{
		Variables: r.settings.Templates.Variables,
		ID:        cmp.Or(plan.Load.RunID, j.Name),
		StartAt:   plan.Load.StartAt,
		Length:    plan.WaitReady + job.LongestRun(plan.Load),
	}
	switch {
	case run.StartAt.IsZero():
		run.StartAt = now.Add(j.startIn + time.Second).Truncate(time.Second)
	case j.options.Given("start-in"):
		return nil, errors.New("give --start-in or --start-at, not both")
	case run.StartAt.Before(now):
		return nil, errors.New("--start-at has passed already")
	}
	if run.Files, err = j.pack(r); err != nil {
		return nil, err
	}
	for _, flag := range r.given {
		if before, path, after := flag.Value.FileIn(flag.text); path != "" {
			flag.text = before + run.Files.InPod(path) + after
		}
		if flag.Name != "start-at" && flag.Name != "run-id" {
			run.Args = append(run.Args, "--"+flag.Name+"="+flag.text)
		}
	}
	run.Args = append(run.Args, r.Flags().Args()...)
	if err := j.CheckCredentials(plan.Load, run, r.settings.SecretData); err != nil {
		return nil, err
	}
	return j.Manifest(run, now)
}

// refuseFlags refuses the flags that a pod cannot be given.
func refuseFlags(given []givenFlag) error {
	for _, flag := range given {
		reason := flag.NotInJob
		if _, path, _ := flag.Value.FileIn(flag.text); path == "-" || strings.Contains(path, "${") {
			reason = cmp.Or(reason, "the pods can only be given a file that is named plainly")
		}
		if reason != "" {
			return fmt.Errorf("--%s cannot be part of a Job: %s", flag.Name, reason)
		}
	}
	return nil
}

// checkRun plans the run as a pod would, to find now what would make every pod exit at once.
func (j *jobCommand) checkRun(r *runCommand, args []string) (plan loadcheck.Plan, err error) {
	usesVariables := false
	lookup := func(name string) string {
		usesVariables = true
		return j.Variable(name)
	}
	r.settings.Templates.LookupEnv = func(name string) (string, bool) { return lookup(name), true }
	expand := func(arg string) string { return job.Expand(arg, lookup) }
	var urls []string
	for _, arg := range r.Flags().Args() {
		urls = append(urls, expand(arg))
	}
	err = cmp.Or(r.setOptions(args, expand), r.readTarget(urls))
	if err == nil && r.demo {
		return plan, errors.New("there is no run to shard: give its flags and URL after --")
	} else if err == nil {
		plan, err = r.plan()
	}
	// A refusal comes first, since any fault in the refused key is then beside the point.
	for _, o := range r.options.All() {
		if o.NotInJob != "" && o.Source == option.FromFile {
			return plan, fmt.Errorf("the scenario's %s cannot be part of a Job: %s", o.Name, o.NotInJob)
		}
	}
	if err != nil && usesVariables {
		err = fmt.Errorf("%w\nThe Secret is not read here: "+
			"give a variable that is a URL or a setting with --env NAME=VALUE", err)
	}
	return plan, err
}

func (j *jobCommand) pack(r *runCommand) (job.Files, error) {
	var sources []job.Source
	for _, file := range r.settings.Files.Read {
		secret := slices.ContainsFunc(j.secretFiles, func(path string) bool { return sameFile(path, file.Path) })
		secret = secret || file.Flag == "key" || file.Flag == "cookie"
		sources = append(sources, job.Source{Path: file.Path, Secret: secret, Indirect: file.Flag == ""})
	}
	for _, path := range j.secretFiles {
		if !slices.ContainsFunc(sources, func(source job.Source) bool { return sameFile(path, source.Path) }) {
			return job.Files{}, fmt.Errorf("--secret-file: the run does not read %s", path)
		}
	}
	// A targets file may name bodies relative to the working directory.
	relative := slices.ContainsFunc(sources, func(source job.Source) bool { return source.Indirect })
	return job.Pack(sources, relative && r.options.Given("targets"))
}
