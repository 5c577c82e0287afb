package loadgen

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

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
	maxUsers       = 10_000
	maxSteps       = 50
	maxPause       = time.Hour // before a step, or for a write to appear
	minRelogin     = 250 * time.Millisecond
)

// Validate reports why Run would refuse the Config, if it would. Its errors
// hold no credentials.
func (c Config) Validate() error {
	_, err := compile(c, &secret.Redactor{}) // finding the secrets takes time, and refuses nothing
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

// count returns how many users the shards have together.
func (u *Users) count(shard history.Shard) (int, error) {
	shards := max(shard.Count, 1)
	switch {
	case u.Count < 0 || u.Count > maxUsers:
		return 0, fmt.Errorf("the number of users must be between 1 and %s, not %d", human.Count(maxUsers), u.Count)
	case u.Relogin != 0 && len(u.Login) == 0:
		return 0, errors.New("relogin needs a login")
	case u.Relogin != 0 && (u.Relogin < minRelogin || u.Relogin > maxDuration):
		return 0, fmt.Errorf("relogin must be between %v and a year, not %v", minRelogin, u.Relogin)
	case u.Count == 0 && len(u.Login) > 0:
		return shards, nil
	case u.Count > 0 && u.Count < shards:
		return 0, fmt.Errorf("%d shards cannot share %s: each needs one", shards, human.Plural(u.Count, "user"))
	default:
		return u.Count, nil
	}
}

// check is for the step at a position in its journey or login.
func (s *Step) check(position int) error {
	switch {
	case len(s.Steps) > 0:
		return errors.New("a step cannot have steps of its own")
	case s.After < 0 || s.After > maxPause:
		return fmt.Errorf("after must be between zero and %v", maxPause)
	case s.After > 0 && position == 0:
		return errors.New("the first step cannot have after, since no step comes before it")
	}
	for i, c := range s.Capture {
		places := 0
		for _, isSet := range []bool{c.JSON != "", c.Header != "", c.Regex != nil} {
			if isSet {
				places++
			}
		}
		switch {
		case c.Name == "":
			return errors.New("a capture needs a name")
		case places != 1:
			return fmt.Errorf("capture %s needs exactly one of json, header and regex", c.Name)
		case c.Header != "" && !httpguts.ValidHeaderFieldName(c.Header):
			return fmt.Errorf("capture %s: %q is not a header name", c.Name, c.Header)
		case slices.ContainsFunc(s.Capture[:i], func(other Capture) bool { return other.Name == c.Name }):
			return fmt.Errorf("%s is captured twice", c.Name)
		}
	}
	return nil
}
