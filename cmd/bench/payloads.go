//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/loadcheck/loadcheck/internal/testkit/payload"
	"github.com/loadcheck/loadcheck/internal/text/human"
)

// The sections in this file use bodies that take work to check.

const (
	pageSize  = 22_000
	pageCount = 256 // one for each value of two hexadecimal digits
)

// nginx picks a page by the first two digits of its own random request id, so that
// the processor cannot learn one body's branches.
const payloadLocations = `
location ~ ^/(?<name>page|heavy|bomb|large)/(?<coding>\w+)$ {
    types {}
    default_type application/json;
    gzip off;
    open_file_cache max=1000;
    set $pick "";
    set $key $name$request_id;
    if ($key ~ ^page(..)) { set $pick $1; }
    if ($coding = plain) { set $coding ""; }
    add_header Content-Encoding $coding;
    add_header X-Request-ID $http_x_request_id;
    add_header X-App-Version v1;
    root .;
    rewrite ^ /$name$pick-$coding break;
}`

var codings = []string{"gzip", "deflate", "br", "zstd"}

// servePayloads makes nginx answer /page/CODING with 22 KB of JSON, /heavy/CODING
// with 3.5 MB, and /bomb/CODING with 32 MiB. A page's coding may be "plain", for none.
func (b *bench) servePayloads() error {
	if b.servesPayloads {
		return nil
	}
	b.servesPayloads = true
	heavy := payload.RepetitiveJSON(3_500_000)
	files := map[string][]byte{}
	for i := range uint64(pageCount) {
		page := payload.JSON(pageSize, i)
		files[fmt.Sprintf("page%02x-", i)] = page
		files[fmt.Sprintf("page%02x-gzip", i)] = payload.Encode("gzip", page)
	}
	bomb := payload.RepetitiveJSON(32 << 20)
	for _, coding := range codings {
		files["heavy-"+coding] = payload.Encode(coding, heavy)
		files["bomb-"+coding] = payload.Encode(coding, bomb)
	}
	return b.nginx.AddLocations(payloadLocations, files)
}

func (b *bench) json() error {
	if err := b.servePayloads(); err != nil {
		return err
	}
	url := b.url("/page/plain")
	_, err := b.compareBeside("22 KB of JSON", b.wrk(url), func(rps int) []tool {
		eighth := int(float64(rps) / pacedShare / 8)
		return []tool{
			b.ours("loadcheck", rps/2, url), // with every check on, it could not keep up with more
			b.ours("loadcheck `--skip id,version,json`", rps, url, "--skip", "id,version,json"),
			b.ours("loadcheck at an eighth of wrk's rate", eighth, url),
			b.ours("The same with `--skip id,version,json`", eighth, url, "--skip", "id,version,json"),
		}
	})
	return err
}

func (b *bench) gzip() error {
	if err := b.servePayloads(); err != nil {
		return err
	}
	const rps = 5000
	url := b.url("/page/gzip")
	results, err := b.compare("22 KB of JSON in gzip, "+asked(rps), b.k6(url),
		b.ours("loadcheck", rps, url), b.ours("loadcheck, the same JSON without gzip", rps, b.url("/page/plain")),
		gzipAlone())
	if err != nil {
		return err
	}
	gzipped, plain, decoder := results[1], results[2], results[3]
	sums := make(rounds, b.repeat)
	for i := range sums {
		sums[i] = sample{requests: 1, cpu: time.Duration(1000 * (plain[i].cpuEach() + decoder[i].cpuEach()))}
	}
	fmt.Printf("\nCPU with gzip, against the sum of the last two: %s\n", gzipped.ratio(sums, sample.cpuEach))
	return nil
}

// gzipAlone decodes the pages in a loop, and does nothing else.
func gzipAlone() tool {
	var pages [pageCount][]byte
	for i := range pages {
		pages[i] = payload.Encode("gzip", payload.JSON(pageSize, uint64(i)))
	}
	return tool{name: "The gzip decoder alone", inProcess: func() (sample, error) {
		const count = 40 * pageCount
		var reader gzip.Reader
		start := time.Now()
		for i := range count {
			if err := reader.Reset(bytes.NewReader(pages[i%pageCount])); err != nil {
				return sample{}, err
			}
			if _, err := io.Copy(io.Discard, &reader); err != nil {
				return sample{}, err
			}
		}
		took := time.Since(start)
		return sample{requests: count, wall: took, cpu: took}, nil
	}}
}

// large sends ten requests at once, each for 200 MB of JSON.
func (b *bench) large() error {
	body := payload.JSON(200_000_000, 1)
	files := map[string][]byte{"large-": body, "large-zstd": payload.Encode("zstd", body)}
	if err := b.nginx.AddLocations(payloadLocations, files); err != nil {
		return err
	}
	flags := []string{"--dur", "10ms", "--timeout", "1m"}
	table("Ten bodies of 200 MB of JSON at once, one run each", "", "ok", "checked", "seconds", "peak MiB")
	for _, t := range []tool{
		b.ours("Plain", 1000, b.url("/large/plain"), flags...), b.ours("In zstd", 1000, b.url("/large/zstd"), flags...),
	} {
		s, err := b.measure(t)
		if err != nil {
			return err
		}
		row(t.name, human.Number(s.summary.Counts.OK), human.Number(s.summary.Checks["json"]),
			human.Number(s.wall.Seconds()), human.Number(s.peakMiB()))
	}
	return nil
}

// baseline shows what a deploy check adds to a plain run. Its deploy changes nothing.
func (b *bench) baseline() error {
	if err := b.servePayloads(); err != nil {
		return err
	}
	// Without a gate on latency, a slow spell of the machine could fail the deploy.
	deploy := []string{"--deploy", "true", "--deploy-at", (b.dur / 2).String(), "--assert", "p99<1m"}
	for _, kind := range []struct {
		name, url string
		rps       int
	}{{"100 bytes", b.url("/"), 10_000}, {"22 KB of JSON", b.url("/page/plain"), 2500}} {
		_, err := b.compare(kind.name+", "+asked(kind.rps),
			b.ours("a plain run", kind.rps, kind.url), b.ours("a deploy check", kind.rps, kind.url, deploy...))
		if err != nil {
			return err
		}
	}
	return nil
}

// bombs sends more than can be checked, at loadcheck's default concurrency.
func (b *bench) bombs() error {
	if err := b.servePayloads(); err != nil {
		return err
	}
	const rps = 500
	flags := []string{"--concurrency", defaultConcurrency, "--timeout", "1s"}
	tools := []tool{b.ours("3.5 MB of JSON in gzip", rps, b.url("/heavy/gzip"), flags...)}
	for _, coding := range codings {
		tools = append(tools, b.ours("32 MiB in "+coding, rps, b.url("/bomb/"+coding), flags...))
	}
	results, err := b.interleave(tools...)
	if err != nil {
		return err
	}
	table("Bodies that unpack to megabytes, "+asked(rps), "", "ok", "unchecked", "latency p99 ms", "peak MiB")
	for i, own := range results {
		ok := own.median(func(s sample) float64 { return s.summary.Counts.OK / s.summary.Counts.Scheduled })
		unchecked := own.median(func(s sample) float64 {
			return s.summary.Unchecked["json"] / s.summary.Counts.Scheduled
		})
		row(tools[i].name, human.Percent(ok), human.Percent(unchecked),
			own.cell(func(s sample) float64 { return s.summary.Latency.P99 }), own.cell(sample.peakMiB))
	}
	return nil
}

// neighbours shows whether checking large bodies delays the small ones beside them.
func (b *bench) neighbours() error {
	if err := b.servePayloads(); err != nil {
		return err
	}
	mix := func(name, path string, more ...string) tool {
		return b.ours(name, 1000, b.url("/"), append(more, "--mix", "small=/:19,other="+path+":1")...)
	}
	tools := []tool{
		mix("100 bytes", "/"),
		mix("3.5 MB of JSON in gzip", "/heavy/gzip"),
		mix("The same over HTTP/2", "/heavy/gzip", "--http2"),
		mix("The same in zstd", "/heavy/zstd"),
		mix("The same in br", "/heavy/br"),
	}
	tools[2].command[1] = "http://" + b.nginx.H2C
	results, err := b.interleave(tools...)
	if err != nil {
		return err
	}
	table("950 small responses a second, in µs",
		"beside 50 a second of", "latency p50", "latency p99", "lag p99", "share of a core")
	for i, own := range results {
		row(tools[i].name,
			own.cell(func(s sample) float64 { return 1000 * s.summary.Classes["small"].Latency.P50 }),
			own.cell(func(s sample) float64 { return 1000 * s.summary.Classes["small"].Latency.P99 }),
			own.cell(func(s sample) float64 { return 1000 * s.summary.Lag.P99 }),
			human.Percent(own.median(sample.coreShare)))
	}
	return nil
}
