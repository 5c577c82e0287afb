// App is what the test cluster's pods run. It names no version and no instance.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

// exitKilled is how a container ends that the kernel has killed.
const exitKilled = 137

func main() {
	pause := flag.Bool("pause", false, "only hold a pod's namespaces")
	boot := flag.Duration("boot", 0, "listen only after this long")
	warmUp := flag.Duration("warm-up", 0, "answer 503 for this long")
	slow := flag.Duration("slow", 0, "how long /slow takes")
	crashAfter := flag.Duration("crash-after", 0, "exit after this long")
	needs := flag.Int("needs", 0, "exit as if killed after 2 s, if MEMORY_LIMIT is fewer MiB than this")
	flag.Parse()

	stopped, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if *pause {
		<-stopped.Done()
		return
	}
	if *crashAfter > 0 {
		time.AfterFunc(*crashAfter, func() { os.Exit(3) })
	}
	if limit, _ := strconv.Atoi(os.Getenv("MEMORY_LIMIT")); limit < *needs {
		time.AfterFunc(2*time.Second, func() { os.Exit(exitKilled) })
	}
	time.Sleep(*boot)
	warmAt := time.Now().Add(*warmUp)
	server := &http.Server{Addr: ":8080", Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if time.Now().Before(warmAt) {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if r.URL.Path == "/slow" {
			time.Sleep(*slow)
		}
	})}
	go func() { log.Print(server.ListenAndServe()) }()
	<-stopped.Done()
	log.Print(server.Shutdown(context.Background()))
}
