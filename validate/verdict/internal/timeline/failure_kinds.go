package timeline

import (
	"cmp"
	"strconv"

	"github.com/loadcheck/loadcheck/validate/history"
)

var failureKinds = map[history.Reason]string{
	history.Status:        "unexpected status",
	history.StaleConn:     "connection dropped",
	history.Closed:        "connection dropped",
	history.Reset:         "connection dropped",
	history.GoAway:        "connection dropped",
	history.Refused:       "connection refused",
	history.Truncated:     "response cut short",
	history.TypeChanged:   "HTML in place of data",
	history.GraphQLErrors: "GraphQL errors",
	history.CORS:          "blocked by CORS",
	history.GRPCStatus:    "gRPC error",
	history.RedirectLoop:  "redirect loop",
	history.BadRedirect:   "bad redirect",
	history.Unexpected:    "wrong response",
	history.DNS:           "dns error",
	history.TLS:           "tls error",
	history.Protocol:      "protocol error",
	history.Proxy:         "proxy error",
	UnknownReason:         "unknown error",
}

// FailureKind names a way of failing as users would tell it apart, such as "502" or "connection dropped".
func FailureKind(reason history.Reason, status int) string {
	if reason == history.Status && status != 0 {
		return strconv.Itoa(status)
	}
	return cmp.Or(failureKinds[reason], string(reason))
}
