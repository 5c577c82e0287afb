package scenarios

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/validate/history"
)

func timeAboveZero(p *time.Duration) *option.Value {
	return option.One(p, parse.Positive(parse.Duration))
}

func stableForValue(c *history.Criteria) *option.Value {
	return option.One(&c.StableFor, func(text string) (time.Duration, error) {
		c.StableImplied = false // as it may be in a saved run
		return parse.Duration(text)
	})
}

// nameValue may be empty, for a service that has no such header or field.
func nameValue(p *string) *option.Value {
	return option.One(p, func(text string) (string, error) { return strings.TrimSpace(text), nil })
}

func checksValue(p *history.Checks, warnings *parse.Warnings, flag string, choices ...string) *option.Value {
	return &option.Value{Repeats: true, Choices: choices, Set: func(text string) error {
		var more history.Checks
		if err := more.UnmarshalText([]byte(text)); err != nil {
			return fmt.Errorf("%q is not a list of %s", text, strings.Join(choices, ","))
		}
		if more == 0 {
			warnings.Add("--" + flag + " is empty, so it changes nothing: is a variable unset?")
		}
		*p |= more
		return nil
	}}
}

func parseURL(text string) (string, error) {
	_, err := request.ParseURL(text)
	return strings.TrimSpace(text), err
}

func parseURLOrPath(text string) (string, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "/") {
		return text, nil
	}
	if text != "" && !request.HasScheme(text) {
		return "", errors.New("want a whole URL, or a path that begins with /")
	}
	_, err := request.ParseURL(text)
	return text, err
}

func parseShard(text string) (history.Shard, error) {
	i, n, _ := strings.Cut(text, "/")
	index, indexErr := parse.Whole[int](i)
	count, countErr := parse.Whole[int](n)
	if indexErr != nil || countErr != nil || index >= count {
		return history.Shard{}, fmt.Errorf("%q is not a shard: those of four are 0/4, 1/4, 2/4 and 3/4", text)
	}
	return history.Shard{Index: index, Count: count}, nil
}

func parseInstant(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, strings.TrimSpace(text))
	if err != nil {
		return t, fmt.Errorf("%q is not an RFC 3339 time such as 2030-01-02T15:04:05Z", text)
	}
	return t, nil
}
