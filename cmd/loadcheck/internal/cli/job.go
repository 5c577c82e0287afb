package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/job"
	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
)

type jobCommand struct {
	command
	job.Settings
	startIn     time.Duration
	secretFiles []string
	merge, runs bool
	kubeContext string
}

func newJob() *command {
	j := &jobCommand{startIn: time.Minute, Settings: job.Settings{
		Claim: "loadcheck-logs", RunAs: job.DefaultRunAs, CPU: "1", Memory: "512Mi", Env: map[string]string{},
	}}
	j.command = command{
		Command: cobra.Command{
			Use:   "job [flags] -- RUN-FLAGS URL",
			Short: "Run a load in shards, as a Kubernetes Job",
			Long: `With --run, it creates the Job, gathers the shards' logs, gives the verdict and
cleans up; the deploy and the outputs stay here. Without, it prints a Job whose
pods log to a volume claim. Files that the run reads go into a ConfigMap, and a
${NAME} comes from --env or --secret.`,
			Example: `  loadcheck job --run --shards 4 --image "$IMAGE" \
    -- --rps 2000 --deploy ./deploy.sh --html report.html "$URL"

  loadcheck job --shards 4 --image "$IMAGE" --name "$RUN" \
    -- --rps 2000 --dur 5m "$URL" | kubectl create -f -
  loadcheck job --shards 4 --image "$IMAGE" --name "$RUN" --merge |
    kubectl create -f -`,
		},
		options:       jobOptions(j),
		run:           j.carryOut,
		runFlagAdvice: "so it goes after --",
	}
	return &j.command
}

func jobOptions(j *jobCommand) option.Table {
	s := &j.Settings
	return option.Table{{Title: "The Job", Options: []*option.Option{
		option.New("run", option.Toggle(&j.runs), "carry the run out and exit with its verdict, with no volume"),
		option.New("shards", option.Whole(&s.Shards), "split the run over `N` pods"),
		option.New("image", option.Text(&s.Image), "an `IMAGE` whose entrypoint is loadcheck"),
		option.New("name", option.Text(&s.Name),
			"the `NAME` of the Job and its logs, new for each run; made up unless given"),
		{
			Name: "namespace", Short: "n", Value: option.Text(&s.Namespace),
			Usage: "create it in this `NAMESPACE`, not kubectl's current one",
		},
		option.New("context", option.Text(&j.kubeContext), "with --run, use the kubeconfig's context of this `NAME`"),
		option.New("start-in", option.Duration(&j.startIn),
			"the `TIME` that the pods have to start; the load begins then, or with --run once they have"),
		option.New("claim", option.Text(&s.Claim), "write the logs to the ReadWriteMany volume claim of this `NAME`"),
		option.New("run-as", option.Text(&s.RunAs),
			"run the pods as this `UID:GID`, which must be able to write to the claim"),
		option.New("cpu", option.Text(&s.CPU), "request this many `CORES` for each pod"),
		option.New("memory", option.Text(&s.Memory),
			"request this `SIZE` of memory for each pod, and limit it to that"),
		option.New("merge", option.Toggle(&j.merge),
			"print instead the Job that merges the logs of the run --name; report's flags follow --"),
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

func (j *jobCommand) carryOut(ctx context.Context, in invocation) (int, error) {
	switch {
	case j.runs && (j.merge || j.options.Given("claim")):
		return exitError, errors.New("--run gathers and merges the logs itself: leave out --claim and --merge")
	case !j.runs && j.kubeContext != "":
		return exitError, errors.New("--context needs --run: a manifest goes to the cluster that kubectl is given")
	case j.merge && j.Name == "":
		return exitError, errors.New("--merge needs the --name of the run")
	}
	now := time.Now()
	madeUp := "loadcheck-" + now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
	j.Name = cmp.Or(j.Name, madeUp)
	if err := j.Validate(); err != nil {
		return exitError, err
	}
	if j.runs {
		return j.runInCluster(ctx, in, now)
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
	_, _, run, err := j.readRun(args, now)
	if err != nil {
		return nil, err
	}
	return j.Manifest(run, now)
}
