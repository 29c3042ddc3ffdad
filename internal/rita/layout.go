// Package rita implements the wire format of the Rita event store: stream names,
// subjects, filters and headers.
package rita

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// TenancyKey is the stream metadata key that marks a tenant store.
const TenancyKey = "rita.tenant"

// MaxName is the most bytes in the name of a store, tenant or reactor.
const MaxName = 200

// Layout says where the events of one store are, and which tenant is in scope.
type Layout struct {
	Store   string
	Tenancy bool
	// Tenant is empty outside a tenant scope.
	Tenant string
	// Plain names a stream that is not a Rita store, in place of all the above.
	// EntityToken, from 1, is the token of its subjects that is the entity.
	Plain       string
	EntityToken int
	// CloudEvents is true if the messages of the plain stream are CloudEvents.
	CloudEvents bool
}

// Stream is the name of the store's stream.
func (l Layout) Stream() string {
	if l.Plain != "" {
		return l.Plain
	}
	return "ES_" + l.Store
}

// Subjects is the subject pattern of the whole store.
func (l Layout) Subjects() string { return l.storePrefix() + ">" }

func (l Layout) storePrefix() string {
	if l.Plain != "" {
		return ""
	}
	return "$ES." + l.Store + "."
}

func (l Layout) scopePrefix() string {
	if l.Tenant == "" {
		return l.storePrefix()
	}
	return l.storePrefix() + l.Tenant + "."
}

// Unscoped reports whether the store has tenants and none is chosen.
func (l Layout) Unscoped() bool { return l.Tenancy && l.Tenant == "" }

// InScope reports whether a subject is within the scope, or that there is no scope.
func (l Layout) InScope(subject string) bool {
	return strings.HasPrefix(subject, l.scopePrefix()) || l.Tenant == ""
}

// checkLiteral returns the reason why text cannot be a token of an entity or a type. As in
// Rita, it may contain "*", ">" and spaces outside ASCII, which mean nothing there to NATS.
func checkLiteral(text string) error {
	isWildcard := text == "*" || text == ">"
	return checkToken(text, func(r rune) bool { return isWildcard || r == ' ' })
}

// CheckSubject returns the reason why nothing can be published to a subject.
func CheckSubject(subject string) error {
	if len(subject) > maxSubjectTail {
		return fmt.Errorf("the subject is %d bytes long, and the limit is %d", len(subject), maxSubjectTail)
	}
	for token := range strings.SplitSeq(subject, ".") {
		if err := checkLiteral(token); err != nil {
			return fmt.Errorf("a token of the subject %q %w", subject, err)
		}
	}
	return nil
}

// checkToken returns the reason why text cannot be one token of a subject, or contains a
// character that is refused.
func checkToken(text string, refused func(rune) bool) error {
	if text == "" {
		return errors.New("is empty")
	}
	if !utf8.ValidString(text) {
		return errors.New("is not UTF-8")
	}
	for _, r := range text {
		if r == '.' || unicode.IsControl(r) || refused(r) {
			return fmt.Errorf("holds %q", r)
		}
	}
	return nil
}

// CheckTenant returns the reason why text cannot name a tenant, and what can.
func CheckTenant(text string) error {
	if err := checkShortToken(text); err != nil {
		return fmt.Errorf(`%q %w; use a word with no ".", "*", ">" or whitespace`, text, err)
	}
	return nil
}

func checkShortToken(text string) error {
	if len(text) > MaxName {
		return fmt.Errorf("is longer than %d bytes", MaxName)
	}
	return checkToken(text, func(r rune) bool { return r == '*' || r == '>' || unicode.IsSpace(r) })
}

// CheckName returns the reason why text cannot name a store or a durable. The server makes a
// directory of such a name.
func CheckName(text string) error {
	if at := strings.IndexAny(text, `/\`); at >= 0 {
		return fmt.Errorf("holds %q", text[at])
	}
	return checkShortToken(text)
}
