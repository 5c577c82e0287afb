package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestJobPassesOnUsersStreamsAndCurlFlags(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{"a.txt": "a", "s.yaml": `
users: 4
login: [{path: /login, json: {password: "${PASSWORD}"}, capture: {token: {json: token}}}]
headers: {Authorization: "Bearer {{captured.token}}"}
dur: 10s
requests: [{path: /orders, body: "{{id}}", verify: {path: "/orders/{{id}}"}}]
`})
	for flags, wants := range map[string][]string{
		"--scenario s.yaml": {"key: \"PASSWORD\"", "activeDeadlineSeconds: 20", "runAsUser: 1000", "fsGroup: 2000",
			"--run-as 1000:2000"},
		"-F f=@a.txt --stream /live --streams 4 --version-url /v --expect-change": {
			"/files/a.txt", "--stream=/live", "--streams=4", "--version-url=/v", "--expect-change=true",
		},
	} {
		r := typedIn(t, dir,
			"loadcheck job --shards 2 --image i --secret s --run-as 1000:2000 -- "+flags+" http://127.0.0.1:1")
		for _, want := range wants {
			if !strings.Contains(r.Stdout, want) {
				t.Errorf("%s: %s is not in\n%s%s", flags, want, r.Stdout, r.Stderr)
			}
		}
	}
}

func TestJobRefuses(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	const url = "http://127.0.0.1:1/"
	for _, c := range []struct {
		want string
		args []string
	}{
		{"no run to shard", nil},
		{"--shards, from 1", []string{"--shards=0", "--", url}},
		{"--name: want lower-case", []string{"--name=My_Run", "--", url}},
		{"--memory: want a size", []string{"--memory=512m", "--", url}},
		{"--merge needs the --name", []string{"--merge"}},
		{"leave out --claim", []string{"--run", "--claim=a", "--", url}},
		{"--context needs --run", []string{"--context=a", "--", url}},
		{"--shard cannot be part", []string{"--run", "--", "--shard=0/2", url}},
		{"give --dur", []string{"--run", "--", "--wait-deploy=1m", url}},
		{"the header Authorization", []string{"--run", "--", "-H", "authorization: Bearer hunter2", url}},
		{"a command would put a credential", []string{"--run", "--", "--scenario",
			file("token.yaml", "deploy: kubectl --token=hunter2 apply\n"), url}},
		{"2 shards", []string{"--", "--users=1", url}},
		{"a path in /logs/", []string{"--merge", "--name=a", "--", "--html", "a.html"}},
		{"did you mean --rps", []string{"--", "--rsp", "1", url}},
		{"nosuch", []string{"--", "--assert", "nosuch.p99<1s", url}},
		{"--shard cannot be part", []string{"--", "--shard=0/2", url}},
		{"--json cannot be part", []string{"--", "--json", "a.json", url}},
		{"every shard would run", []string{"--", "--deploy", "true", url}},
		{"every shard would run", []string{"--", "--scenario", file("deploy.yaml", "deploy: exit 0\n"), url}},
		{"the pods have no shell", []string{"--", "--follow", "true", url}},
		{"the pods have no shell", []string{"--", "--scenario", file("follow.yaml", "follow: 'true'\n"), url}},
		{"by reflection", []string{"--", "--proto", file("a.proto", ""), "grpc://127.0.0.1:1"}},
		{"run it here first", []string{"--", "--once", url}},
		{"other than root", []string{"--run-as=0:0", "--", url}},
		{"the user:password", []string{"--", "-u", "ann:hunter2", url}},
		{"the header Cookie", []string{"--", "-b", "a=hunter2", url}},
		{"the body's field password", []string{"--", "-d", "password=hunter2", url}},
		{"the query parameter token", []string{"--", "--version-url", "/v?token=hunter2", url}},
		{"the query parameter token", []string{"--", "--stream", "ws://127.0.0.1:1/?token=hunter2", url}},
		{"the body's field password", []string{"--", "--scenario",
			file("login.yaml", "login: [{path: /, json: {password: hunter2}}]"), url}},
		{"the header X-Api-Key", []string{"--", "--scenario",
			file("steps.yaml", "requests: [{steps: [{path: /, headers: {X-Api-Key: hunter2}}]}]"), url}},
		{"give --secret-file " + file("accounts.csv", "word\nhunter2\n"), []string{"--", "--users=2", "--scenario",
			file("accounts.yaml", "data: accounts.csv\nlogin: [{path: /, json: {password: '{{data.word}}'}}]"), url}},
		{"has passed", []string{"--", "--start-at=2001-01-01T00:00:00Z", url}},
		{"named plainly", []string{"--", "--body", "@-", url}},
		{"the pods need ${TOKEN}", []string{"--", "-H", "X-Token: ${TOKEN}", url}},
		{"with --env NAME=VALUE", []string{"--secret=s", "--", "--rps", "${RPS}", url}},
		{"over 1 MiB", []string{"--", "--body", "@" + file("big", strings.Repeat("x", 1<<20+1)), url}},
		{"write a relative path", []string{"--", "--targets",
			file("abs.txt", "POST "+url+"\n@"+file("body", "x")+"\n")}},
		{"does not read", []string{"--secret=s", "--secret-file", file("unused", "x"), "--", url}},
		{"private key", []string{"--", "--body", "@" + file("key", "-----BEGIN PRIVATE KEY-----hunter2"), url}},
		{"the header Authorization", []string{"--", "-H", "authorization: Bearer hunter2", url}},
		{"the user:password", []string{"--", "http://ann:hunter2%21@127.0.0.1:1/"}},
		{"the user:password", []string{"--", "--proxy", "ann:hunter2@127.0.0.1:1", url}},
		{"the query parameter api_key", []string{"--", url + "?api_key=hunter2%2a"}},
		{"the body's field password", []string{"--", "--body", `{"password": "hunter2"}`, url}},
		{"--env API_TOKEN", []string{"--env", "API_TOKEN=hunter2", "--", url}},
		{"--secret-file", []string{"--", "--targets", file("targets.txt", "GET "+url+"\nCookie: id=hunter2\n")}},
		{"the header X-Api-Key", []string{"--", "--scenario", file("key.yaml", "headers:\n  X-Api-Key: hunter2\n"),
			url}},
	} {
		r := bin.Run(t, append([]string{"job", "--shards=2", "--image=i"}, c.args...)...)
		if r.Code != 2 || r.Stdout != "" || !strings.Contains(r.Stderr, c.want) ||
			strings.Contains(r.Stderr, "hunter2") {
			t.Errorf("%q: exit %d, %q; want exit 2, %q", c.args, r.Code, r.Stderr, c.want)
		}
	}
}
