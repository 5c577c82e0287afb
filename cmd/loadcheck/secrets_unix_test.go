//go:build !windows

package main_test

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
)

// Every secret here is made of this, so that any part of one is easy to find.
var secretStock = func() string {
	sum := sha512.Sum512(nil)
	return strings.Repeat(base64.RawURLEncoding.EncodeToString(sum[:]), 4)
}()

func madeSecret(n int) string { return secretStock[3*n : 3*n+20] }

func wantNoSecret(t *testing.T, name, text string) {
	t.Helper()
	const part = 9
	for at := range len(secretStock) / 4 {
		plain := []byte(secretStock[at : at+part])
		forms := []string{string(plain), base64.StdEncoding.EncodeToString(plain), hex.EncodeToString(plain)}
		for _, form := range forms {
			if i := strings.Index(text, form); i >= 0 {
				t.Errorf("%s holds a secret: %q", name, text[max(i-60, 0):min(i+60, len(text))])
				return
			}
		}
	}
}

// wantEveryOutputRedacted runs a command line with every output, and then with --once. The log must hold what is kept,
// which shows that the text with the secret did reach the outputs.
func wantEveryOutputRedacted(t *testing.T, dir, line string, kept ...string) {
	t.Helper()
	outputs := ""
	for _, format := range []string{"json", "log", "csv", "html", "junit", "markdown"} {
		outputs += fmt.Sprintf(" --%s out.%[1]s", format)
	}
	run := typedIn(t, dir, line+" --rps 20 --dur 700ms"+outputs)
	if run.Code == 2 {
		t.Fatalf("%+v", run)
	}
	wantNoSecret(t, "the terminal", run.Stdout+run.Stderr)
	files, _ := filepath.Glob(filepath.Join(dir, "out.*"))
	for _, file := range files {
		wantNoSecret(t, filepath.Base(file), contentOf(t, file))
	}
	for _, want := range kept {
		if log := contentOf(t, filepath.Join(dir, "out.log")); !strings.Contains(log, want) {
			t.Errorf("want %q in the log:\n%.3000s", want, log)
		}
	}
	if strings.Contains(contentOf(t, filepath.Join(dir, "out.log")), `"version":"***"`) {
		t.Error("a version was redacted")
	}
	once := typedIn(t, dir, line+" --once")
	wantNoSecret(t, "--once", once.Stdout+once.Stderr)
}

func TestNoOutputHoldsASecretThatAnErrorEchoes(t *testing.T) {
	t.Parallel()
	value := madeSecret(0)
	for name, flags := range map[string]string{
		"form":      "-d password=" + value,
		"multipart": "-F otp=" + value,
		"JSON":      `--body '{"user":{"pwd":"` + value + `"}}'`,
		"header":    "-H 'X-Csrf: " + value + "'",
		"basic":     "-u ann:" + value,
		"column":    "--scenario column.yaml",
		"field":     "--scenario field.yaml",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newRecorder(t, func(w http.ResponseWriter, _ recorded) {
				w.Header().Set("X-App-Version", "v1.22.333")
				w.WriteHeader(http.StatusInternalServerError)
				fmt.Fprintf(w, "KeyError near %s or %s or %x or %s...", value,
					base64.StdEncoding.EncodeToString([]byte("a"+value)), value, value[:14])
			})
			dir := folderWith(t, map[string]string{
				"d.csv":       "password,word\n" + value + "," + value + "\n",
				"column.yaml": `requests: [{name: a, data: d.csv, method: POST, json: {x: "{{data.password}}"}}]`,
				"field.yaml":  `requests: [{name: a, data: d.csv, path: "/?sig={{data.word}}"}]`,
			})
			wantEveryOutputRedacted(t, dir, "loadcheck "+flags+" "+server.URL, "KeyError near *** or ", "v1.22.333")
		})
	}
}

func TestNoOutputHoldsASecretThatWasLearnedInTheRun(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{"access.log": "", "d.csv": "t\n" + madeSecret(25) + "\n", "s.yaml": `
users: 2
login: {path: /login}
requests:
  - name: checkout
    steps:
      - {name: open, path: /open, capture: {t: {json: t}, state: {json: state}}}
      - {name: pay, path: "/pay/{{captured.t}}", data: d.csv, headers: {Authorization: "Bearer {{data.t}}"}}
  - {name: other, path: /other}
`})
	access, err := os.OpenFile(filepath.Join(dir, "access.log"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer access.Close()
	var opened atomic.Int64
	server := newRecorder(t, func(w http.ResponseWriter, r recorded) {
		fmt.Fprintln(access, "pending dark", r.target, r.header.Get("Cookie"), r.header.Get("Authorization"))
		w.Header().Set("X-App-Version", "v1.22.333")
		switch r.target {
		case "/login":
			w.Header()["Set-Cookie"] = []string{"app:a=" + madeSecret(1), `b={"u":"` + madeSecret(8) + `"}`}
		case "/open":
			w.Header()["Set-Cookie"] = []string{"late=" + madeSecret(15), "theme=dark", "release=v1.22.333"}
			fmt.Fprintf(w, `{"t": "%s", "state": "pending"}`, madeSecret(16+int(opened.Add(1)%8)))
		default:
			http.Error(w, "no cart for "+madeSecret(1)+" and "+madeSecret(8), http.StatusInternalServerError)
		}
	})
	wantEveryOutputRedacted(t, dir, "loadcheck --scenario s.yaml --follow 'tail -F access.log' "+server.URL,
		"pending dark /pay/***", "late=***", "Bearer ***", "no cart for ***", `"version":"v1.22.333"`, "checkout.pay")
}

func TestNoOutputHoldsASecretFromACloseReason(t *testing.T) {
	t.Parallel()
	token := secretStock[:213]
	for name, flags := range map[string]string{
		"header":  "-H 'Authorization: Bearer " + token + "'",
		"message": `--stream-send '{"token":"` + token + `"}'`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if conn, err := websocket.Accept(w, r, nil); err == nil {
					conn.Close(websocket.StatusPolicyViolation, ("token has expired: " + token)[:123])
				}
			}))
			defer server.Close()
			line := "loadcheck " + flags + " " + strings.Replace(server.URL, "http", "ws", 1)
			wantEveryOutputRedacted(t, t.TempDir(), line, "token has expired: ***")
		})
	}
}

func TestAManifestHoldsNoSecret(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{
		"d.csv":       "t\n" + madeSecret(0) + "\n",
		"unused.csv":  "t,password\n7," + madeSecret(0) + "\n",
		"plain.csv":   "t\nshoes\n",
		"header.yaml": `requests: [{name: a, data: d.csv, headers: {Authorization: "Bearer {{data.t}}"}}]`,
		"body.yaml":   `requests: [{name: a, data: d.csv, method: POST, json: {pin: "{{data.t}}"}}]`,
		"unused.yaml": `requests: [{name: a, data: unused.csv, path: "/{{data.t}}"}]`,
		"plain.yaml":  `requests: [{name: a, data: plain.csv, path: "/?keyword={{data.t}}"}]`,
	})
	const socket = "--stream ws://127.0.0.1:1/ -H 'Sec-WebSocket-Protocol: graphql-ws"
	for flags, code := range map[string]int{
		"-- --scenario header.yaml":                                                  2,
		"-- --scenario body.yaml":                                                    2,
		"-- --scenario unused.yaml":                                                  2,
		"-- --scenario plain.yaml":                                                   0,
		"--secret s --secret-file d.csv -- --scenario header.yaml":                   0,
		"-- " + socket + ", eyJhbGciOiJub25lIn0.eyJzdWIiOjF9." + madeSecret(0) + "'": 2,
		"-- " + socket + "'":                                                         0,
		"--secret s -- -H 'Authorization: Bearer ${T}' -u 'ann:${P}' -b 'sid=${S}'":  0,
	} {
		got := typedIn(t, dir, "loadcheck job --shards 2 --image i "+flags+" http://127.0.0.1:1/")
		if got.Code != code {
			t.Errorf("%s: exit %d, want %d: %s", flags, got.Code, code, got.Stderr)
		}
		wantNoSecret(t, flags, got.Stdout+got.Stderr)
	}
}

func TestAServersTextIsNoCommandOnStdout(t *testing.T) {
	t.Parallel()
	const text = "::error::x ##[error]y \u202e \u009b2J \U000e0041"
	server := newRecorder(t, func(w http.ResponseWriter, _ recorded) { http.Error(w, text, http.StatusBadGateway) })
	for _, flags := range []string{"--once", "--json -", "--markdown -", "--junit -"} {
		got := typedIn(t, t.TempDir(), "loadcheck --rps 10 --dur 200ms "+flags+" "+server.URL)
		all := got.Stdout + got.Stderr
		if got.Code != 1 || strings.ContainsAny(all, "\u202e\u009b\U000e0041") || strings.Contains(all, "##[") {
			t.Errorf("%s: %+v", flags, got)
		}
		if flags != "--json -" {
			continue
		}
		var summary any
		err := json.Unmarshal([]byte(got.Stdout), &summary)
		if err != nil || !strings.Contains(fmt.Sprint(summary), text) {
			t.Errorf("the JSON does not give the text back: %v", err)
		}
	}
}
