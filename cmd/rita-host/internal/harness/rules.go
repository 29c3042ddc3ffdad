package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/internal/inmem"
	"github.com/rita-host/rita-host/internal/rita"
)

// Rules are canned replies that are chosen by a pattern, and never used up. The zero value has none.
type Rules struct {
	http  []httpRule
	calls []callRule
}

type httpRule struct {
	reply
	pattern *regexp.Regexp
	// inCase is the reply as a case would list it.
	inCase json.RawMessage
}

type callRule struct {
	callReply
	inCase json.RawMessage
}

// ReadRules reads a file of rules.
func ReadRules(r io.Reader) (Rules, error) {
	var rules Rules
	count := 0
	parse := func(members []events.Member, _ int) (*Rules, error) {
		if count++; count > 1 {
			return nil, errors.New(`there is a second object; list all rules under "http" and "calls" of the first`)
		}
		return &rules, fields{"http": listOf(&rules.http, (*httpRule).read), "calls": listOf(&rules.calls, (*callRule).read)}.readAll(members)
	}
	const example = `{"http": [{"url": "https://api.example.com/*", "status": 200}]}`
	for _, err := range events.Scan(r, parse) {
		if err != nil {
			return Rules{}, fmt.Errorf("%w (a file of replies looks like %s)", err, example)
		}
	}
	if len(rules.http)+len(rules.calls) == 0 {
		return Rules{}, errors.New("there are no rules; write one such as " + example)
	}
	return rules, nil
}

func (r *httpRule) read(object json.RawMessage) (err error) {
	if err := r.reply.read(object); err != nil {
		return err
	}
	if r.url != "" {
		if !strings.HasPrefix(r.url, "http") && !strings.HasPrefix(r.url, "*") {
			return fmt.Errorf("url: %q can match no whole URL; start it with https://, http:// or *", r.url)
		}
		if r.pattern, err = regexp.Compile("^" + strings.ReplaceAll(regexp.QuoteMeta(r.url), `\*`, ".*") + "$"); err != nil {
			return fmt.Errorf("url: %w", err)
		}
	}
	r.inCase, err = without(object, "method", "url")
	return err
}

func (r *callRule) read(object json.RawMessage) (err error) {
	if err := r.callReply.read(object); err != nil {
		return err
	}
	r.inCase, err = without(object, "subject")
	return err
}

func without(object json.RawMessage, keys ...string) (json.RawMessage, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(object, &members); err != nil {
		return nil, err
	}
	for _, key := range keys {
		delete(members, key)
	}
	return marshal(members)
}

// forRequest returns the first rule that matches, or nil.
func (r Rules) forRequest(req inmem.Request) *httpRule {
	for i, rule := range r.http {
		if (rule.method == "" || strings.EqualFold(rule.method, req.Method)) && (rule.pattern == nil || rule.pattern.MatchString(req.URL)) {
			return &r.http[i]
		}
	}
	return nil
}

// forCall returns the first rule that matches, or nil.
func (r Rules) forCall(subject string) *callRule {
	for i, rule := range r.calls {
		if rule.subject == "" || rita.Selects([]string{rule.subject}, subject) {
			return &r.calls[i]
		}
	}
	return nil
}

// withDefaults adds rules that answer everything else with an empty JSON object.
func (r Rules) withDefaults() Rules {
	empty := payload{bytes: []byte("{}"), isJSON: true}
	return Rules{
		append(slices.Clip(r.http), httpRule{reply: reply{body: empty}, inCase: json.RawMessage(`{"json":{}}`)}),
		append(slices.Clip(r.calls), callRule{callReply{content: content{data: empty}}, json.RawMessage(`{"data":{}}`)}),
	}
}
