package demo_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/loadcheck/loadcheck/internal/demo"
)

func get(client *http.Client, url string) (*http.Response, error) {
	req, _ := http.NewRequest(http.MethodGet, url, nil)
	req.Header.Set("X-Request-ID", "0b0e7a0c-52a1-4d0b-9a57-0d0f3c1f6a11")
	return client.Do(req)
}

func TestDemoSpeaksBothProtocolsUntilStopped(t *testing.T) {
	url, stop, err := demo.Demo()
	if err != nil {
		t.Fatal(err)
	}
	for _, major := range []int{1, 2} {
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetHTTP1(major == 1)
		transport.Protocols.SetUnencryptedHTTP2(major == 2)
		resp, err := get(&http.Client{Transport: transport}, url)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != http.StatusOK || resp.ProtoMajor != major {
			t.Errorf("HTTP/%d got %s over %s", major, resp.Status, resp.Proto)
		}
	}
	stop()
	if resp, err := get(http.DefaultClient, url); err == nil {
		resp.Body.Close()
		t.Error("it still answers after stop")
	}
}

// The figures include the cost of net/http's client.
func BenchmarkDemo(b *testing.B) {
	url, stop, err := demo.Demo()
	if err != nil {
		b.Fatal(err)
	}
	defer stop()
	b.ReportAllocs()
	for b.Loop() {
		resp, err := get(http.DefaultClient, url)
		if err != nil {
			b.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
	}
}
