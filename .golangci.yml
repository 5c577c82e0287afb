version: "2"
run:
  build-tags: [stacks]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - funlen
    - gochecknoinits
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    # Each top-level folder imports only those before it:
    # internal, histogram, validate, loadgen, scenarios, export, the root, cmd.
    depguard:
      rules:
        internal:
          files: ["${base-path}/internal/**", "!${base-path}/internal/testkit/**", "!$test"]
          deny:
            - pkg: github.com/loadcheck/loadcheck/histogram
            - pkg: github.com/loadcheck/loadcheck/validate
            - pkg: github.com/loadcheck/loadcheck/loadgen
            - pkg: github.com/loadcheck/loadcheck/scenarios
            - pkg: github.com/loadcheck/loadcheck/export
            - pkg: github.com/loadcheck/loadcheck$
            - pkg: github.com/loadcheck/loadcheck/cmd
        histogram:
          files: ["${base-path}/histogram/**", "!$test"]
          deny:
            - pkg: github.com/loadcheck/loadcheck/validate
            - pkg: github.com/loadcheck/loadcheck/loadgen
            - pkg: github.com/loadcheck/loadcheck/scenarios
            - pkg: github.com/loadcheck/loadcheck/export
            - pkg: github.com/loadcheck/loadcheck$
            - pkg: github.com/loadcheck/loadcheck/cmd
        validate:
          files: ["${base-path}/validate/**", "!$test"]
          deny:
            - pkg: github.com/loadcheck/loadcheck/loadgen
            - pkg: github.com/loadcheck/loadcheck/scenarios
            - pkg: github.com/loadcheck/loadcheck/export
            - pkg: github.com/loadcheck/loadcheck$
            - pkg: github.com/loadcheck/loadcheck/cmd
        loadgen:
          files: ["${base-path}/loadgen/**", "!$test"]
          deny:
            - pkg: github.com/loadcheck/loadcheck/scenarios
            - pkg: github.com/loadcheck/loadcheck/export
            - pkg: github.com/loadcheck/loadcheck$
            - pkg: github.com/loadcheck/loadcheck/cmd
        scenarios:
          files: ["${base-path}/scenarios/**", "!$test"]
          deny:
            - pkg: github.com/loadcheck/loadcheck/export
            - pkg: github.com/loadcheck/loadcheck$
            - pkg: github.com/loadcheck/loadcheck/cmd
        export:
          files: ["${base-path}/export/**", "!$test"]
          deny:
            - pkg: github.com/loadcheck/loadcheck$
            - pkg: github.com/loadcheck/loadcheck/cmd
        root:
          files: ["${base-path}/*.go", "!$test"]
          deny:
            - pkg: github.com/loadcheck/loadcheck/cmd
    funlen:
      lines: 64
      statements: 50
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go
        linters: [funlen]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
