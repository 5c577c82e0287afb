package importer

import (
	"fmt"
	"slices"
	"strings"
)

// curlFlag is a flag by its long name. A URL is the flag "url".
type curlFlag struct{ name, value string }

var longNames = map[rune]string{
	'#': "progress-bar", ':': "next", '0': "http1.0", '1': "tlsv1", '4': "ipv4", '6': "ipv6",
	'A': "user-agent", 'b': "cookie", 'c': "cookie-jar", 'C': "continue-at", 'd': "data", 'D': "dump-header",
	'e': "referer", 'E': "cert", 'f': "fail", 'F': "form", 'g': "globoff", 'G': "get", 'H': "header",
	'i': "include", 'I': "head", 'J': "remote-header-name", 'k': "insecure", 'K': "config", 'L': "location",
	'm': "max-time", 'n': "netrc", 'N': "no-buffer", 'o': "output", 'O': "remote-name", 'p': "proxytunnel",
	'P': "ftp-port", 'q': "disable", 'Q': "quote", 'r': "range", 'R': "remote-time", 's': "silent",
	'S': "show-error", 't': "telnet-option", 'T': "upload-file", 'u': "user", 'U': "proxy-user", 'v': "verbose",
	'w': "write-out", 'x': "proxy", 'X': "request", 'y': "speed-time", 'Y': "speed-limit", 'z': "time-cond",
	'Z': "parallel",
}

// valueFlags are all of curl's flags that take a value, so that no value is mistaken for a URL.
var valueFlags = strings.Fields(`abstract-unix-socket alt-svc aws-sigv4 cacert capath cert cert-type ciphers config
	connect-timeout connect-to continue-at cookie cookie-jar create-file-mode crlfile curves data data-ascii
	data-binary data-raw data-urlencode delegation dns-interface dns-ipv4-addr dns-ipv6-addr dns-servers doh-url
	dump-header ech egd-file engine etag-compare etag-save expect100-timeout form form-string ftp-account
	ftp-alternative-to-user ftp-method ftp-port ftp-ssl-ccc-mode happy-eyeballs-timeout-ms haproxy-clientip header
	hostpubmd5 hostpubsha256 hsts interface ip-tos json keepalive-cnt keepalive-time key key-type krb libcurl
	limit-rate local-port login-options mail-auth mail-from mail-rcpt max-filesize max-redirs max-time netrc-file
	noproxy oauth2-bearer output output-dir parallel-max pass pinnedpubkey preproxy proto proto-default proto-redir
	proxy proxy-cacert proxy-capath proxy-cert proxy-cert-type proxy-ciphers proxy-crlfile proxy-header proxy-key
	proxy-key-type proxy-pass proxy-pinnedpubkey proxy-service-name proxy-tls13-ciphers proxy-tlsauthtype
	proxy-tlspassword proxy-tlsuser proxy-user proxy1.0 pubkey quote random-file range rate referer request
	request-target resolve retry retry-delay retry-max-time sasl-authzid service-name socks4 socks4a socks5
	socks5-gssapi-service socks5-hostname speed-limit speed-time stderr telnet-option tftp-blksize time-cond tls-max
	tls13-ciphers tlsauthtype tlspassword tlsuser trace trace-ascii trace-config unix-socket upload-file url
	url-query user user-agent variable write-out`)

// ignoredFlags change only what curl shows or saves, or ask for what loadcheck does anyway.
var ignoredFlags = strings.Fields(`basic create-dirs disable dump-header fail fail-early fail-with-body http1.1
	include no-buffer no-progress-meter output output-dir parallel progress-bar remote-header-name remote-name
	remote-time show-error show-headers silent stderr trace trace-ascii trace-time verbose write-out`)

// splitCurlArgs returns the flags of each transfer. There is more than one only with --next.
func splitCurlArgs(args []string) ([][]curlFlag, error) {
	transfers := [][]curlFlag{nil}
	for len(args) > 0 {
		flags, needsValue := readArgument(args[0])
		args = args[1:]
		if needsValue {
			last := &flags[len(flags)-1]
			if len(args) == 0 {
				return nil, fmt.Errorf("--%s needs a value", last.name)
			}
			last.value, args = args[0], args[1:]
		}
		for _, flag := range flags {
			if last := len(transfers) - 1; flag.name == "next" {
				transfers = append(transfers, nil)
			} else {
				transfers[last] = append(transfers[last], flag)
			}
		}
	}
	return transfers, nil
}

// readArgument reads "--name", "--name=value", letters such as "-sSL" or "-XPOST", or a URL. needsValue says that the
// next argument is the last flag's value.
func readArgument(arg string) (flags []curlFlag, needsValue bool) {
	if arg == "--" {
		return nil, false
	}
	if long, ok := strings.CutPrefix(arg, "--"); ok {
		name, value, hasValue := strings.Cut(long, "=")
		name, _, _ = strings.Cut(name, " ") // a flag and its value may have been quoted as one
		return []curlFlag{{name, value}}, !hasValue && slices.Contains(valueFlags, long)
	}
	letters, ok := strings.CutPrefix(arg, "-")
	if !ok {
		return []curlFlag{{"url", arg}}, false
	}
	for i, letter := range letters {
		name, known := longNames[letter]
		if !known {
			return append(flags, curlFlag{name: string(letter)}), false
		}
		if slices.Contains(valueFlags, name) {
			value := letters[i+1:]
			return append(flags, curlFlag{name, value}), value == ""
		}
		flags = append(flags, curlFlag{name: name})
	}
	return flags, false
}
