package inmem

import (
	"slices"
	"strings"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/rita"
)

// HostSubjects is the prefix of the host's own subjects. Of the events that a handler gets, only
// timers have one.
const HostSubjects = "$RITA_HOST."

// Subject returns the subject that an event would have in a store.
func Subject(layout rita.Layout, ev *abi.Event) string {
	tokens := strings.Split(ev.Type, ".")
	switch {
	case ev.Timer:
		return strings.TrimSuffix(HostSubjects+"timer."+ev.Tenant, ".")
	case layout.Plain == "" && ev.Tenant != "":
		tokens = slices.Insert(tokens, 0, "$ES", layout.Store, ev.Tenant, ev.Entity)
	case layout.Plain == "":
		tokens = slices.Insert(tokens, 0, "$ES", layout.Store, ev.Entity)
	case layout.EntityToken > 0 && layout.EntityToken <= len(tokens)+1 && ev.Entity != ev.Type:
		tokens = slices.Insert(tokens, layout.EntityToken-1, ev.Entity)
	}
	return strings.Join(tokens, ".")
}
