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

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/job"
	"github.com/loadcheck/loadcheck/internal/parse"
)

func jobCommand() command {
	return command{
		name:    "job",
		args:    "[flags] -- RUN-FLAGS URL",
		summary: "Print a Kubernetes Job for a sharded run",
		about: "Each pod sends one shard of the run, from a start time that is fixed when the Job is printed, " +
			"and writes its log to a volume claim. Files that the run reads go into a ConfigMap. A ${NAME} in " +
			"RUN-FLAGS or in a scenario comes from --env or --secret. With --merge it prints the Job that reads " +
			"the logs and gives the verdict, and takes the flags of report after --.",
		examples: []string{
			`loadcheck job --shards 4 --image "$IMAGE" --name "$RUN" -- --rps 2000 --dur 5m "$URL" ` +
				`| kubectl create -f -`,
			`loadcheck job --shards 4 --image "$IMAGE" --name "$RUN" --merge | kubectl create -f -`,
			`loadcheck job --shards 2 --image "$IMAGE" --secret api -- -H 'Authorization: Bearer ${TOKEN}' "$URL"`,
		},
		define: func(fs *flagSet) action { return declareJob(fs).run },
	}
}

type jobFlags struct {
	job.Settings
	flags       *flagSet
	startIn     time.Duration
	secretFiles []string
	merge       bool
}

func declareJob(fs *flagSet) *jobFlags {
	j := &jobFlags{
		Settings: job.Settings{
			Claim: "loadcheck-logs", RunAs: job.DefaultRunAs, CPU: "1", Memory: "512Mi", Env: map[string]string{},
		},
		flags: fs, startIn: time.Minute,
	}
	fs.group("The Job")
	fs.whole(&j.Shards, "shards", "split the run over `N` pods")
	fs.text(&j.Image, "image", "an `IMAGE` whose entrypoint is loadcheck")
	fs.text(&j.Name, "name", "the `NAME` of the Job and its logs, new for each run; made up unless given")
	fs.text(&j.Namespace, "namespace,n", "create it in this `NAMESPACE`, not kubectl's current one")
	fs.duration(&j.startIn, "start-in", "begin the load this `TIME` from now; every pod must be running by then")
	fs.text(&j.Claim, "claim", "write the logs to the ReadWriteMany volume claim of this `NAME`")
	fs.text(&j.RunAs, "run-as", "run the pods as this `UID:GID`, which must be able to write to the claim")
	fs.text(&j.CPU, "cpu", "request this many `CORES` for each pod")
	fs.text(&j.Memory, "memory", "request this `SIZE` of memory for each pod, and limit it to that")
	fs.toggle(&j.merge, "merge", "print instead the Job that merges the logs of the run --name")
	fs.group("Variables and credentials")
	fs.add("env", "set a variable that is no secret, as `NAME=VALUE`; repeatable",
		&parse.Value{Read: j.addEnv, Repeats: true})
	fs.text(&j.Secret, "secret", "take every other variable from its key in the Secret of this `NAME`")
	fs.paths(&j.secretFiles, "secret-file",
		"take this `FILE` of the run from the Secret too, by its base name; repeatable")
	return j
}

func (j *jobFlags) addEnv(text string) error {
	name, value, _ := strings.Cut(text, "=")
	if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name) || value == "" {
		return errors.New("write NAME=VALUE, with neither empty")
	}
	j.Env[name] = value
	return nil
}

func (j *jobFlags) run(_ context.Context, in invocation) (int, error) {
	if j.merge && j.Name == "" {
		return exitError, errors.New("--merge needs the --name of the run")
	}
	now := time.Now()
	j.Name = cmp.Or(j.Name, "loadcheck-"+now.UTC().Format("20060102-150405-")+strings.ToLower(rand.Text()[:4]))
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

func (j *jobFlags) mergeManifest(args []string, _ time.Time) ([]byte, error) {
	fs := newFlagSet()
	report := declareReport(fs)
	if err := fs.parse(args); err != nil {
		return nil, fmt.Errorf("after --, --merge takes the flags of report: %w", err)
	}
	if fs.NArg() > 0 {
		return nil, errors.New("after --, --merge takes only flags: it finds the logs by --name and --shards")
	}
	for _, output := range outputFlags(&report.outputs) {
		if path := *output.path; path != "" && path != "-" && !strings.HasPrefix(path, job.LogsDir+"/") {
			return nil, fmt.Errorf("--%s: only the volume outlives the pod, so give - or a path in %s/",
				output.name, job.LogsDir)
		}
	}
	return j.MergeManifest(args)
}

func (j *jobFlags) runManifest(args []string, now time.Time) ([]byte, error) {
	given, urls := splitRunArgs(args)
	if err := refuseUnshardable(given); err != nil {
		return nil, err
	}
	r, plan, err := j.checkRun(args)
	if err != nil {
		return nil, err
	}
	run := job.Run{
		Variables: r.Env, ID: cmp.Or(plan.Load.RunID, j.Name), StartAt: plan.Load.StartAt,
		Length: plan.WaitReady + job.LongestRun(plan.Load),
	}
	switch {
	case run.StartAt.IsZero():
		run.StartAt = now.Add(j.startIn + time.Second).Truncate(time.Second)
	case j.flags.Changed("start-in"):
		return nil, errors.New("give --start-in or --start-at, not both")
	case run.StartAt.Before(now):
		return nil, errors.New("--start-at has passed already")
	}
	if run.Files, err = j.pack(r); err != nil {
		return nil, err
	}
	for _, flag := range given {
		if flag.name != "start-at" && flag.name != "run-id" {
			run.Args = append(run.Args, flag.inPod(&run.Files))
		}
	}
	run.Args = append(run.Args, urls...)
	if err := j.CheckCredentials(plan.Load, run, r.SecretData); err != nil {
		return nil, err
	}
	return j.Manifest(run, now)
}

// checkRun finds now what would make every pod exit at once.
func (j *jobFlags) checkRun(args []string) (*runFlags, loadcheck.Plan, error) {
	var expanded []string
	for _, arg := range args {
		expanded = append(expanded, job.Expand(arg, j.Variable))
	}
	fromSecret := slices.ContainsFunc(args, func(arg string) bool { return job.Expand(arg, j.Variable) != arg })
	r, err := parseRunWith(expanded, nil, func(name string) (string, bool) {
		fromSecret = true
		return j.Variable(name), true
	})
	var plan loadcheck.Plan
	if err == nil && r.demo {
		return nil, plan, errors.New("there is no run to shard: give its flags and URL after --")
	} else if err == nil {
		plan, err = r.plan()
	}
	// A refusal comes first, since any fault in the refused setting is then beside the point.
	if refusal := refuseUnshardableKeys(plan); refusal != nil {
		return r, plan, refusal
	}
	if err != nil && fromSecret {
		err = fmt.Errorf("%w\nThe Secret is not read here: "+
			"give a variable that is a URL or a setting with --env NAME=VALUE", err)
	}
	return r, plan, err
}

func (j *jobFlags) pack(r *runFlags) (job.Files, error) {
	var sources []job.Source
	for _, file := range r.Files.Read {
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
	return job.Pack(sources, relative && r.flags.Changed("targets"))
}
