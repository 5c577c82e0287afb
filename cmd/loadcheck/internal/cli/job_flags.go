package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/job"
	"github.com/loadcheck/loadcheck/internal/parse"
)

// givenFlag is a flag of the run as it was typed.
type givenFlag struct {
	name, value string
	kind        *parse.Value
}

// splitRunArgs leaves it to checkRun to say what is wrong with the arguments.
func splitRunArgs(args []string) (given []givenFlag, urls []string) {
	fs := newFlagSet()
	declareRun(fs)
	_ = fs.ParseAll(args, func(f *pflag.Flag, value string) error {
		given = append(given, givenFlag{name: f.Name, value: value, kind: f.Value.(*parse.Value)})
		return nil
	})
	return given, fs.Args()
}

// inPod returns the flag as a pod needs it, with the pod's path of any file.
func (f givenFlag) inPod(files *job.Files) string {
	if before, path, after := f.kind.FileIn(f.value); path != "" {
		f.value = before + files.InPod(path) + after
	}
	return "--" + f.name + "=" + f.value
}

// Why a setting cannot be part of a Job, whether it is a flag or a scenario's key.
const (
	noDeployInJob = "every shard would run it: start the deploy yourself during the run"
	noFollowInJob = "the pods have no shell: follow the logs yourself, and match them by the report's clock times"
	noProtoInJob  = "the pods would lack the files that it imports: let the server describe itself, by reflection"
	noSocketInJob = "the pods will not have the socket"
	onlyForMerge  = "it is for the merged run: give it to 'loadcheck job --merge' or 'loadcheck report'"
)

func refuseUnshardable(given []givenFlag) error {
	reasons := map[string]string{
		"shard":             "the Job sets it, from --shards",
		"deploy":            noDeployInJob,
		"follow":            noFollowInJob,
		"proto":             noProtoInJob,
		"unix-socket":       noSocketInJob,
		"version":           "it sends no load",
		"once":              "it sends no load: run it here first",
		"backend-log":       onlyForMerge,
		"backend-log-match": onlyForMerge,
	}
	for _, output := range outputFlags(&loadcheck.Outputs{}) {
		reasons[output.name] = onlyForMerge
	}
	reasons["log"] = "the Job sets it, to a file on the volume claim"
	for _, flag := range given {
		reason := reasons[flag.name]
		if _, path, _ := flag.kind.FileIn(flag.value); reason == "" && (path == "-" || strings.Contains(path, "${")) {
			reason = "the pods can only be given a file that is named plainly"
		}
		if reason != "" {
			return fmt.Errorf("--%s cannot be part of a Job: %s", flag.name, reason)
		}
	}
	return nil
}

// refuseUnshardableKeys finds the same settings where a scenario has them.
func refuseUnshardableKeys(plan loadcheck.Plan) error {
	for _, key := range []struct {
		name   string
		given  bool
		reason string
	}{
		{"deploy", plan.HasDeploy(), noDeployInJob},
		{"follow", len(plan.Load.Criteria.Follows) > 0, noFollowInJob},
		{"proto", len(plan.Load.ProtoFiles) > 0, noProtoInJob},
		{"unix-socket", plan.Load.Network.UnixSocket != "", noSocketInJob},
		{"backend-log", len(plan.Load.Criteria.BackendLogs) > 0, onlyForMerge},
	} {
		if key.given {
			return fmt.Errorf("the scenario's %s cannot be part of a Job: %s", key.name, key.reason)
		}
	}
	return nil
}
