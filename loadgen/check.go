package loadgen

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Limits, far above real use, within which the arithmetic and memory hold.
const (
	maxRPS         = 100_000_000
	maxDuration    = 365 * 24 * time.Hour
	maxClasses     = 100
	maxTotalWeight = 1_000_000
	maxShards      = 10_000
)

// Validate reports why Run would refuse the Config, if it would. Its errors
// hold no credentials.
func (c Config) Validate() error {
	_, err := compile(&c, &secret.Redactor{}) // finding the secrets takes time, and refuses nothing
	return err
}

func (c *Config) checkSettings() error {
	for _, err := range []error{
		c.checkSchedule(), c.checkLimits(), c.Rules.Validate(), c.Network.check(),
		new(history.ConnMode).UnmarshalText([]byte(c.Conn)), new(history.StaleMode).UnmarshalText([]byte(c.Stale)),
	} {
		if err != nil {
			return err
		}
	}
	return nil
}

func checkRate(rps float64) error {
	if math.IsNaN(rps) || rps < 0 || rps > maxRPS {
		return fmt.Errorf("a rate of %v requests a second is not between 0 and %s", rps, human.Count(maxRPS))
	}
	return nil
}

func (c *Config) checkSchedule() error {
	var staged time.Duration
	for i, stage := range c.Stages {
		if err := errors.Join(checkRate(stage.From), checkRate(stage.To)); err != nil {
			return fmt.Errorf("stage %d: %w", i+1, err)
		}
		if staged += stage.Duration; stage.Duration <= 0 || staged <= 0 || staged > maxDuration {
			return fmt.Errorf("stage %d: its duration must be above zero, and all of them at most a year", i+1)
		}
	}
	if err := checkRate(c.RPS); err != nil {
		return err
	}
	switch shard := c.Shard; {
	case c.peakRPS() == 0:
		return errors.New("the rate must be above zero")
	case c.Duration < 0 || c.Duration > maxDuration:
		return fmt.Errorf("a duration of %v is not between zero and a year", c.Duration)
	case c.Warmup < 0 || c.Duration > 0 && c.Warmup >= c.Duration:
		return fmt.Errorf("a warm-up of %v leaves nothing of a run of %v to measure", c.Warmup, c.Duration)
	case shard != history.Shard{} && (shard.Index < 0 || shard.Index >= shard.Count || shard.Count > maxShards):
		return fmt.Errorf("there is no shard %d/%d: shards count from 0, and there are at most %s",
			shard.Index, shard.Count, human.Count(maxShards))
	}
	return nil
}

func (c *Config) checkLimits() error {
	if c.Concurrency < 1 {
		return errors.New("the concurrency must be at least 1")
	}
	for _, limit := range []struct {
		name  string
		value time.Duration
	}{{"the timeout", c.Timeout}, {"the idle timeout", c.IdleTimeout}, {"the most lag", c.MaxLag}} {
		if limit.value <= 0 || limit.value > maxDuration {
			return fmt.Errorf("%s must be above zero and at most a year, not %v", limit.name, limit.value)
		}
	}
	return nil
}

func (n Network) check() error {
	for address, ips := range n.Resolve {
		for _, ip := range ips {
			if _, err := netip.ParseAddr(strings.Trim(ip, "[]")); err != nil {
				return fmt.Errorf("cannot resolve %s to %q, which is not an IP address", address, ip)
			}
		}
	}
	switch {
	case n.Proxy == nil:
		return nil
	case n.UnixSocket != "":
		return errors.New("a proxy and a Unix socket cannot be used together")
	case defaultPorts[n.Proxy.Scheme] == "" || n.Proxy.Hostname() == "":
		return errors.New("a proxy's URL needs a host and one of the schemes http, https, socks5 and socks5h")
	default:
		return nil
	}
}

func (c *Config) peakRPS() float64 {
	var peak float64
	var staged time.Duration
	for _, stage := range c.Stages {
		peak = max(peak, stage.From, stage.To)
		staged += stage.Duration
	}
	if c.Duration == 0 || c.Duration > staged {
		peak = max(peak, c.RPS)
	}
	return peak
}

// shardRPS is the highest rate that this process sends.
func (c *Config) shardRPS() float64 { return c.peakRPS() / float64(max(c.Shard.Count, 1)) }
