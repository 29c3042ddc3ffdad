package supervisor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/deploy"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/rita"
)

const (
	// minGrace outlasts a reconnect, however short ack_wait is.
	minGrace = 5 * time.Second
	// idleSurveyInterval is the time between surveys while all hosts have the same filters.
	idleSurveyInterval = 15 * time.Second
	// unknownHost is the ID of the claim to those filters of the durable that no known host wants.
	unknownHost = ""
)

// claim is the filters that another host wants.
type claim struct {
	host string
	// filters is those of its file, or nil if its version does not report them.
	filters rita.FilterSet
	// serving is those of its bound module, which differ until it has applied a change.
	serving rita.FilterSet
	// failing is true if that host has a problem, so it may not get to handle the events.
	failing bool
	// silentSince is the first of the surveys that it has not answered, or zero.
	silentSince time.Time
}

// isActive reports whether the host answers, and takes the events of its filters.
func (c claim) isActive() bool { return c.silentSince.IsZero() && !c.failing && c.filters != nil }

// survey is the other hosts' replies, and the durable as it was right after them.
type survey struct {
	durable deploy.Reactor
	at      time.Time
	replies map[string]claim // by host ID
	// quick is true if a busy or distant host had too little time to reply.
	quick bool
	// stored is nil if there is no durable.
	stored *host.ReactorConfig
	// unfinished is a sequence before which the reactor has finished every event.
	unfinished uint64
	// connection changes at each reconnect.
	connection uint64
}

// sharing is what a host knows of a durable and of the other hosts that use it. It is plain
// data, and its methods are pure.
type sharing struct {
	survey                  // the latest
	claims map[string]claim // by host ID
	// surveyFailed is true if one has failed since the latest.
	surveyFailed bool
}

// grace returns how long the filters of a silent host stay on the durable.
func grace(stored *host.ReactorConfig) time.Duration { return max(2*stored.AckWait, minGrace) }

func isShared(stored *host.ReactorConfig) bool { return stored.Metadata[config.SharedFiltersKey] != "" }

// after returns what is known after one more survey by a host with these settings.
func (s sharing) after(next survey, own durableSpec) sharing {
	claims := map[string]claim{}
	maps.Copy(claims, next.replies)
	if next.stored == nil {
		return sharing{survey: next, claims: claims}
	}
	// Silence counts only while this host could have heard a reply.
	interrupted := s.surveyFailed || next.connection != s.connection || next.at.Sub(s.at) > 2*idleSurveyInterval
	for id, c := range s.claims {
		if c.silentSince.IsZero() || interrupted {
			c.silentSince = next.at
		}
		if _, replied := claims[id]; !replied && next.at.Sub(c.silentSince) < grace(next.stored) {
			claims[id] = c
		}
	}
	if unexplained := s.unexplained(next, own); len(unexplained) > 0 {
		claims[unknownHost] = claim{filters: claims[unknownHost].filters.Union(unexplained), silentSince: next.at}
	}
	return sharing{survey: next, claims: claims}
}

// unexplained returns the durable's filters that may be those of a host which has never
// replied. At the start they are instead this host's own earlier ones, unless the durable
// is marked as shared.
func (s sharing) unexplained(next survey, own durableSpec) rita.FilterSet {
	known := own.filters()
	if s.stored != nil {
		known = known.Union(own.filterSet(s.stored.Filters))
	} else if !isShared(next.stored) {
		return nil
	}
	for _, c := range next.replies {
		known = known.Union(c.filters).Union(c.serving)
	}
	return own.filterSet(next.stored.Filters).Without(known)
}

// durableFilters is the part of a durable that all its hosts decide together.
type durableFilters struct {
	filters rita.FilterSet
	// shared is the mark that tells a starting host of others with different filters.
	shared bool
}

// plan returns the filters that the durable should have: this host's, those of each active
// host's file, and whatever it already has for a bound module, or for a host that is silent,
// failing or of an older version.
func (s sharing) plan(own durableSpec) durableFilters {
	var stored durableFilters
	if s.stored != nil {
		stored = durableFilters{own.filterSet(s.stored.Filters), isShared(s.stored)}
	}
	plan := durableFilters{own.filters(), stored.shared && s.quick}
	for _, c := range s.claims {
		plan.filters = plan.filters.Union(stored.filters.Needed(c.serving))
		switch {
		case c.isActive():
			plan.filters = plan.filters.Union(c.filters)
			plan.shared = plan.shared || !slices.Equal(c.filters, own.filters())
			continue
		case c.filters == nil:
			plan.filters = plan.filters.Union(stored.filters)
		default:
			plan.filters = plan.filters.Union(stored.filters.Needed(c.filters))
		}
		plan.shared = plan.shared || stored.shared
	}
	plan.shared = plan.shared || !slices.Equal(plan.filters, own.filters())
	return plan
}

// narrows reports whether the plan removes events from the durable.
func (s sharing) narrows(own durableSpec) bool {
	return s.stored != nil && len(own.filterSet(s.stored.Filters).Without(s.plan(own).filters)) > 0
}

// needsWrite reports whether a bound host should change the durable's filters to the plan's.
func (s sharing) needsWrite(own durableSpec) bool {
	if s.stored == nil {
		return false
	}
	plan, stored := s.plan(own), own.filterSet(s.stored.Filters)
	if own.autoloaded && len(stored.Without(own.filters())) == 0 && !isShared(s.stored) && s.allAgree(own) {
		return false // reactor update may narrow it until the next start.
	}
	return !slices.Equal(plan.filters, stored) || plan.shared != isShared(s.stored)
}

// allAgree reports whether every other host is known to have this one's filters.
func (s sharing) allAgree(own durableSpec) bool {
	for _, c := range s.claims {
		if !slices.Equal(c.filters, own.filters()) {
			return false
		}
	}
	return true
}

// isDue reports whether it is time for a survey. While filters differ, each pass has one.
func (s sharing) isDue(own durableSpec, now time.Time) bool {
	if s.quick || s.stored != nil && isShared(s.stored) || !s.allAgree(own) {
		return now.After(s.at)
	}
	return now.Sub(s.at) > idleSurveyInterval
}

// applyTo returns cfg with these filters, in the spelling of own if they are the same.
func (f durableFilters) applyTo(cfg host.ReactorConfig, own durableSpec) host.ReactorConfig {
	if cfg.Filters = f.filters.Filters(); slices.Equal(f.filters, own.filters()) {
		cfg.Filters = own.config.Filters
	} else if cfg.Schedule != "" {
		cfg.Filters = f.filters // Here no filters would mean no events.
	}
	metadata := map[string]string{}
	maps.Copy(metadata, cfg.Metadata)
	if delete(metadata, config.SharedFiltersKey); f.shared {
		metadata[config.SharedFiltersKey] = "true"
	}
	cfg.Metadata = metadata
	return cfg
}

// sortedClaims returns the claims by the names of their hosts.
func (s sharing) sortedClaims() []claim {
	return slices.SortedFunc(maps.Values(s.claims), func(a, b claim) int { return cmp.Compare(a.host, b.host) })
}
