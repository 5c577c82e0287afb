package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/internal/kubeapi"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// notice is how far ahead the pods are told to start or to stop, so that all hear of it in time.
const notice = 2 * time.Second

// Runner carries out a run in a cluster. It is a loadgen.Remote, whose load begins once every pod is ready.
type Runner struct {
	Settings
	// Run's StartAt is the time by which the pods must be ready. With FixedStart, it is also when the load begins.
	Run        Run
	FixedStart bool
	// Expected opens the history if no shard has opened one.
	Expected history.Start
	Progress io.Writer
	// Abort, once closed, ends the gathering of an interrupted run.
	Abort <-chan struct{}

	client   *kubeapi.Client
	key      string
	job      kubeapi.Meta // of the Job, until it is deleted
	shards   []*shard
	origin   time.Time      // zero unless the load was ordered
	unready  map[int]string // otherwise, what kept each shard from it
	stop     context.CancelFunc
	watching sync.WaitGroup
}

// Connect finds the cluster, and checks that it would take the run. It creates nothing.
func (r *Runner) Connect(ctx context.Context, kubeContext string) (err error) {
	r.key = rand.Text()
	r.Run.keySum = keySum(r.key)
	if _, err := r.Manifest(r.Run, time.Now()); err != nil {
		return err
	}
	if r.client, err = kubeapi.New(kubeContext, r.Namespace); err != nil {
		return err
	}
	if err := r.checkRights(ctx); err != nil {
		return err
	}
	return r.create(ctx, true)
}

func (r *Runner) checkRights(ctx context.Context) error {
	var missing []string
	for _, right := range []struct {
		verbs    string
		resource kubeapi.Resource
	}{
		{"create delete", kubeapi.Jobs}, {"create", kubeapi.ConfigMaps}, {"list watch", kubeapi.Pods},
		{"get create", kubeapi.PortForward}, {"list", kubeapi.Events},
	} {
		if right.resource == kubeapi.ConfigMaps && len(r.Run.Files.Plain) == 0 {
			continue
		}
		for verb := range strings.FieldsSeq(right.verbs) {
			if allowed, err := r.client.Allows(ctx, verb, right.resource); err != nil {
				return err
			} else if !allowed {
				missing = append(missing, verb+" "+right.resource.Plural)
			}
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("in the namespace %s, --run needs the right to %s: the Role is in docs/sharding.md",
			r.client.Namespace, human.List(missing))
	}
	return nil
}

// create makes the Job, and then the ConfigMap that it owns. The pods wait for that.
func (r *Runner) create(ctx context.Context, dryRun bool) error {
	manifest, err := r.Settings.job(r.Run, time.Now())
	if err != nil {
		return err
	}
	// An interrupt must not leave it unknown whether there is a Job.
	created, err := r.client.Create(context.WithoutCancel(ctx), kubeapi.Jobs, manifest, dryRun)
	if err != nil {
		return err
	}
	if !dryRun {
		r.job = created
	}
	if manifest, err = r.Run.Files.configMap(r.Settings, created.UID); manifest != nil && err == nil {
		_, err = r.client.Create(ctx, kubeapi.ConfigMaps, manifest, dryRun)
	}
	return err
}

// Launch implements loadgen.Remote.
func (r *Runner) Launch(ctx context.Context) (time.Time, error) {
	if err := r.create(ctx, false); err != nil {
		return time.Time{}, err
	}
	fmt.Fprintf(r.Progress, "Created job/%s in the namespace %s; waiting for %s.\n",
		r.Name, r.client.Namespace, human.Plural(r.Shards, "pod"))
	if err := r.watch(); err != nil {
		return time.Time{}, err
	}
	if !r.awaitReady(ctx) {
		return time.Time{}, nil
	}
	ahead := r.clockAhead()
	r.origin = time.Now().Add(notice)
	if r.FixedStart {
		r.origin = r.Run.StartAt.Add(-ahead)
	}
	r.order(func(o *orders) { o.StartAt = r.origin.Add(ahead) })
	return r.origin, nil
}

// watch follows the Job's pods, and keeps in touch with each, until Close.
func (r *Runner) watch() error {
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	selector := url.Values{"labelSelector": {"batch.kubernetes.io/controller-uid=" + r.job.UID}}
	pods, err := kubeapi.NewMirror[podObject](ctx, r.client, kubeapi.Pods, selector)
	if err != nil {
		return err
	}
	for index := range r.Shards {
		s := newShard(newLink(r.key, func(ctx context.Context) (net.Conn, error) {
			pod, _ := r.shards[index].view()
			return r.client.Dial(ctx, pod.name, PodPort)
		}), Patience)
		r.shards = append(r.shards, s)
	}
	r.see(pods.Objects())
	// The pods' logs say what was sent, so a gap in the watch loses at most a reason.
	r.watching.Go(func() { pods.Follow(ctx, r.see, func(bool) {}, func(time.Duration, error) {}) })
	for _, s := range r.shards {
		r.watching.Go(s.keepInTouch)
	}
	return nil
}

// see gives each shard the news of its pod. That is the first one of its index, since no shard is sent twice.
func (r *Runner) see(pods map[string]podObject) {
	for _, pod := range pods {
		if index, err := pod.index(); err == nil && index < len(r.shards) {
			if known, _ := r.shards[index].view(); known.uid == "" || known.uid == pod.UID {
				r.shards[index].see(pod.view())
			}
		}
	}
	for _, s := range r.shards {
		if known, _ := s.view(); known.uid != "" && pods[known.uid].UID == "" {
			s.see(podView{name: known.name, uid: known.uid, ended: true, fate: "was deleted"})
		}
	}
}

// clockAhead returns how far the cluster's clocks are ahead of this machine's, by the nearest pod.
func (r *Runner) clockAhead() time.Duration {
	var samples []clockSample
	for _, s := range r.shards {
		s.mu.Lock()
		samples = append(samples, s.clock)
		s.mu.Unlock()
	}
	return slices.MinFunc(samples, func(a, b clockSample) int { return cmp.Compare(a.roundTrip, b.roundTrip) }).ahead
}

func (r *Runner) order(order func(*orders)) {
	for _, s := range r.shards {
		s.give(order)
	}
}

// Stop implements loadgen.Remote.
func (r *Runner) Stop() {
	at := time.Since(r.origin).Truncate(time.Millisecond) + notice
	r.order(func(o *orders) { o.StopAt = at })
}

// Lag implements loadgen.Remote.
func (r *Runner) Lag() (lag time.Duration) {
	for _, s := range r.shards {
		lag = max(lag, s.lag())
	}
	return lag
}

// Gather implements loadgen.Remote.
func (r *Runner) Gather(ctx context.Context, sink history.Sink) error {
	r.Expected.RunID, r.Expected.Time, r.Expected.Merged = r.Run.ID, time.Now(), r.Shards
	if r.origin.IsZero() {
		return r.tellUnready(sink)
	}
	var interrupting sync.WaitGroup
	defer interrupting.Wait()
	gathered := make(chan struct{})
	defer close(gathered)
	interrupting.Go(func() {
		select {
		case <-ctx.Done():
			r.order(func(o *orders) { o.Interrupt = true })
		case <-gathered:
		}
		select {
		case <-r.Abort:
			r.release()
		case <-gathered:
		}
	})
	logs := make([]export.LiveLog, len(r.shards))
	for i, s := range r.shards {
		logs[i] = s
	}
	return export.ReadLive(sink, r.Expected, logs)
}

func (r *Runner) release() {
	for _, s := range r.shards {
		s.wanted.fire()
	}
}

// Close deletes the Job, and with it the pods and the ConfigMap.
func (r *Runner) Close() (err error) {
	if r.stop != nil {
		r.release()
		r.stop()
		r.watching.Wait()
	}
	if r.job.UID == "" {
		return nil
	}
	const tries = 3
	for range tries {
		if err = r.client.Delete(context.Background(), kubeapi.Jobs, r.job); err == nil {
			return nil
		}
		time.Sleep(retryAfter)
	}
	return fmt.Errorf("the Job is left until it expires, or until 'kubectl delete job/%s --namespace %s': %w",
		r.Name, r.client.Namespace, err)
}
