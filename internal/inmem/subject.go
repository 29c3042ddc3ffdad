package inmem

import (
	"slices"
	"strings"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/rita"
)

// timerSubject stands for the subject of a timer, which in production is one of the host's own.
const timerSubject = "$RITA_HOST.timer"

// Subject returns the subject that an event would have in a store.
func Subject(layout rita.Layout, ev *abi.Event) string {
	tokens := strings.Split(ev.Type, ".")
	switch {
	case ev.Timer:
		return timerSubject
	case layout.Plain == "" && ev.Tenant != "":
		tokens = slices.Insert(tokens, 0, "$ES", layout.Store, ev.Tenant, ev.Entity)
	case layout.Plain == "":
		tokens = slices.Insert(tokens, 0, "$ES", layout.Store, ev.Entity)
	case layout.EntityToken > 0 && layout.EntityToken <= len(tokens)+1 && ev.Entity != ev.Type:
		tokens = slices.Insert(tokens, layout.EntityToken-1, ev.Entity)
	}
	return strings.Join(tokens, ".")
}
