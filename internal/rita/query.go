package rita

import (
	"strings"

	"github.com/rita-host/rita-host/abi"
)

// QuerySubjects returns subject filters that select at least the events which match the checked
// filters, the entity and the type, of which each may be empty. It returns none if no event can
// match. byEntity reports whether the subjects are those of the entity alone.
func (l Layout) QuerySubjects(filters []string, entity, eventType string) (subjects []string, byEntity bool, _ error) {
	set := l.FilterSet(filters)
	if eventType != "" && l.Plain == "" {
		if err := CheckEvent(&abi.Event{Entity: "any.any", Type: eventType}); err != nil {
			return nil, false, err
		}
		set = set.Intersect([]string{"*.*." + eventType})
	}
	// The entity of a CloudEvent is in the message, unless a token is named.
	if byEntity = entity != "" && (!l.CloudEvents || l.EntityToken > 0); byEntity {
		patterns, err := l.entityPatterns(entity)
		if l.Plain != "" && (l.EntityToken == 0 || strings.Contains(entity, ".")) {
			patterns, err = []string{entity}, CheckSubject(entity)
		}
		if err != nil {
			return nil, false, err
		}
		set = set.Intersect(patterns)
	}
	if len(set) == 0 {
		return nil, byEntity, nil
	}
	if l.Unscoped() {
		l.Tenant = "*"
	}
	return l.FilterSubjects(set), byEntity, nil
}

// Intersect returns the set that selects what both s and any of the patterns do.
func (s FilterSet) Intersect(patterns []string) (set FilterSet) {
	for _, filter := range s {
		for _, pattern := range patterns {
			if both, ok := intersect(filter, pattern); ok {
				set = append(set, both)
			}
		}
	}
	return set.Union(nil)
}
