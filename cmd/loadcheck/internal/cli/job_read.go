package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/job"
	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/validate/history"
)

// readRun reads the flags after --, and works out what the pods are given.
func (j *jobCommand) readRun(
	args []string, now time.Time,
) (r *runCommand, plan loadcheck.Plan, run job.Run, err error) {
	r = newRun(nil)
	if err = cmp.Or(r.parseFlags(args), j.refuseFlags(r.given)); err == nil {
		plan, err = j.checkRun(r, args)
	}
	if err == nil {
		run, err = j.podsRun(r, plan, now)
	}
	return r, plan, run, err
}

func (j *jobCommand) podsRun(r *runCommand, plan loadcheck.Plan, now time.Time) (run job.Run, err error) {
	run = job.Run{
		Variables: r.settings.Templates.Variables, ID: cmp.Or(plan.Load.RunID, j.Name), StartAt: plan.Load.StartAt,
	}
	switch {
	case run.StartAt.IsZero():
		run.StartAt = now.Add(j.startIn + time.Second).Truncate(time.Second)
	case j.options.Given("start-in"):
		return run, errors.New("give --start-in or --start-at, not both")
	case run.StartAt.Before(now):
		return run, errors.New("--start-at has passed already")
	}
	load := plan.Load
	load.Shard = history.Shard{Count: j.Shards}
	run.Args, load.Duration = steeredArgs(plan)
	if err := load.Validate(); err != nil {
		return run, err
	}
	run.Length = plan.WaitReady + job.LongestRun(load)
	if run.Files, err = j.pack(r); err != nil {
		return run, err
	}
	for _, flag := range r.given {
		if before, path, after := flag.Value.FileIn(flag.text); path != "" {
			flag.text = before + run.Files.InPod(path) + after
		}
		if flag.Name != "start-at" && flag.Name != "run-id" && !j.staysHere(flag.Option) {
			run.Args = append(run.Args, "--"+flag.Name+"="+flag.text)
		}
	}
	run.Args = append(run.Args, r.Flags().Args()...)
	return run, j.CheckCredentials(plan, run, r.settings.SecretData)
}

// notInJob says why the run cannot have an option, if it cannot.
func (j *jobCommand) notInJob(o *option.Option) string {
	if j.staysHere(o) {
		return ""
	}
	return o.NotInJob
}

// refuseFlags refuses the flags that a pod cannot be given.
func (j *jobCommand) refuseFlags(given []givenFlag) error {
	for _, flag := range given {
		reason := j.notInJob(flag.Option)
		_, path, _ := flag.Value.FileIn(flag.text)
		if !j.staysHere(flag.Option) && (path == "-" || strings.Contains(path, "${")) {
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
	expandFlag := func(flag givenFlag) string {
		if j.staysHere(flag.Option) {
			return flag.text
		}
		return expand(flag.text)
	}
	err = cmp.Or(r.setOptions(args, expandFlag), r.readTarget(urls))
	if err == nil && r.demo {
		return plan, errors.New("there is no run to shard: give its flags and URL after --")
	} else if err == nil {
		plan, err = r.plan()
	}
	// A refusal comes first, since any fault in the refused key is then beside the point.
	for _, o := range r.options.All() {
		if j.notInJob(o) != "" && o.Source == option.FromFile {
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
