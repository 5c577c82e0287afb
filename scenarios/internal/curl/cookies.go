package curl

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
)

// cookies collects the values of --cookie.
type cookies struct {
	files *files.Reader
	given []string       // sent with every request
	jar   *cookiejar.Jar // from files; each goes only to its own host and path
}

// cookieFile finds the file in a text that holds no cookie.
func cookieFile(text string) (before, path, after string) {
	if strings.Contains(text, "=") {
		return text, "", ""
	}
	return "", text, ""
}

func (c *cookies) add(text string) error {
	if _, err := parse.Text(text); err != nil {
		return err
	}
	_, path, _ := cookieFile(text)
	if path == "" {
		c.given = append(c.given, text)
		return request.CheckHeader("Cookie", text)
	}
	content, err := c.files.Text("cookie", path, files.MaxSettings)
	if err != nil { // the text may be a cookie's bare value, so it is not repeated
		return errors.New("want NAME=VALUE, or the name of a cookie file that can be read")
	}
	if c.jar == nil {
		c.jar, _ = cookiejar.New(nil) // it never fails
	}
	for i, line := range strings.Split(string(content), "\n") {
		line = strings.TrimPrefix(line, "#HttpOnly_")
		if strings.TrimSpace(line) == "" || line[0] == '#' {
			continue
		}
		if err := c.addLine(line); err != nil {
			return fmt.Errorf("%s: %w", path, parse.OnLine(i+1, err))
		}
	}
	return nil
}

// addLine reads a line of the Netscape format.
func (c *cookies) addLine(line string) error {
	const domain, subdomains, path, secure, expires, name, value = 0, 1, 2, 3, 4, 5, 6
	columns := append(strings.Split(line, "\t"), "") // an empty value may have lost its tab
	if len(columns) <= value {
		return errors.New("want seven columns with tabs between them, as curl -c writes")
	}
	cookie := &http.Cookie{
		Name: columns[name], Value: columns[value], Path: columns[path],
		Secure: strings.EqualFold(columns[secure], "TRUE"),
	}
	if strings.EqualFold(columns[subdomains], "TRUE") {
		cookie.Domain = columns[domain]
	}
	if seconds, _ := strconv.ParseFloat(columns[expires], 64); seconds > 0 {
		cookie.Expires = time.Unix(int64(seconds), 0)
	}
	c.jar.SetCookies(&url.URL{Scheme: "https", Host: strings.TrimPrefix(columns[domain], ".")}, []*http.Cookie{cookie})
	return nil
}

// header returns the Cookie header for a request, or "" if it gets none.
func (c *cookies) header(r request.Request) string {
	var pairs []string
	if c.jar != nil {
		for _, cookie := range c.jar.Cookies(r.CookieURL()) {
			pairs = append(pairs, cookie.Name+"="+cookie.Value)
		}
	}
	return strings.Join(append(pairs, c.given...), "; ")
}
