package validate

import (
	"strconv"
	"strings"
)

// attempts adds up the items of an attempts header, over all its lines. Each item
// is an upstream that was tried, or a count from one proxy of a chain.
type attempts struct {
	upstreams      int  // items that name an upstream or its status
	counts         int  // items that are counts
	countedRetries int  // what those counts add up to, above their base
	belowBase      bool // one of them shows that the base is wrong
}

func (a *attempts) add(value string, base int) {
	for group := range strings.SplitSeq(value, ",") {
		// nginx writes " : " where an internal redirect led to another upstream.
		for item := range strings.SplitSeq(strings.TrimSpace(group), " :") {
			a.addItem(strings.TrimSpace(item), base)
		}
	}
}

func (a *attempts) addItem(item string, base int) {
	// Three digits are a status, as nginx's $upstream_status lists them.
	if len(strings.TrimPrefix(item, "+")) <= 2 {
		if count, err := strconv.Atoi(item); err == nil {
			a.counts++
			a.countedRetries += count - base
			a.belowBase = a.belowBase || count < base
			return
		}
	}
	if item != "" {
		a.upstreams++
	}
}

// retries is -1 without a header, or with a count that shows the base is wrong.
func (a *attempts) retries() int {
	if a.upstreams+a.counts == 0 || a.belowBase {
		return -1
	}
	return max(a.upstreams-1, 0) + a.countedRetries
}
