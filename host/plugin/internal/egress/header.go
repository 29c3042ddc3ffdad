package egress

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// hostsOwn says that a header, in canonical form, steers the connection or the
// framing, and so is for the host alone to set.
func hostsOwn(name string) bool {
	switch name {
	case "Host", "Connection", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade", "Http2-Settings":
		return true
	}
	return strings.HasPrefix(name, "Proxy-")
}

// recomputed says that a header follows from the body. API clients set these,
// so a guest's are dropped rather than refused.
func recomputed(name string) bool {
	return name == "Content-Length" || name == "Expect"
}

// checkHeader returns the canonical name. Its errors never quote the value.
func checkHeader(name, value string) (string, error) {
	if !httpguts.ValidHeaderFieldName(name) {
		return "", errors.New("a header's name is empty or holds a space, a line break or a separator; use letters, digits and \"-\"")
	}
	name = http.CanonicalHeaderKey(name)
	switch {
	case hostsOwn(name):
		return "", fmt.Errorf("the header %s belongs to the host's connection; leave it out", name)
	case !httpguts.ValidHeaderFieldValue(value):
		return "", fmt.Errorf("the value of the header %s holds a line break or another control character; remove or encode it", name)
	}
	return name, nil
}

// Attachment is a header that the host adds to each request to one origin.
type Attachment struct {
	origin      origin
	name, value string
}

// Attach checks a header for an origin that rules must grant.
func Attach(rules []Rule, to, name, value string) (Attachment, error) {
	rule, err := ParseRule(to)
	switch {
	case err != nil:
		return Attachment{}, err
	case rule.subdomains:
		return Attachment{}, fmt.Errorf("the origin %q has a wildcard; a secret header goes to one exact origin", to)
	case !granted(rules, rule.origin):
		return Attachment{}, fmt.Errorf("the origin %q is not granted; add it to allow_http", rule.origin)
	}
	if name, err = checkHeader(name, value); err == nil && recomputed(name) {
		err = fmt.Errorf("the header %s is set by the host; leave it out", name)
	}
	return Attachment{rule.origin, name, value}, err
}

// Target names the header and its origin, the same way for any spelling.
func (a Attachment) Target() string { return a.name + " for " + a.origin.String() }
