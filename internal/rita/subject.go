package rita

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/rita-host/rita-host/abi"
)

// maxMessageHeaders leaves room in JetStream's 64 KiB for the headers that the host adds.
const maxMessageHeaders = 56 << 10

// CheckMessage returns the reason why a message would not arrive as it was given.
func CheckMessage(msg *abi.Message) error {
	if len(msg.Subject) > maxSubjectTail {
		return fmt.Errorf("the subject is %d bytes long; keep it within %d", len(msg.Subject), maxSubjectTail)
	}
	for token := range strings.SplitSeq(msg.Subject, ".") {
		isWildcard := token == "*" || token == ">"
		if err := checkToken(token, func(r rune) bool { return isWildcard || unicode.IsSpace(r) }); err != nil {
			return fmt.Errorf("a token of the subject %q %w; write it like \"mail.send\"", msg.Subject, err)
		}
	}
	size := 0
	for name, values := range msg.Header {
		if name == "" || strings.ContainsFunc(name, notInHeaderName) {
			return fmt.Errorf("%q cannot be a header name; use ASCII letters, digits, \"-\", \"_\" and \".\"", name)
		}
		for _, value := range values {
			if !survivesAsHeader(value) {
				return fmt.Errorf("the header %s has a line break or starts or ends with a space; encode it, or move it into the data", name)
			}
			size += len(name) + len(": \r\n") + len(value)
		}
	}
	if size > maxMessageHeaders {
		return fmt.Errorf("the headers are %d bytes long; keep them within 56 KiB, and move large values into the data", size)
	}
	return nil
}

// CheckUnreserved returns an error for a subject that no grant reaches. NATS starts the subjects
// of its APIs and buckets with "$", as do Rita and the host, and those of replies with "_".
func CheckUnreserved(subject string) error {
	switch {
	case strings.HasPrefix(subject, "$ES."):
		return fmt.Errorf("%s is in a Rita store; emit the event, with allow_emit", subject)
	case strings.HasPrefix(subject, "$"), strings.HasPrefix(subject, "_"):
		return fmt.Errorf(`no grant reaches %s, as subjects that start with "$" or "_" belong to NATS and the host; use another`, subject)
	}
	return nil
}

// CheckSubjectGrants lists what is wrong with the subjects that a guest may send to.
func CheckSubjectGrants(subjects []string) []error {
	problems := CheckReadGrants(subjects)
	for _, subject := range subjects {
		if err := CheckUnreserved(subject); err != nil {
			problems = append(problems, err)
		}
	}
	return problems
}

// CheckReadGrants lists what would be wrong with filters on any store.
func CheckReadGrants(filters []string) (problems []error) {
	for _, filter := range filters {
		if filter == "" {
			problems = append(problems, errors.New(`an entry is empty; remove it, or write ">" for everything`))
		} else if err := (Layout{Plain: "any"}).checkFilter(filter); err != nil && (Layout{}).checkFilter(filter) != nil {
			problems = append(problems, err)
		}
	}
	return problems
}
