version: 2
project_name: loadcheck

before:
  hooks:
    - .ci/licenses .licenses

builds:
  - main: ./cmd/loadcheck
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    # The Go toolchain stamps the version itself, from the commit's tag.
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - docs
      - scenarios/*.yaml
      - scenarios/*.csv
      - scenarios/*.txt
      - src: .licenses
        dst: licenses

checksum:
  name_template: checksums.txt
