name: loadcheck
description: Send HTTP load, check every response, and fail the job unless the service stayed up
branding:
  icon: activity
  color: green

inputs:
  url:
    description: The service to check. Needed unless a scenario names it.
  scenario:
    description: A scenario file.
  rps:
    description: Requests per second.
  dur:
    description: How long to send for, such as 60s.
  mix:
    description: Classes and their weights, such as fast:90,slow:10.
  assert:
    description: Gates, one on each line. Without any, every error fails the step.
  deploy:
    description: A script to run under load. As in a step with bash as its shell, the first command that fails ends it.
  expect-version:
    description: The version that the run must end on.
  args:
    description: More arguments, one on each line, such as --conn=both. No shell reads them, so quotes stay as they are.

outputs:
  verdict:
    description: pass, fail, inconclusive, or error if loadcheck could not run.
    value: ${{ steps.run.outputs.verdict }}
  results:
    description: The folder that holds summary.json, report.html, junit.xml, summary.md and run.jsonl.
    value: ${{ steps.run.outputs.results }}

runs:
  using: composite
  steps:
    # setup-go would change the Go of every later step, so it is only for a runner that has none.
    - name: Look for Go
      id: go
      shell: bash
      run: if command -v go; then echo found=true >>"$GITHUB_OUTPUT"; fi
    - uses: actions/setup-go@v6
      if: steps.go.outputs.found != 'true'
      with:
        go-version: "1.26"
        cache: false
    - name: Build loadcheck
      shell: bash
      # The job's workspace, flags and target platform are for its own code. An older Go fetches the one that we need.
      run: |
        unset GOOS GOARCH GOEXPERIMENT
        export GOWORK=off GOFLAGS=-mod=readonly GOTOOLCHAIN=auto CGO_ENABLED=0
        go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -o "$RUNNER_TEMP/loadcheck-bin/" ./cmd/loadcheck
    - name: Run loadcheck
      id: run
      shell: bash
      # Inputs reach the script only as variables, so none can become a command.
      env:
        LOADCHECK_URL: ${{ inputs.url }}
        LOADCHECK_SCENARIO: ${{ inputs.scenario }}
        LOADCHECK_RPS: ${{ inputs.rps }}
        LOADCHECK_DUR: ${{ inputs.dur }}
        LOADCHECK_MIX: ${{ inputs.mix }}
        LOADCHECK_ASSERT: ${{ inputs.assert }}
        LOADCHECK_DEPLOY: ${{ inputs.deploy }}
        LOADCHECK_EXPECT_VERSION: ${{ inputs.expect-version }}
        LOADCHECK_ARGS: ${{ inputs.args }}
      run: |
        results=$(mktemp -d "$RUNNER_TEMP/loadcheck.XXXXXX")
        args=(--json "$results/summary.json" --html "$results/report.html" --junit "$results/junit.xml"
          --markdown "$results/summary.md" --log "$results/run.jsonl")
        flag() { if [[ $2 == *[![:space:]]* ]]; then args+=("$1$2"); fi; }
        flag --scenario= "$LOADCHECK_SCENARIO"
        flag --rps= "$LOADCHECK_RPS"
        flag --dur= "$LOADCHECK_DUR"
        flag --mix= "$LOADCHECK_MIX"
        deploy=$LOADCHECK_DEPLOY
        if [[ $deploy == *[![:space:]]* && $RUNNER_OS != Windows ]]; then
          quote="'\\''"
          deploy=${deploy//\'/$quote}
          deploy="exec bash --noprofile --norc -eo pipefail -c ' $deploy'"
        fi
        flag --deploy= "$deploy"
        flag --expect-version= "$LOADCHECK_EXPECT_VERSION"
        while read -r line; do flag --assert= "${line%$'\r'}"; done <<<"$LOADCHECK_ASSERT"
        while read -r line; do flag '' "${line%$'\r'}"; done <<<"$LOADCHECK_ARGS"
        # An empty URL is passed on to be refused: the demo backend must not pass in its place.
        if [[ $LOADCHECK_URL || ! $LOADCHECK_SCENARIO && $LOADCHECK_ARGS != *--targets* ]]; then
          args+=(-- "$LOADCHECK_URL")
        fi

        # A cancelled workflow signals only this shell, which runs a trap only while it is in wait.
        "$RUNNER_TEMP/loadcheck-bin/loadcheck" "${args[@]}" &
        pid=$!
        trap 'waiting=true; kill -TERM "$pid" 2>/dev/null || true' INT TERM HUP
        waiting=true
        while $waiting; do
          waiting=false code=0
          wait "$pid" || code=$?
        done
        verdicts=(pass fail error inconclusive)
        printf 'verdict=%s\nresults=%s\n' "${verdicts[code]:-error}" "$results" >>"$GITHUB_OUTPUT"
        if [[ -s $results/summary.md ]]; then cat "$results/summary.md" >>"$GITHUB_STEP_SUMMARY"; fi
        exit "$code"
