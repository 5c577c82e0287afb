package validate

import (
	"strconv"
	"strings"
)

// attempts adds up the items of an attempts header, over all its lines. Each is
// an upstream that was tried, or a count from one proxy of a chain.
type attempts struct {
	upstreams, counts, counted int
	belowBase                  bool
}

func (a *attempts) add(value string, base int) {
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		// Three digits are a status, as nginx's $upstream_status lists them.
		if len(strings.TrimPrefix(item, "+")) <= 2 {
			if count, err := strconv.Atoi(item); err == nil {
				a.counts, a.counted, a.belowBase = a.counts+1, a.counted+count-base, a.belowBase || count < base
				continue
			}
		}
		if item != "" {
			a.upstreams++
		}
	}
}

// retries is -1 without a header, or with a count that shows the base is wrong.
func (a *attempts) retries() int {
	if a.upstreams+a.counts == 0 || a.belowBase {
		return -1
	}
	return max(a.upstreams-1, 0) + a.counted
}
