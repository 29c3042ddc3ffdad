package rita

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const filterTokens = 3

// NoEvents is the filter of a reactor that has only a schedule. It is stored in durables.
const NoEvents = "$none"

// FiltersFor returns a reactor's filters, given its schedule or "".
func FiltersFor(filters []string, schedule string) []string {
	if len(filters) == 0 && schedule != "" {
		return []string{NoEvents}
	}
	return filters
}

// CheckFilters lists what is wrong with filters that grant access to a Rita store. Unlike
// a reactor's, none may be empty, so that a missing value does not grant everything.
func CheckFilters(filters []string) []error {
	if slices.Contains(filters, "") {
		return []error{errors.New(`a filter is empty; write ENTITY-TYPE.ID.EVENT-TYPE, or ">" for every event`)}
	}
	return Layout{}.CheckFilters(filters)
}

// CheckFilters lists what is wrong with a reactor's filters.
func (l Layout) CheckFilters(filters []string) []error {
	pad := l.pad
	var problems []error
	var good []string
	for _, filter := range filters {
		if err := l.checkFilter(filter); err != nil {
			problems = append(problems, err)
			continue
		}
		for _, earlier := range good {
			wide, narrow := earlier, filter
			if !Covers(pad(wide), pad(narrow)) {
				wide, narrow = narrow, wide
			}
			if Covers(pad(wide), pad(narrow)) {
				problems = append(problems, fmt.Errorf("%q already matches all that %q does; remove one of them", wide, narrow))
			}
		}
		good = append(good, filter)
	}
	return problems
}

func (l Layout) checkFilter(filter string) error {
	if tokens := strings.Count(filter, ".") + 1; tokens > filterTokens && l.Plain == "" {
		return fmt.Errorf("%q has %d tokens and a filter has at most 3, ENTITY-TYPE.ID.EVENT-TYPE; to match event types that hold dots, end it with \">\"", filter, tokens)
	}
	if filter == "" && l.Plain == "" {
		return nil
	}
	if len(filter) > maxSubjectTail {
		return fmt.Errorf("a filter is %d bytes long; keep it within %d", len(filter), maxSubjectTail)
	}
	tokens := strings.Split(filter, ".")
	for i, token := range tokens {
		if token == "*" || token == ">" && i == len(tokens)-1 {
			continue
		}
		err := checkLiteral(token)
		// NATS would take "order-*" literally, and match nothing. Only an ID is likely to be meant so.
		if isID := i == 1 && l.Plain == ""; !isID && strings.Trim(token, "*") != token {
			err = errors.New("holds '*', which matches only as a whole token")
		}
		if err != nil {
			return fmt.Errorf("token %d of %q %w; a token is a word, \"*\", or a last \">\"", i+1, filter, err)
		}
	}
	return nil
}

func (l Layout) pad(filter string) string {
	if l.Plain != "" || filter == ">" || strings.HasSuffix(filter, ".>") {
		return filter
	}
	return cmp.Or(filter, "*") + strings.Repeat(".*", max(0, filterTokens-1-strings.Count(filter, ".")))
}

// Matches reports whether a checked filter selects events of this entity and type.
func Matches(filter, entity, eventType string) bool {
	return Covers(Layout{}.pad(filter), entity+"."+eventType)
}

// Overlap reports whether some subject matches both patterns.
func Overlap(a, b string) bool {
	as, bs := strings.Split(a, "."), strings.Split(b, ".")
	for i := range min(len(as), len(bs)) {
		if as[i] == ">" || bs[i] == ">" {
			return true
		}
		if as[i] != "*" && bs[i] != "*" && as[i] != bs[i] {
			return false
		}
	}
	return len(as) == len(bs)
}

// Covers reports whether every subject that matches narrow also matches wide.
func Covers(wide, narrow string) bool {
	for {
		wideToken, wideRest, wideHasMore := strings.Cut(wide, ".")
		narrowToken, narrowRest, narrowHasMore := strings.Cut(narrow, ".")
		switch {
		case wideToken == ">":
			return true
		case narrowToken == ">", wideToken != "*" && wideToken != narrowToken:
			return false
		case !wideHasMore || !narrowHasMore:
			return wideHasMore == narrowHasMore
		}
		wide, narrow = wideRest, narrowRest
	}
}

// Selects reports whether a durable with these filter subjects gets the messages of a subject.
func Selects(filterSubjects []string, subject string) bool {
	return len(filterSubjects) == 0 || slices.ContainsFunc(filterSubjects, func(filter string) bool { return Covers(filter, subject) })
}

// FilterSubjects returns the sorted subjects for checked filters, or none for the
// whole stream.
func (l Layout) FilterSubjects(filters []string) []string {
	if len(filters) == 0 && l.Tenant != "" {
		return []string{l.scopePrefix() + ">"}
	}
	var subjects []string
	for _, filter := range filters {
		subjects = append(subjects, l.scopePrefix()+l.pad(filter))
	}
	slices.Sort(subjects)
	return subjects
}

// Filters converts a durable's subjects to filters. Those outside the scope stay subjects.
func (l Layout) Filters(subjects []string) []string {
	if l.Unscoped() {
		return subjects
	}
	if len(subjects) == 1 && subjects[0] == l.scopePrefix()+">" {
		return nil
	}
	var filters []string
	for _, subject := range subjects {
		filters = append(filters, strings.TrimPrefix(subject, l.scopePrefix()))
	}
	return filters
}

// OwnerOf returns the layout in the scope that a durable on these subjects belongs
// to, which is none if it spans tenants.
func (l Layout) OwnerOf(subjects []string) Layout {
	l.Tenant = ""
	if l.Tenancy && len(subjects) > 0 {
		scoped := l
		scoped.Tenant, _, _ = strings.Cut(strings.TrimPrefix(subjects[0], l.storePrefix()), ".")
		if CheckTenant(scoped.Tenant) == nil && scoped.Owns(subjects) {
			return scoped
		}
	}
	return l
}

// Owns reports whether a durable on these subjects sees nothing outside the scope.
func (l Layout) Owns(subjects []string) bool {
	if !l.Tenancy {
		return true
	}
	return l.Tenant != "" && len(subjects) > 0 && !slices.ContainsFunc(subjects, func(subject string) bool {
		return !strings.HasPrefix(subject, l.scopePrefix())
	})
}
