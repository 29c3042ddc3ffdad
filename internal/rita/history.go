package rita

import (
	"fmt"
	"strings"

	"github.com/rita-host/rita-host/abi"
)

// HistorySubjects returns the subject filters for the events of an entity that checked filters
// select. Its error is an [*abi.ImportError], with [abi.CodeDenied] if they select none.
func (l Layout) HistorySubjects(entity string, filters []string) ([]string, error) {
	patterns, err := l.entityPatterns(entity)
	if err != nil {
		return nil, &abi.ImportError{Code: abi.CodeInvalid, Message: "cannot read history: " + err.Error()}
	}
	var set FilterSet
	for _, filter := range filters {
		for _, pattern := range patterns {
			if both, ok := intersect(l.pad(filter), pattern); ok {
				set = append(set, both)
			}
		}
	}
	if len(set) == 0 {
		return nil, &abi.ImportError{Code: abi.CodeDenied, Message: fmt.Sprintf("reading the history of %s is not granted; add a filter for its events to allow_read", entity)}
	}
	return l.FilterSubjects(set.Union(nil)), nil
}

// entityPatterns returns the filters that select all events of an entity.
func (l Layout) entityPatterns(entity string) ([]string, error) {
	switch {
	case l.Plain == "":
		return []string{entity + ".>"}, CheckEvent(&abi.Event{Entity: entity, Type: "any"})
	case l.EntityToken == 0:
		return nil, fmt.Errorf("the stream %s has no entities; set entity_token in its [[store]]", l.Plain)
	case len(entity) > maxSubjectTail:
		return nil, fmt.Errorf("the entity is %d bytes long; keep it within %d", len(entity), maxSubjectTail)
	}
	if err := checkLiteral(entity); err != nil {
		return nil, fmt.Errorf("the entity %q %w; give one token of a subject", entity, err)
	}
	upToEntity := strings.Repeat("*.", l.EntityToken-1) + entity
	return []string{upToEntity, upToEntity + ".>"}, nil
}

// intersect returns the pattern for the subjects that match both, or false if none does.
func intersect(a, b string) (string, bool) {
	if !Overlap(a, b) {
		return "", false
	}
	as, bs := strings.Split(a, "."), strings.Split(b, ".")
	for i := 0; i < len(as) && i < len(bs) && bs[i] != ">"; i++ {
		if as[i] == ">" {
			return strings.Join(append(as[:i], bs[i:]...), "."), true
		}
		if as[i] == "*" {
			as[i] = bs[i]
		}
	}
	return strings.Join(as, "."), true
}
